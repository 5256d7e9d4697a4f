"""The `plan` command's options and files."""

import os
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from bench.measure import run_benchmark
from bench.options import Directory, DistributionName, Seconds
from bench.planner.accuracy import accuracy, read_scale_run
from bench.planner.calibrate import WITHOUT_TABLES, calibrate
from bench.planner.calibration import Calibration, LedgerKind, read_json
from bench.planner.demand import write_ceiling_per_s
from bench.planner.machines import read_machines
from bench.planner.needs import Needs
from bench.planner.sizing import project
from bench.planner.text import print_plan
from bench.planner.views import parse_segments, parse_windows
from bench.population import ID_BYTES, MAX_PLAYERS, Population
from bench.stack import Stack
from bench.sweep.options import RedisUrl, count_in, refuse_nan
from bench.sweep.results import ReadMode
from coordinator import Settings
from coordinator.cli.common import Json, UsageError, print_json, warn
from shardboard.limits import MAX_EXACT_TOP, MAX_SHARDS

_MAX_PLANNED = 10**11
# Any fewer, and a shard's sorted set may be a listpack, which says nothing about a large one.
_MIN_CALIBRATED = 10_000
# Redis's default hash-max-listpack-value. A longer id unpacks its bucket, which the model does not cover.
_MAX_ID_BYTES = 64
_RETENTION_HOURS: float = Settings.model_fields["event_retention_s"].default / 3600
_NODE_GB = 16
_MIN_GROWTH = 0.001
_MEASURING = ("calibrate_players", "distribution", "seconds", "redis_url", "directory", "save")


def plan_command(
    context: typer.Context,
    players: Annotated[str, typer.Option(metavar="COUNT", help="The board to plan for, such as 200M.")],
    writes: Annotated[str, typer.Option(metavar="COUNT", help="Score events a second.")] = "0",
    reads: Annotated[str, typer.Option(metavar="COUNT", help="Rank lookups a second.")] = "0",
    ranks: Annotated[ReadMode, typer.Option(help="approx if estimates will do below the top.")] = "exact",
    distinct_scores: Annotated[
        str | None,
        typer.Option(metavar="COUNT", help="How many different scores there are. By default, one a player."),
    ] = None,
    shards: Annotated[int | None, typer.Option(min=1, max=MAX_SHARDS, help="Fix the shard count.")] = None,
    exact_top: Annotated[str, typer.Option(metavar="COUNT", help="A tiered board's exact ranks.")] = "100k",
    id_bytes: Annotated[int, typer.Option(min=1, max=_MAX_ID_BYTES, help="A player id's length.")] = ID_BYTES,
    node_gb: Annotated[
        float, typer.Option(min=0.1, max=10**5, help="The most memory a node can have.")
    ] = _NODE_GB,
    headroom: Annotated[int, typer.Option(min=0, max=1000, help="Percent added to memory and disk.")] = 50,
    max_move_seconds: Annotated[
        float, typer.Option(min=0.001, max=86_400, help="The longest that moving a shard may block a node.")
    ] = 5,
    retention_hours: Annotated[
        float, typer.Option(min=0, max=10**6, help="How long the ledger keeps event ids.")
    ] = _RETENTION_HOURS,
    windows: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="Windows, and the players in each, such as daily=20M,weekly."),
    ] = None,
    segments: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="Segment keys, and how many values each has, such as region=8."),
    ] = None,
    ledger: Annotated[LedgerKind, typer.Option(help="The ledger's database.")] = "sqlite",
    growth: Annotated[
        float, typer.Option(min=0, max=1000, help="Percent by which players and traffic grow each month.")
    ] = 0,
    max_recovery_minutes: Annotated[
        float | None,
        typer.Option(min=0.001, max=10**6, help="The longest that rebuilding all of Redis may take."),
    ] = None,
    machines: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A TOML file of machine types and their prices.")
    ] = None,
    calibrate_players: Annotated[str, typer.Option(metavar="COUNT", help="The size to measure at.")] = "2M",
    distribution: DistributionName = "lognormal",
    seconds: Seconds = 2.0,
    redis_url: RedisUrl = None,
    directory: Directory = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Save the calibration.")
    ] = None,
    saved: Annotated[
        Path | None,
        typer.Option("--calibration", metavar="FILE", help="Plan from a saved calibration; measure nothing."),
    ] = None,
    against: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="State the error against this `scale --json` file. Repeatable."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Calibrate on a small board, and recommend a deployment for a large one."""
    refuse_nan(context)
    if machines and node_gb != _NODE_GB:
        raise UsageError("--node-gb does not go with --machines, whose types give a node's memory")
    if 0 < growth < _MIN_GROWTH:
        raise UsageError(f"--growth must be 0, or at least {_MIN_GROWTH}")
    planned = count_in("--players", players, 1, _MAX_PLANNED)
    needs = Needs(
        players=planned,
        writes_per_s=count_in("--writes", writes, 0, _MAX_PLANNED),
        reads_per_s=count_in("--reads", reads, 0, _MAX_PLANNED),
        ranks=ranks,
        distinct_scores=None
        if distinct_scores is None
        else count_in("--distinct-scores", distinct_scores, 1, planned),
        shards=shards,
        exact_top=count_in("--exact-top", exact_top, 1, MAX_EXACT_TOP),
        id_bytes=id_bytes,
        node_memory_bytes=round(node_gb * 10**9),
        headroom_percent=headroom,
        max_move_s=max_move_seconds,
        retention_s=retention_hours * 3600,
        windows=parse_windows(windows, planned),
        segments=parse_segments(segments, planned),
        ledger=ledger,
        growth_percent=growth,
        max_recovery_s=max_recovery_minutes and max_recovery_minutes * 60,
        machines=read_machines(machines) if machines else {},
    )
    runs = [read_scale_run(path) for path in against or []]
    if saved:
        _refuse_measuring_options(context)
        calibration = read_json(saved, Calibration, "a calibration from `shardboard-bench plan --save`")
    else:
        size = count_in("--calibrate-players", calibrate_players, _MIN_CALIBRATED, MAX_PLAYERS)
        if save and not (save.parent.is_dir() and os.access(save if save.exists() else save.parent, os.W_OK)):
            raise UsageError(f"--save: cannot write {save}")
        stack = Stack(directory, redis_url=redis_url, settings=WITHOUT_TABLES)
        population = Population(size, distribution)
        calibration = run_benchmark(calibrate(stack, population, needs.workload, seconds, warn))
        if save:
            save.write_bytes(msgspec.json.format(msgspec.json.encode(calibration)) + b"\n")

    projection, accuracies = project(calibration, needs), [accuracy(calibration, run) for run in runs]
    if as_json:
        ceiling = write_ceiling_per_s(calibration, needs, projection.recommended)
        measured = {"write_ceiling_per_s": ceiling, "calibration": calibration}
        print_json({"needs": needs, "projected": projection, "measured": measured, "against": accuracies})
    else:
        print_plan(calibration, needs, projection, accuracies)


def _refuse_measuring_options(context: typer.Context) -> None:
    for option in context.command.params:
        if option.name in _MEASURING and context.params[option.name] != option.default:
            raise UsageError(f"{option.opts[0]} is for a new calibration, not one read with --calibration")
