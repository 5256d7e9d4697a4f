"""Exact ranks, neighbours and pages from many callers, at random players and depths, beside writes."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from random import Random
from typing import NamedTuple

from bench.checks import Claims, WrongAnswerError
from bench.depth import EACH_SIDE, PAGE_ROWS
from bench.journal import Journal
from bench.measure import closed_loop, open_loop
from bench.rank_sources import RankSources, sources_text
from bench.rising import RisingChecks
from bench.sending import BATCHES, CLIENT_BATCHED, SINGLE_CALLS
from bench.subject import BATCH_PLAYERS, RANK_CALLERS, Subject
from shardboard import Entry, Standing

_LISTING_CALLERS = 64
_CHECKED_RANKS = 2_000
CHECKED_LISTINGS = 200


class Phase(NamedTuple):
    name: str
    sent_as: str
    per_s: Callable[[Subject, Claims, float], Awaitable[float]]
    with_writes: bool
    is_listing: bool


async def _batches(subject: Subject, claims: Claims, seconds: float) -> float:
    return await subject.batch_ranks_per_s(claims, "exact", seconds)


async def _client_batched(subject: Subject, claims: Claims, seconds: float) -> float:
    return await subject.ranks(claims, "exact", checked=_CHECKED_RANKS).per_s(seconds)


async def _neighbours(subject: Subject, claims: Claims, seconds: float, *, at_rest: bool = False) -> float:
    def call(player: str) -> Awaitable[Standing | None]:
        return subject.stack.client.rank(subject.board, player, around=EACH_SIDE)

    run = await closed_loop(call, subject.readers, callers=_LISTING_CALLERS, seconds=seconds)
    for player, standing in zip(run.items[:CHECKED_LISTINGS], run.answers, strict=False):
        claim_neighbours(claims, player, standing, at_rest=at_rest)
    return run.per_s


async def _pages(subject: Subject, claims: Claims, seconds: float, *, at_rest: bool = False) -> float:
    async def call(row: int) -> Sequence[Entry]:
        return (await subject.stack.client.top(subject.board, PAGE_ROWS, from_rank=row)).entries

    rows = _random_rows(subject.population.size - PAGE_ROWS)
    run = await closed_loop(call, rows, callers=_LISTING_CALLERS, seconds=seconds)
    for row, entries in zip(run.items[:CHECKED_LISTINGS], run.answers, strict=False):
        _claim_listing(claims, entries, row, at_rest)
    return run.per_s


def _random_rows(last: int) -> Iterator[int]:
    random = Random()  # A fixed seed would let a later phase meet what an earlier one left in a cache.
    while True:
        yield random.randint(1, last)


def claim_neighbours(claims: Claims, player: str, standing: Standing | None, *, at_rest: bool) -> None:
    entries = (standing and standing.neighbours) or ()
    if at_rest and player not in (entry.player_id for entry in entries):
        raise WrongAnswerError(f"{player} is not among their own neighbours")
    _claim_listing(claims, entries, None, at_rest)


def _claim_listing(claims: Claims, entries: Sequence[Entry], first_row: int | None, at_rest: bool) -> None:
    """Under writes a listing may be short, since a player who moves can be met twice and is listed once."""
    claims.listing(entries, first_row, PAGE_ROWS if at_rest or not entries else len(entries))
    in_order = all((-a.score, a.player_id) < (-b.score, b.player_id) for a, b in pairwise(entries))
    if not in_order or len({entry.player_id for entry in entries}) < len(entries):
        raise WrongAnswerError(
            f"the listing from {entries[0].player_id} is out of order, or repeats a player"
        )


_MANY = f"{SINGLE_CALLS} from {_LISTING_CALLERS} callers"
PHASES = (
    Phase("busy-exact-batch", f"{BATCHES} of {BATCH_PLAYERS:,}", _batches, True, False),
    Phase("busy-exact", f"{CLIENT_BATCHED} from {RANK_CALLERS} callers", _client_batched, True, False),
    Phase("busy-neighbours", _MANY, _neighbours, True, True),
    Phase("busy-from-rank", _MANY, _pages, True, True),
    Phase("many-neighbours", _MANY, partial(_neighbours, at_rest=True), False, True),
    Phase("many-from-rank", _MANY, partial(_pages, at_rest=True), False, True),
)


async def measure_phase(
    phase: Phase,
    name: str,
    subject: Subject,
    checks: RisingChecks,
    journal: Journal,
    writes_per_s: int,
    seconds: float,
) -> None:
    stack, claims, writes = subject.stack, Claims(subject.population), subject.writes(random_ids=True)
    await phase.per_s(subject, claims, seconds / 10)
    sources, before, writing, written = RankSources(stack), stack.usage(), None, 0
    if phase.with_writes and writes_per_s:
        writing = asyncio.create_task(
            open_loop(writes.call, writes.players, per_s=writes_per_s, seconds=seconds)
        )
    try:
        per_s = await phase.per_s(subject, claims, seconds)
    finally:
        if writing:  # Even if the reads failed, later phases must know what the board holds.
            writes.note(run := await writing)
            written = len(run.items)
    after = stack.usage()
    result = {
        "per_s": per_s,
        "sent_as": phase.sent_as,
        "writes": written,
        "sources": (counts := sources.counts()),
        "coordinator_cpu_s": after.coordinator_cpu_s - before.coordinator_cpu_s,
        "redis_cpu_s": after.redis_cpu_s - before.redis_cpu_s,
    }
    beside = f"beside {run.per_s:,.0f} {CLIENT_BATCHED} writes/s" if writing else "with no writes"
    journal.add(name, result, f"{per_s:,.0f}/s, {phase.sent_as}, {beside}{sources_text(counts)}")
    checks.add(name, claims, subject.population, slack=written if phase.is_listing else 0)
