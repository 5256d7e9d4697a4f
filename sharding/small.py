"""Small views: generations of one shard, written many at a time in one trip to each node."""

from collections.abc import Iterable, Sequence
from typing import Any

from sharding import scripts
from sharding.changes import Changes
from sharding.generation import SLOTS, Generation, new_generation
from sharding.link import Link
from sharding.scripts import Script
from sharding.shards import Outcome, Request, Shards, decoded, unconditional

MAX_PLAYERS = 2_000
"""So few that one script can load them all."""


def small_generation(exact_top: int) -> Generation:
    return new_generation("hash", 1, exact_top, range(SLOTS))


async def apply(link: Link, changed: Sequence[tuple[Generation, Changes]]) -> list[Outcome]:
    def fields(changes: Changes) -> dict[str, Any]:
        keys = [False if key is None else key for key in changes.new_keys]  # a nil would end the list in Lua
        return unconditional(
            need=changes.start, through=changes.end, players=changes.players, keys=keys, packed=()
        )

    return await _run(link, scripts.APPLY, ((generation, fields(changes)) for generation, changes in changed))


async def put(link: Link, contents: Iterable[tuple[Generation, int, list[str], list[int]]]) -> list[Outcome]:
    """Each item is a generation, a position, and all its players and their keys at that position."""
    requests = (
        (generation, unconditional(through=position, players=players, keys=keys))
        for generation, position, players, keys in contents
    )
    return await _run(link, scripts.PUT, requests)


async def _run(
    link: Link, script: Script, requests: Iterable[tuple[Generation, dict[str, Any]]]
) -> list[Outcome]:
    calls = [
        Shards(link, generation).script_call(Request(0, script, fields)) for generation, fields in requests
    ]
    return decoded(await link.run(calls)) if calls else []
