"""How far the model is from a board that `shardboard-bench scale` really loaded."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from bench.machine import Machine
from bench.planner import model, rates
from bench.planner.calibration import WORKS, Calibration, Count, Workload, read_json
from bench.planner.model import Range, Shape
from bench.sweep.results import Positive
from coordinator.cli.common import CommandError
from shardboard.types import Layout


class _Options(Struct):
    players: Count
    layout: Layout
    shards: Count
    exact_top: Count
    distribution: str
    workers: int


class _Memory(Struct):
    used_bytes_per_player: Positive


class _Calls(Struct):
    peak_per_s: Positive


class _Job(Struct):
    seconds: Positive


class _Results(Struct, rename={work: f"{work}-single" for work in WORKS}):
    """A run that was cut short has only some of these."""

    memory: _Memory | None = None
    exact: _Calls | None = None
    estimate: _Calls | None = None
    write: _Calls | None = None
    load: _Job | None = None
    rebuild: _Job | None = None


class ScaleRun(Struct):
    """The parts of `scale --json` that the model predicts."""

    command: Literal["scale"]
    options: _Options
    complete: bool
    results: _Results
    machine: Machine | None = None


class Miss(Struct, frozen=True, kw_only=True):
    projected: float
    measured: float
    error_percent: float
    """Positive when the projection is the larger."""
    projected_range: Range | None = None


class Accuracy(Struct, frozen=True, kw_only=True):
    shape: Shape
    figures: dict[str, Miss]
    caveats: list[str]


def read_scale_run(path: Path) -> ScaleRun:
    run = read_json(path, ScaleRun, "the JSON of `shardboard-bench scale`")
    if not run.results.memory:
        raise CommandError(f"{path} has nothing to compare with: that run ended before its board was loaded")
    return run


def accuracy(calibration: Calibration, run: ScaleRun) -> Accuracy:
    """Projects the run's own shape, whatever the plan recommends. The run never feeds the model."""
    options, results = run.options, run.results
    shape = Shape(
        layout=options.layout, players=options.players, shards=options.shards, exact_top=options.exact_top
    )
    pairs: dict[str, tuple[float, float]] = {}
    if results.memory:
        board_bytes = results.memory.used_bytes_per_player * shape.players
        pairs["board_bytes"] = model.redis_bytes(calibration, shape), board_bytes
    ranges: dict[str, Range] = {}
    for work in WORKS:
        if calls := getattr(results, work):
            if work == "write":
                cost = rates.write_cost(calibration, shape, Workload())
                spread = rates.write_per_s(calibration, shape, Workload())
            else:
                cost = model.call_cost(calibration, shape, work)
                spread = rates.read_per_s(calibration, shape, work)
            pairs[f"{work}_per_s"], ranges[f"{work}_per_s"] = (cost.per_s, calls.peak_per_s), spread
    if results.load:
        pairs["load_s"] = shape.players / model.load_per_s(calibration, shape), results.load.seconds
    if results.rebuild:
        pairs["rebuild_s"] = model.rebuild_s(calibration, shape), results.rebuild.seconds
    figures = {
        name: Miss(
            projected=projected,
            measured=measured,
            error_percent=100 * (projected / measured - 1),
            projected_range=ranges.get(name),
        )
        for name, (projected, measured) in pairs.items()
    }
    return Accuracy(shape=shape, figures=figures, caveats=_caveats(calibration, run))


def _caveats(calibration: Calibration, run: ScaleRun) -> list[str]:
    checks = {
        "that run did not finish": not run.complete,
        f"that run was on another machine: {run.machine}": str(run.machine) != str(calibration.machine),
        f"that run had {run.options.distribution} scores": run.options.distribution
        != calibration.distribution,
        f"that run had {run.options.workers} workers, and a calibration has one": run.options.workers != 1,
    }
    return [caveat for caveat, applies in checks.items() if applies]
