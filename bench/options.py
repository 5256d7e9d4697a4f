"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from bench.counts import format_count, parse_count
from bench.population import MAX_PLAYERS, Distribution
from coordinator.cli.common import UsageError

_MIN_PLAYERS = 1_000

Players: TypeAlias = Annotated[str, typer.Option(metavar="COUNT", help="Such as 200k or 10M.")]
Seconds: TypeAlias = Annotated[float, typer.Option(min=0.01, max=60, help="The length of a timed phase.")]
DistributionName: TypeAlias = Annotated[Distribution, typer.Option(help="How scores are spread.")]
Workers: TypeAlias = Annotated[int, typer.Option(min=1, help="The coordinator's processes.")]
Directory: TypeAlias = Annotated[
    Path | None,
    typer.Option("--dir", file_okay=False, help="Where the run's own folder goes. Default: with temp files."),
]
JsonFile: TypeAlias = Annotated[
    Path | None, typer.Option("--json", metavar="FILE", dir_okay=False, help="Save results as they come.")
]
Baseline: TypeAlias = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="Another build's `shardboard` command, to measure this build against."),
]
WarmUp: TypeAlias = Annotated[
    float | None,
    typer.Option(
        "--warm-up",
        min=0,
        metavar="SECONDS",
        help="The longest wait for the table of counts. Default: 1, and 3 for each million players.",
    ),
]


def checked_players(text: str) -> int:
    if not _MIN_PLAYERS <= (players := parse_count(text)) <= MAX_PLAYERS:
        raise UsageError(
            f"--players must be from {format_count(_MIN_PLAYERS)} to {format_count(MAX_PLAYERS)}"
        )
    return players
