"""`shardboard-bench views`."""

from typing import Annotated

import typer

from bench.journal import Journal
from bench.measure import run_benchmark
from bench.options import JsonFile, Players, Seconds, checked_players
from bench.population import Population
from bench.stack import Stack
from bench.views.idle import measure_idle_boards
from bench.views.rolling import measure_expiry
from bench.views.segments import measure_small_views
from bench.views.windows import measure_rollover, measure_writes


def views_command(
    players: Players = "1M",
    seconds: Seconds = 5.0,
    rounds: Annotated[int, typer.Option(min=1, max=100, help="How often each side takes a turn.")] = 3,
    rate: Annotated[int, typer.Option(min=10, help="Writes a second around the rollover.")] = 1_000,
    json_file: JsonFile = None,
) -> None:
    """Measure small segments against bare sorted sets, writes with windows, and a rollover under load."""
    population = Population(checked_players(players))
    options = {"players": population.size, "seconds": seconds, "rounds": rounds, "rate": rate}
    journal = Journal(json_file, "views", options)

    async def measure() -> None:
        async with Stack() as stack:
            journal.describe(stack.machine())
            await measure_small_views(stack, population, seconds, journal)
        async with Stack() as stack:
            await measure_idle_boards(stack, max(1, population.size // 1_000), seconds, journal)
        async with Stack() as stack:
            await measure_rollover(stack, population, seconds, rate, journal)
        async with Stack() as stack:
            await measure_writes(stack, population, seconds, rounds, journal)
        async with Stack() as stack:
            await measure_expiry(stack, population, journal)

    run_benchmark(measure())
    journal.finish()
