"""`shardboard-bench intake`. Each measurement is a module of this package, and a row of `MEASUREMENTS`."""

from collections.abc import Awaitable, Callable
from typing import Annotated

import typer

from bench.intake.consume import measure_kafka, measure_stream
from bench.intake.redis_import import measure_redis_import
from bench.journal import Journal
from bench.measure import run_benchmark
from bench.options import JsonFile, Players, checked_players
from bench.population import Population
from bench.stack import Stack
from coordinator.cli.common import UsageError

MEASUREMENTS: dict[str, Callable[[Stack, Population, int, Journal], Awaitable[None]]] = {
    "redis-import": measure_redis_import,
    "consume-stream": measure_stream,
    "consume-kafka": measure_kafka,
}


def intake_command(
    players: Players = "2M",
    rounds: Annotated[int, typer.Option(min=1, max=100, help="How often each side takes a turn.")] = 3,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"Any of {', '.join(MEASUREMENTS)}. Repeatable.")
    ] = None,
    json_file: JsonFile = None,
) -> None:
    """Measure the rate and the memory of the commands that bring scores in from other systems."""
    population, names = Population(checked_players(players)), only or list(MEASUREMENTS)
    if unknown := [name for name in names if name not in MEASUREMENTS]:
        raise UsageError(f"--only takes {', '.join(MEASUREMENTS)}, not {unknown[0]!r}")
    journal = Journal(json_file, "intake", {"players": population.size, "rounds": rounds, "only": names})

    async def measure() -> None:
        for name in names:
            async with Stack() as stack:
                if name == names[0]:
                    journal.describe(stack.machine())
                await MEASUREMENTS[name](stack, population, rounds, journal)

    run_benchmark(measure())
    journal.finish()
