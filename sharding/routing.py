"""Turns changes into edits for the shards of a generation. Pure."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from sharding.changes import Changes
from sharding.generation import Generation, home_shards
from sharding.keys import Point


class Edits(NamedTuple):
    """One shard's edits as parallel columns, in log order."""

    positions: Sequence[int] = ()
    players: Sequence[str] = ()
    keys: Sequence[int | None] = ()
    """None removes the player."""
    packed: Sequence[bool] = ()
    """Whether the edit is for a bucket, and not for the sorted set."""


Routes: TypeAlias = dict[int, Edits]


def route(
    generation: Generation, changes: Changes, old_bounds: Sequence[Point], unsure: Sequence[int] = ()
) -> Routes:
    """`old_bounds` are the bands as the changes found them. `unsure` bands may hold any old key."""
    homes = home_shards(changes.players, generation.shards)
    if generation.layout == "range":
        return _to_bands(generation.bounds, changes, homes, old_bounds, unsure)
    return _to_homes(changes, homes, packed=generation.layout == "tiered")


def _to_homes(changes: Changes, homes: list[int], *, packed: bool) -> Routes:
    shards = np.array(homes, np.int16)
    order = np.argsort(shards, kind="stable")
    positions = (order + changes.start + 1).tolist()
    players = np.array(changes.players, object)[order].tolist()
    keys = np.array(changes.new_keys, object)[order].tolist()
    spans = enumerate(pairwise([0, *np.cumsum(np.bincount(shards)).tolist()]))
    return {
        shard: Edits(positions[first:end], players[first:end], keys[first:end], [packed] * (end - first))
        for shard, (first, end) in spans
        if first < end
    }


def _to_bands(
    bounds: Sequence[Point],
    changes: Changes,
    homes: list[int],
    old_bounds: Sequence[Point],
    unsure: Sequence[int],
) -> Routes:
    edits: dict[int, list[tuple[int, str, int | None, bool]]] = defaultdict(list)
    rows = zip(count(changes.start + 1), changes.players, changes.old_keys, changes.new_keys, homes)
    for position, player, old, new, home in rows:
        if old != new:
            edits[home].append((position, player, new, True))
        entered = -1
        if new is not None:
            entered = bisect_right(bounds, (new, player)) - 1
            edits[entered].append((position, player, new, False))
        if old is not None:
            left = bisect_right(old_bounds, (old, player)) - 1
            for band in {left, *unsure} if unsure else (left,):
                if band != entered:
                    edits[band].append((position, player, None, False))
    return {shard: Edits(*zip(*its_edits, strict=True)) for shard, its_edits in edits.items()}


def route_again(generation: Generation, changes: Changes, cursors: Mapping[int, int]) -> Routes:
    """Routes changes that are replayed to lagging shards, without knowing the bands of that time.

    Each player goes to today's band, and is removed from every other band that has missed a move.
    """
    versions = generation.versions
    unsure = [band for band, cursor in cursors.items() if versions and cursor < versions[band]]
    return route(generation, changes, generation.bounds, unsure)
