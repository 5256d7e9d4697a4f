"""Loads one board in each layout, and measures what the projections start from."""

from collections.abc import Callable
from datetime import UTC, datetime

from bench.counts import format_count
from bench.load import settle
from bench.planner.calibration import (
    LAYOUTS,
    NARROW_SHARDS,
    WIDE_SHARDS,
    Calibration,
    LayoutCalibration,
    Work,
)
from bench.planner.probes import measure_curve, measure_ledger, measure_move, shard_sets
from bench.population import Population
from bench.stack import Stack
from bench.subject import RANK_CALLERS, WRITE_CALLERS
from bench.sweep.meters import CostMeter
from bench.sweep.results import Cost, Mix
from bench.sweep.runner import fill, warm_up
from bench.sweep.traffic import Traffic
from coordinator.cli.common import CommandError

# With as many callers as `scale` has, so that the two can be compared.
_CALLS: dict[Work, tuple[Mix, int]] = {
    "estimate": (Mix(write_percent=0, read_mode="approx"), RANK_CALLERS),
    "exact": (Mix(write_percent=0, read_mode="exact"), RANK_CALLERS),
    "write": (Mix(write_percent=100, read_mode=None), WRITE_CALLERS),
}


async def calibrate(
    stack: Stack, population: Population, seconds: float, on_step: Callable[[str], None]
) -> Calibration:
    started_at = datetime.now(UTC).isoformat(timespec="seconds")
    async with stack:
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
        return Calibration(
            format=1,
            started_at=started_at,
            machine=stack.machine(),
            players=population.size,
            distribution=population.distribution,
            empty_node_bytes=empty_bytes / len(stack.primaries),
            curve=curve,
            ledger=await measure_ledger(stack.folder, population),
            layouts=layouts,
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
    batch_writes_per_s = await traffic.batch_writes_per_s(seconds)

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
        wide=await _measure_calls(traffic, seconds),
        batch_writes_per_s=batch_writes_per_s,
    )


async def _measure_calls(traffic: Traffic, seconds: float) -> dict[Work, Cost]:
    return {
        work: (await traffic.peak(mix, callers=callers, seconds=seconds))[0]
        for work, (mix, callers) in _CALLS.items()
    }
