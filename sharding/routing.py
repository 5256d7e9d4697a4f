"""Turns changes into edits for the shards of a generation. Pure."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count, repeat
from typing import TypeAlias

from sharding.changes import Changes
from sharding.generation import Generation, home_shards
from sharding.keys import Point

Edit: TypeAlias = tuple[int, str, int | None, bool]
"""(log position, player, key or None to remove, whether it is for a bucket and not the sorted set)."""

Routes: TypeAlias = dict[int, list[Edit]]
"""Each shard's edits, in log order."""


def route(
    generation: Generation, changes: Changes, old_bounds: Sequence[Point], unsure: Sequence[int] = ()
) -> Routes:
    """`old_bounds` are the bands as the changes found them. `unsure` bands may hold any old key."""
    routes: Routes = defaultdict(list)
    positions, homes = count(changes.start + 1), home_shards(changes.players, generation.shards)
    if generation.layout != "range":
        edits = zip(positions, changes.players, changes.new_keys, repeat(generation.layout == "tiered"))
        for home, edit in zip(homes, edits, strict=True):
            routes[home].append(edit)
        return routes

    bounds = generation.bounds
    rows = zip(positions, changes.players, changes.old_keys, changes.new_keys, homes, strict=False)
    for position, player, old, new, home in rows:
        if old != new:
            routes[home].append((position, player, new, True))
        entered = -1
        if new is not None:
            entered = bisect_right(bounds, (new, player)) - 1
            routes[entered].append((position, player, new, False))
        if old is not None:
            left = bisect_right(old_bounds, (old, player)) - 1
            for band in {left, *unsure} if unsure else (left,):
                if band != entered:
                    routes[band].append((position, player, None, False))
    return routes


def route_again(generation: Generation, changes: Changes, cursors: Mapping[int, int]) -> Routes:
    """For shards that lag at `cursors`, whatever the bands were at the time.

    Everyone goes to the band they belong in today, and a band that has missed a move drops the rest.
    """
    versions = generation.versions
    unsure = [band for band, cursor in cursors.items() if versions and cursor < versions[band]]
    return route(generation, changes, generation.bounds, unsure)
