"""Small views: generations of one shard, written many at a time in one trip to each node."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from sharding import scripts
from sharding.changes import Changes
from sharding.generation import SLOTS, Generation, new_generation
from sharding.link import Link
from sharding.merge import Listing, Span
from sharding.shards import Condition, Outcome, Reply, Request, Shards, decoded, unconditional

MAX_PLAYERS = 2_000
"""The most players in a small view. One script can load this many without stalling Redis."""

_CALLS_AT_ONCE = 500


def small_generation(exact_top: int) -> Generation:
    return new_generation("hash", 1, exact_top, range(SLOTS))


async def apply(link: Link, changed: Sequence[tuple[Generation, Changes]]) -> list[Outcome]:
    def fields(changes: Changes) -> dict[str, Any]:
        keys = [False if key is None else key for key in changes.new_keys]  # A nil would end the list in Lua.
        return unconditional(
            need=changes.start, through=changes.end, players=changes.players, keys=keys, packed=()
        )

    return await _run(link, ((g, Request(0, scripts.APPLY, fields(changes))) for g, changes in changed))


async def put(link: Link, contents: Iterable[tuple[Generation, int, list[str], list[int]]]) -> list[Outcome]:
    """Each item is a generation, a position, and all its players and their keys at that position."""
    requests = (
        (generation, Request(0, scripts.PUT, unconditional(through=position, players=players, keys=keys)))
        for generation, position, players, keys in contents
    )
    return await _run(link, requests)


async def contents(link: Link, generations: Iterable[Generation]) -> list[dict[str, int] | None]:
    """Each one's players and their keys. Empty if Redis does not have it, and None if it cannot be read."""
    fields = unconditional(spans=[Span(0, 0, MAX_PLAYERS + 1)])
    outcomes = await _run(link, ((g, Request(0, scripts.WINDOW, fields)) for g in generations))
    return list(map(_listed, outcomes))


def _listed(outcome: Outcome) -> dict[str, int] | None:
    if not isinstance(outcome, Reply) or outcome.condition not in (Condition.OK, Condition.MISSING):
        return None
    if not outcome.payload:
        return {}
    return {player: key for key, player in Listing(*outcome.payload[0]).points}


async def discard(link: Link, generations: Iterable[Generation]) -> None:
    """Makes each count as missing, so that the next `put` replaces it."""
    await _run(link, ((g, Request(0, scripts.DISOWN, unconditional())) for g in generations))


async def retire(link: Link, generations: Iterable[Generation]) -> list[Outcome]:
    """`lifecycle.retire` for many at once, of any size."""
    fields = unconditional(retire=True)
    every_shard = (
        (g, Request(shard, scripts.DISOWN, fields)) for g in generations for shard in range(g.shards)
    )
    return await _run(link, every_shard)


async def _run(link: Link, requests: Iterable[tuple[Generation, Request]]) -> list[Outcome]:
    calls = (Shards(link, generation).script_call(request) for generation, request in requests)
    outcomes: list[Outcome] = []
    while some := list(islice(calls, _CALLS_AT_ONCE)):  # Batches keep the event loop responsive.
        outcomes += decoded(await link.run(some))
    return outcomes
