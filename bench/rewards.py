"""`shardboard-bench rewards`: settling a window against archiving it, while writes go on."""

from time import perf_counter
from typing import Annotated

import numpy as np
import typer

from bench.checks import WrongAnswerError
from bench.journal import Journal
from bench.load import load, settle
from bench.measure import run_benchmark
from bench.options import Directory, DistributionName, JsonFile, Players, Seconds, checked_players
from bench.population import Population, player_ids
from bench.ratios import Comparison, Target
from bench.stack import Stack
from bench.steady_writes import SteadyWrites
from shardboard import Tier, WindowSettlement
from shardboard.limits import MAX_PAGE
from shardboard.types import Layout

_WINDOW = "season:first"
_PERCENTS = {"gold": 1, "silver": 10, "bronze": 50}
_CHECKED_PLAYERS = 300


def rewards_command(
    players: Players = "1M",
    layout: Annotated[Layout, typer.Option(help="The board's layout.")] = "hash",
    distribution: DistributionName = "points",
    seconds: Seconds = 10.0,
    rate: Annotated[int, typer.Option(min=10, help="Writes a second throughout.")] = 1_000,
    directory: Directory = None,
    json_file: JsonFile = None,
) -> None:
    """Measure the time to settle a season against the time to archive it, with memory and write delays."""
    population = Population(checked_players(players), distribution)
    options = {"players": population.size, "layout": layout, "distribution": distribution, "rate": rate}
    journal = Journal(json_file, "rewards", options | {"seconds": seconds})

    async def measure() -> None:
        async with Stack(directory) as stack:
            journal.describe(stack.machine())
            await measure_rewards(stack, population, layout, seconds, rate, journal)

    run_benchmark(measure())
    journal.finish()


async def measure_rewards(
    stack: Stack, population: Population, layout: Layout, seconds: float, rate: int, journal: Journal
) -> None:
    client, board = stack.client, await stack.create_board(layout, season="first")
    await load(client, board, population)
    await client.reshard(board, shards=16)  # returns when the season has finished growing into its shards
    await settle(client, board)
    writes = SteadyWrites(stack, board, population, rate, seconds, journal)
    await writes.undisturbed("warm-up")
    final = writes.population_now()
    archiving = await writes.through_rollover("archiving")
    await stack.await_freed()
    before = await writes.undisturbed("before")
    tiers = [Tier(name=name, max_percent=percent) for name, percent in _PERCENTS.items()]
    settling = await writes.during("settling", client.settle(board, _WINDOW, tiers))
    await writes.during("revising", client.settle(board, _WINDOW, tiers[:2], supersedes=1))

    time = Comparison.of(
        "settling", [settling.seconds], "archiving", [archiving.seconds], "s", Target("at most", 1)
    )
    journal.add("time", time, *time.lines())
    p99 = Comparison.of(
        "settling", [settling.writes.p99_ms], "before", [before.writes.p99_ms], "ms", Target("at most", 2)
    )
    journal.add("write p99", p99, *p99.lines())
    await _check_rewards(stack, board, final)
    await _measure_payout(stack, board, (await client.list_settlements(board)).settlements[0], journal)


async def _check_rewards(stack: Stack, board: str, final: Population) -> None:
    """Compares the first revision with ranks that are counted from the generator."""
    indexes = np.unique(final.sample(_CHECKED_PLAYERS))
    scores, ranks = final.scores(indexes).tolist(), final.places(indexes).ranks.tolist()
    for player, score, rank in zip(player_ids(indexes), scores, ranks, strict=True):
        tier = next((name for name, percent in _PERCENTS.items() if 100 * rank <= percent * final.size), None)
        found = await stack.client.reward(board, player, _WINDOW, revision=1)
        if not found or (found.score, found.rank, found.tier) != (score, rank, tier):
            raise WrongAnswerError(f"{player} should have {score}, rank {rank} and {tier}, but has {found}")


async def _measure_payout(stack: Stack, board: str, made: WindowSettlement, journal: Journal) -> None:
    started, cursor, paid = perf_counter(), None, 0
    while True:
        page = await stack.client.list_rewards(board, _WINDOW, cursor=cursor, limit=MAX_PAGE)
        paid += len(page.rewards)
        if not (cursor := page.next_cursor):
            break
    per_s = paid / (perf_counter() - started)
    if paid != (winners := sum(tier.players for tier in made.tiers)):
        raise WrongAnswerError(f"the pages have {paid:,} players, and the tiers {winners:,}")
    journal.add("payout", {"players": paid, "per_s": per_s}, f"{paid:,} rewards in pages, {per_s:,.0f}/s")
