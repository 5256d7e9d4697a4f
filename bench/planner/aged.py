"""Measures writes, a rebuild and the table of counts on a ledger that is full of events.

On a fresh ledger a page holds hundreds of players, so the writes of one commit share pages and look cheap.
"""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import islice
from mmap import PAGESIZE
from time import perf_counter
from typing import get_args

from msgspec.structs import replace

from bench.checks import Claims
from bench.load import load, settle
from bench.measure import closed_loop
from bench.planner.aged_stack import CAN_EVICT, AgedStack
from bench.planner.calibration import (
    LAYOUTS,
    NARROW_SHARDS,
    AgedCalibration,
    AgedLayout,
    Workload,
    WriteRound,
    describe,
)
from bench.population import Ints, Population, number_texts, player_ids
from bench.rank_sources import await_table, is_all_table
from bench.subject import Subject, random_players
from bench.sweep.meters import CostMeter
from bench.sweep.results import Cost
from bench.sweep.runner import check_board_fits
from coordinator.local.postgres import LocalPostgres
from shardboard.columns import EventColumns
from shardboard.limits import MAX_BATCH
from shardboard.types import Period

# Enough that rows are as long as they are in the long run, and that some writes overflow into chunks.
_EVENTS_PER_PLAYER = 4
# Whether each round has random event ids, which cost more than the client's own.
_ROUNDS = (True, False)
# With a write for every fourth page between two evictions, about one write in nine finds its page cached.
_PAGES_PER_COLD_WRITE = 4
_TABLE_ROUNDS = 2
_TABLE_PATIENCE_S = 120.0
_CHECKED_RANKS = 500
_PERIODS: tuple[Period, ...] = get_args(Period)
_LONG_AGO = "2001-01-01T00:00:00Z"
# A commit has about this many events, so more values would not spread it over many more views.
_MAX_SEGMENT_VALUES = 1_000
_ARCHIVED_PLAYERS = 40_000
_POLL_S = 0.1


async def measure_aged(
    stack: AgedStack,
    population: Population,
    workload: Workload,
    seconds: float,
    on_step: Callable[[str], None],
) -> list[AgedCalibration]:
    """Measures on SQLite, and then, if `workload` asks for it, with the same ledger moved to PostgreSQL."""
    with ExitStack() as servers:
        async with stack:
            on_step(f"ageing a ledger with {_EVENTS_PER_PLAYER} events for each player")
            board = await _aged_board(stack, population, workload)
            subject = Subject(stack, board, population, random_players(population))
            found = [await _measure(stack, subject, replace(workload, ledger="sqlite"), seconds, on_step)]
            if workload.ledger == "postgresql":
                await stack.move_to(servers.enter_context(LocalPostgres()))
                found.append(await _measure(stack, subject, workload, seconds, on_step))
            return found


async def _aged_board(stack: AgedStack, population: Population, workload: Workload) -> str:
    # Every kind of window costs a write the same, so only their number matters.
    board = await stack.create_board(LAYOUTS[0], NARROW_SHARDS, windows=_PERIODS[: workload.windows])
    await check_board_fits(stack, board, population.size * workload.copies)
    for indexes in population.chunks(MAX_BATCH):
        events = EventColumns(
            player_ids=player_ids(indexes),
            amounts=number_texts(population.scores(indexes)),
            is_delta=[False] * len(indexes),
            times=[_LONG_AGO] * len(indexes),  # They miss every window, so no view exists during the ageing.
        )
        for error in (await stack.client.submit_columns(board, events)).errors.values():
            raise error
    await settle(stack.client, board)
    await stack.age(population, _EVENTS_PER_PLAYER * population.size)
    if workload.windows > len(_PERIODS):
        await stack.client.start_season(board, "first")
    if workload.copies > 1:
        await load(stack.client, board, population, segments=partial(_segments, workload))
    await settle(stack.client, board)
    return board


def _segments(workload: Workload, indexes: Ints) -> list[str]:
    keys = [(f"key{at}", min(values, _MAX_SEGMENT_VALUES)) for at, values in enumerate(workload.segments)]
    return ["\n".join(f"{key}={index % values}" for key, values in keys) for index in indexes.tolist()]


