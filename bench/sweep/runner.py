"""Loads each board of a sweep in turn, measures it, and deletes it."""

from contextlib import aclosing

from bench import room
from bench.load import load, settle
from bench.population import ID_BYTES, Population
from bench.stack import Stack
from bench.sweep.meters import CostMeter, stored_bytes
from bench.sweep.results import Case, CaseResult, Cost, Mix, MixResult, ReadMode
from bench.sweep.traffic import Traffic
from sharding.capacity import check_room
from sharding.link import Link

_WARM_UP_PLAYERS = 5_000


def mixes_of(write_percents: list[int], read_modes: list[ReadMode]) -> list[Mix]:
    """Those without writes come first, so that they see the board as it was loaded."""
    return [
        Mix(write_percent=percent, read_mode=mode)
        for percent in sorted(write_percents)
        for mode in (read_modes if percent < 100 else [None])
    ]


async def warm_up(stack: Stack) -> None:
    """Redis allocates for each script and command on first use, which the first board must not pay for."""
    async with stack.board("range") as board:
        await load(stack.client, board, Population(_WARM_UP_PLAYERS))


async def fill(stack: Stack, board: str, population: Population) -> tuple[Cost, int]:
    """Loads an empty board, if it will fit. Returns what that cost, and the bytes it added to Redis."""
    await check_board_fits(stack, board, population.size)
    empty_bytes = await stored_bytes(stack)
    meter = CostMeter(stack)
    await load(stack.client, board, population)
    cost = meter.cost(population.size)
    await settle(stack.client, board)
    return cost, await stored_bytes(stack) - empty_bytes


async def measure_case(
    stack: Stack, case: Case, mixes: list[Mix], callers: int, seconds: float
) -> CaseResult:
    population = Population(case.players, case.distribution)
    async with stack.board(case.layout, case.shards) as board:
        loading, board_bytes = await fill(stack, board, population)
        traffic, results = Traffic(stack, board, population), []
        for mix in mixes:
            peak, checked = await traffic.peak(mix, callers=callers, seconds=seconds)
            latency = await traffic.latency(mix, per_s=peak.per_s / 2, seconds=seconds)
            results.append(MixResult(mix=mix, peak=peak, at_half_peak=latency, checked_answers=checked))
    return CaseResult(
        case=case, load=loading, redis_bytes_per_player=board_bytes / case.players, mixes=results
    )


async def check_board_fits(stack: Stack, board: str, players: int) -> None:
    generation = await stack.generation(board)
    memory_bytes = room.redis_bytes(stack, generation.layout, players) if stack.is_local else 0
    room.check_machine(stack, memory_bytes, room.ledger_bytes(players))
    if not stack.is_local:
        async with aclosing(Link(stack.redis_url, timeout_s=10)) as link:
            await check_room(link, generation, players, ID_BYTES)
