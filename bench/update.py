"""`shardboard-bench update`: changing a board's rules against rebuilding it, while writes go on."""

import asyncio
from typing import Annotated

import typer

from bench.checks import Claims
from bench.journal import Journal
from bench.load import load, settle
from bench.measure import run_benchmark
from bench.options import Directory, JsonFile, Players, Seconds, checked_players
from bench.population import Population, player_ids
from bench.ratios import Comparison
from bench.stack import Stack
from bench.steady_writes import SteadyWrites
from shardboard.types import Layout

_CHECKED_PLAYERS = 1_000


def update_command(
    players: Players = "1M",
    layout: Annotated[Layout, typer.Option(help="The board's layout.")] = "hash",
    seconds: Seconds = 10.0,
    rate: Annotated[int, typer.Option(min=10, help="Writes a second throughout.")] = 1_000,
    directory: Directory = None,
    json_file: JsonFile = None,
) -> None:
    """Measure a change of a board's decimals against a rebuild, with the delays of the writes meanwhile."""
    population = Population(checked_players(players))
    options = {"players": population.size, "layout": layout, "rate": rate, "seconds": seconds}
    journal = Journal(json_file, "update", options)

    async def measure() -> None:
        async with Stack(directory) as stack:
            journal.describe(stack.machine())
            await measure_update(stack, population, layout, seconds, rate, journal)

    run_benchmark(measure())
    journal.finish()


async def measure_update(
    stack: Stack, population: Population, layout: Layout, seconds: float, rate: int, journal: Journal
) -> None:
    """Adding decimals needs no look at the scores. Taking them away again must first check every one."""
    client, board = stack.client, await stack.create_board(layout, max_score=10**13)
    await load(client, board, population)
    await settle(client, board)
    writes = SteadyWrites(stack, board, population, rate, seconds, journal)
    await writes.during("warm-up", asyncio.sleep(seconds))
    await writes.during("before", asyncio.sleep(seconds))
    rebuilding = await writes.during("rebuilding", client.rebuild(board))
    for name, decimals in ("more decimals", 2), ("fewer decimals", 0):
        await settle(client, board)
        phase = await writes.during(name, client.update_board(board, decimals=decimals))
        time = Comparison.of(name, [phase.seconds], "rebuilding", [rebuilding.seconds], "s", None)
        journal.add(f"time for {name}", time, *time.lines())
    await settle(client, board)
    await writes.during("after", asyncio.sleep(seconds))

    final = writes.population_now()
    claims, ids = Claims(final), player_ids(final.sample(_CHECKED_PLAYERS))
    claims.standings(ids, await client.ranks(board, ids, mode="approx"), exact=False)
    if layout != "tiered":
        claims.standings(ids, await client.ranks(board, ids, mode="exact"), exact=True)
    claims.verify()
