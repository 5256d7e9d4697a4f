"""Compares what shards hold with what the ledger says they should."""

from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from typing import NamedTuple

from sharding import scripts
from sharding.buckets import bucket_indexes
from sharding.generation import home_shards
from sharding.keys import START, just_after
from sharding.layout import ITEMS_PER_CALL, Layout
from sharding.merge import Listing, Span
from sharding.shards import Request

_BUCKETS_PER_CALL = 16


class Place(NamedTuple):
    """Somewhere a player may be stored."""

    player: str
    shard: int
    packed: bool
    misfiled: bool = False
    """Whether the player is in the wrong bucket, where no lookup would find them."""


class Difference(NamedTuple):
    place: Place
    expected: int | None
    stored: int | None


def places_of(layout: Layout, keys: Mapping[str, int]) -> list[Place]:
    """Where these players should be."""
    places = [Place(player, layout.sorted_shard((key, player)), False) for player, key in keys.items()]
    if layout.packs:
        homes = home_shards(list(keys), layout.generation.shards)
        places += [Place(player, home, True) for player, home in zip(keys, homes, strict=True)]
    return places


async def stored_places(layout: Layout, shard: int) -> AsyncIterator[list[Place]]:
    """Yields where a shard's players are stored, in chunks. It ignores the cursor and band version."""
    anchor = START
    while True:
        request = layout.window_request(shard, Span(anchor, 0, 4 * ITEMS_PER_CALL))
        request.fields.update(need=0, version=2**53)
        (reply,) = await layout.shards.call([request])
        if not (points := Listing(*reply.payload[0]).points):
            break
        yield [Place(player, shard, False) for _, player in points]
        anchor = just_after(points[-1])
    for first in range(0, reply.buckets, _BUCKETS_PER_CALL):
        buckets = range(first, min(first + _BUCKETS_PER_CALL, reply.buckets))
        (listed,) = await layout.shards.call([Request(shard, scripts.LIST_BUCKETS, request.fields, buckets)])
        yield [
            Place(player, shard, True, misfiled=home != bucket)
            for bucket, ids in zip(buckets, listed.payload, strict=True)
            for player, home in zip(ids, bucket_indexes(ids, listed.buckets), strict=True)
            if player
        ]


async def compare(layout: Layout, places: list[Place], keys: Mapping[str, int]) -> list[Difference]:
    """The places that do not hold what `keys`, the ledger's rows for their players, call for."""
    differences = [Difference(place, None, None) for place in places if place.misfiled]
    for packed in (False, True):
        groups = defaultdict(list)
        for place in places:
            if place.packed is packed and not place.misfiled:
                groups[place.shard].append(place.player)
        found = await layout.fetch(groups, packed)
        states = await layout.shards.call([layout.count_request(shard) for shard in groups])
        for (shard, players), state in zip(groups.items(), states, strict=True):
            homes = home_shards(players, layout.generation.shards)
            for player, home, stored in zip(players, homes, found[shard], strict=True):
                key = keys.get(player)
                if key is not None and shard != (home if packed else layout.sorted_shard((key, player))):
                    key = None
                below_floor = not packed and key is not None and (key, player) >= state.floor
                if stored != key and not (below_floor and stored is None):
                    differences.append(Difference(Place(player, shard, packed), key, stored))
    return differences
