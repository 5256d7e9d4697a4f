"""Segments of 100 players each: their memory, and what they cost to verify and while nobody uses them."""

from time import perf_counter

from redis.cluster import RedisCluster

from bench.journal import Journal
from bench.load import load
from bench.population import Population, player_ids
from bench.ratios import Comparison, Target
from bench.stack import Stack
from bench.views.idle import idle_cost, shown
from coordinator.cli.common import CommandError

_VIEW_PLAYERS = 100


async def measure_small_views(stack: Stack, population: Population, seconds: float, journal: Journal) -> None:
    board, views = await stack.create_board(), -(-population.size // _VIEW_PLAYERS)
    await load(stack.client, board, population)
    idle_before, empty = await idle_cost(stack, seconds), _data_bytes(stack)
    load_s = await load(
        stack.client,
        board,
        population,
        segments=lambda indexes: [f"guild={i // _VIEW_PLAYERS}" for i in indexes],
    )
    last = await stack.client.top(board, _VIEW_PLAYERS, segment=f"guild={views - 1}")
    if len(last.entries) != population.size - (views - 1) * _VIEW_PLAYERS:
        raise CommandError("the last segment does not have its players")
    idle_after, with_views = await idle_cost(stack, seconds), _data_bytes(stack)
    with RedisCluster.from_url(stack.redis_url) as cluster:
        for guild, indexes in enumerate(population.chunks(_VIEW_PLAYERS)):
            cluster.zadd(
                f"guild:{guild}",
                dict(zip(player_ids(indexes), population.scores(indexes).tolist(), strict=True)),
            )
    ours, bare = (with_views - empty) / views, (_data_bytes(stack) - with_views) / views

    work = f"{views:,} segments"
    memory = Comparison.of(work, [ours], "bare sorted sets", [bare], "bytes each", Target("at most", 2))
    journal.add("small views", memory, *memory.lines())
    journal.add("filling them", {"seconds": load_s}, f"{load_s:.1f} s")
    lines = f"{shown(idle_after)}: with {work}", f"{shown(idle_before)}: the same board without"
    journal.add("idle", {"with": idle_after, "without": idle_before}, *lines)

    started = perf_counter()
    verification = await stack.client.verify(board)
    verify_s = perf_counter() - started
    if not verification.ok:
        raise CommandError(f"verify found {verification.differences:,} differences")
    journal.add("verify", {"seconds": verify_s}, f"{verify_s:.1f} s for {verification.checked:,} rows")


def _data_bytes(stack: Stack) -> int:
    return sum(info["used_memory"] - info["mem_clients_normal"] for info in stack.redis_info("memory"))
