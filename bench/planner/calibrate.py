"""Loads one board in each layout, and measures what the projections start from."""

from collections.abc import Callable
from datetime import UTC, datetime

from msgspec.structs import replace

from bench import room
from bench.counts import format_count
from bench.load import settle
from bench.planner.aged import measure_aged
from bench.planner.aged_stack import AgedStack
from bench.planner.calibration import (
    LAYOUTS,
    NARROW_SHARDS,
    WIDE_SHARDS,
    Calibration,
    LayoutCalibration,
    Work,
    Workload,
)
from bench.planner.ledger_sizes import measure_postgres, measure_sqlite
from bench.planner.probes import measure_curve, measure_move, shard_sets
from bench.population import Population
from bench.stack import Stack
from bench.subject import RANK_CALLERS, WRITE_CALLERS
from bench.sweep.meters import CostMeter
from bench.sweep.results import Cost, Mix
from bench.sweep.runner import fill, warm_up
from bench.sweep.traffic import Traffic
from coordinator.cli.common import CommandError
from coordinator.local.programs import find_postgres_programs

# With as many callers as `scale` has, so that the two can be compared.
_CALLS: dict[Work, tuple[Mix, int]] = {
    "estimate": (Mix(write_percent=0, read_mode="approx"), RANK_CALLERS),
    "exact": (Mix(write_percent=0, read_mode="exact"), RANK_CALLERS),
    "write": (Mix(write_percent=100, read_mode=None), WRITE_CALLERS),
}
WITHOUT_TABLES = {"max_counted_keys": 0}
"""The settings of the stack to calibrate on. The table of counts is measured on the aged board."""


async def calibrate(
    stack: Stack, population: Population, workload: Workload, seconds: float, on_step: Callable[[str], None]
) -> Calibration:
    """Also measures `workload` without its views and on SQLite, so that a saved file can compare them."""
    on_postgres = workload.ledger == "postgresql"
    if on_postgres:
        find_postgres_programs()  # It raises now, and not after minutes of measuring.
    started_at = datetime.now(UTC).isoformat(timespec="seconds")
    async with stack:
        if stack.is_local:
            scores = population.size * workload.copies
            largest_bytes = max(room.redis_bytes(stack, layout, scores) for layout in LAYOUTS)
            # A reshard holds two copies.
            room.check_machine(stack, 2 * largest_bytes, room.ledger_bytes(scores))
        await warm_up(stack)
        # Somebody's own nodes may hold other data, so only what they started with counts as their base.
        base = "used_memory" if stack.is_local else "used_memory_startup"
        empty_bytes = sum(info[base] for info in stack.redis_info("memory"))
        async with stack.board() as board:
            curve = measure_curve((await shard_sets(stack, board))[0], population)
        layouts = {}
        for layout in LAYOUTS:
            on_step(f"calibrating {layout} with {format_count(population.size)} players")
            async with stack.board(layout, NARROW_SHARDS) as board:
                layouts[layout] = await _measure_board(stack, board, population, seconds)
        # Ageing is the slowest step. At the default size, half of the players still outgrow SQLite's cache.
        aged, half = [], Population(population.size // 2, population.distribution)
        for asked in dict.fromkeys([replace(workload, windows=0, segments=()), workload]):
            own = AgedStack(stack.folder, redis_url=stack.redis_url)
            aged += await measure_aged(own, half, asked, seconds, on_step)
        return Calibration(
            format=1,
            started_at=started_at,
            machine=stack.machine(),
            players=population.size,
            distribution=population.distribution,
            empty_node_bytes=empty_bytes / len(stack.primaries),
            curve=curve,
            ledger=await measure_sqlite(stack.folder, population),
            layouts=layouts,
            aged=aged,
            postgres_ledger=await measure_postgres(population) if on_postgres else None,
        )


async def _measure_board(
    stack: Stack, board: str, population: Population, seconds: float
) -> LayoutCalibration:
    loading, redis_bytes = await fill(stack, board, population)
    if redis_bytes <= 0:
        raise CommandError("Redis's memory fell while a board was loaded: calibrate on a quieter server")
    sets = await shard_sets(stack, board)
    sorted_members = [shard.members for shard in sets]
    move = measure_move(max(sets, key=lambda shard: shard.members))

    traffic = Traffic(stack, board, population)
    narrow = await _measure_calls(traffic, seconds)
    read_rounds_per_s: dict[Work, list[float]] = {
        work: [(await traffic.peak(mix, callers=callers, seconds=seconds / 2))[0].per_s]
        for work, (mix, callers) in _CALLS.items()
        if work != "write"
    }
    batch_writes_per_s = await traffic.batch_writes_per_s(seconds / 2)

    await settle(stack.client, board)
    meter = CostMeter(stack)
    await stack.client.rebuild(board, in_place=True)
    rebuild = meter.cost(population.size)

    await stack.client.reshard(board, shards=WIDE_SHARDS)
    await settle(stack.client, board)
    await stack.await_freed()
    return LayoutCalibration(
        redis_bytes=redis_bytes,
        sorted_members=sorted_members,
        load=loading,
        rebuild=rebuild,
        move=move,
        narrow=narrow,
        wide=await _measure_calls(traffic, seconds / 2),
        batch_writes_per_s=batch_writes_per_s,
        read_rounds_per_s=read_rounds_per_s,
    )


async def _measure_calls(traffic: Traffic, seconds: float) -> dict[Work, Cost]:
    return {
        work: (await traffic.peak(mix, callers=callers, seconds=seconds))[0]
        for work, (mix, callers) in _CALLS.items()
    }