async def _measure(
    stack: AgedStack, subject: Subject, workload: Workload, seconds: float, on_step: Callable[[str], None]
) -> AgedCalibration:
    client, board, players = stack.client, subject.board, subject.population.size
    layouts = {}
    for layout in LAYOUTS:
        on_step(f"calibrating {layout} writes {describe(workload)}")
        if (await client.get_board(board)).layout != layout:
            await client.reshard(board, layout=layout)
        await settle(client, board)
        await stack.await_freed()
        table_rounds = [] if layout == "range" else await _table_rounds(subject, seconds / 2)
        await subject.writes().per_s(seconds / 4)
        rounds = [await _round(stack, subject, seconds, random_ids=random_ids) for random_ids in _ROUNDS]
        await settle(client, board)
        meter = CostMeter(stack)
        await client.rebuild(board, in_place=True)
        rebuild = meter.cost(players * workload.copies)
        await settle(client, board)
        # These come last. The next layout's reshard reads every score, which warms the ledger again.
        cold_rounds = [
            await _cold_round(stack, subject, seconds, random_ids=random_ids)
            for random_ids in _ROUNDS
            if CAN_EVICT and workload.ledger == "sqlite"
        ]
        await subject.verify()
        layouts[layout] = AgedLayout(
            rounds=rounds, rebuild=rebuild, cold_rounds=cold_rounds, table_rounds=table_rounds
        )
    members = stack.table_rows("members")
    return AgedCalibration(
        workload=workload,
        players=players,
        events=_EVENTS_PER_PLAYER * players,
        member_bytes=stack.table_bytes("members") / members if members else 0,
        archive_bytes=await _archive_bytes(stack, subject.population) if workload.windows else 0,
        layouts=layouts,
    )


async def _round(stack: AgedStack, subject: Subject, seconds: float, *, random_ids: bool) -> WriteRound:
    calls, before, meter = subject.writes(random_ids=random_ids), stack.postgres_seconds(), CostMeter(stack)
    run = await closed_loop(calls.call, calls.players, callers=calls.callers, seconds=seconds)
    cost, after = meter.cost(len(run.items)), stack.postgres_seconds()
    calls.note(run)
    cpu_s, locked_s, scoring_s = (max(0, end - start) for start, end in zip(before, after, strict=True))
    return WriteRound(
        cost=cost,
        postgres_cpu_us=1e6 * cpu_s / len(run.items),
        locked_us=1e6 * locked_s / len(run.items),
        locked_share=locked_s / (locked_s + scoring_s) if locked_s else 0,
    )


async def _cold_round(stack: AgedStack, subject: Subject, seconds: float, *, random_ids: bool) -> WriteRound:
    """Writes as on a ledger too large for any cache, by evicting this one before many pages are back."""
    calls, runs = subject.writes(random_ids=random_ids), []
    stretch = max(calls.callers, stack.ledger_bytes() // PAGESIZE // _PAGES_PER_COLD_WRITE)
    await stack.evict()
    meter, deadline = CostMeter(stack), perf_counter() + seconds
    while True:
        players = islice(calls.players, stretch)
        runs.append(await closed_loop(calls.call, players, callers=calls.callers, seconds=seconds))
        if perf_counter() >= deadline:
            break
        await stack.evict()
    writes = sum(len(run.items) for run in runs)
    cost = replace(meter.cost(writes), per_s=writes / sum(run.elapsed_s for run in runs))
    for run in runs:
        calls.note(run)
    return WriteRound(cost=cost)


async def _table_rounds(subject: Subject, seconds: float) -> list[Cost]:
    """The table then stays, so the writes that follow pay for keeping it current."""
    if not is_all_table(await await_table(subject, _TABLE_PATIENCE_S)):
        return []
    claims, costs = Claims(subject.population), []
    calls = subject.ranks(claims, "exact", checked=_CHECKED_RANKS)
    await calls.per_s(seconds / 4)
    for _ in range(_TABLE_ROUNDS):
        meter = CostMeter(subject.stack)
        run = await closed_loop(calls.call, calls.players, callers=calls.callers, seconds=seconds)
        costs.append(meter.cost(len(run.items)))
        calls.note(run)
    claims.verify()
    return costs


async def _archive_bytes(stack: AgedStack, population: Population) -> float:
    """Ends a season, since that is the one window that can be closed on demand."""
    players = Population(min(population.size, _ARCHIVED_PLAYERS), population.distribution)
    async with stack.board(season="first") as board:
        before = stack.table_bytes("standings")
        await load(stack.client, board, players)
        await stack.client.start_season(board, "second")
        while all(window.state != "archived" for window in await stack.client.list_windows(board)):  # noqa: ASYNC110
            await asyncio.sleep(_POLL_S)
        return max(0, stack.table_bytes("standings") - before) / players.size
