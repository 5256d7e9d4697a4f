"""How far the model is from a board that `shardboard-bench scale` really loaded."""

from pathlib import Path
from statistics import fmean
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from bench.machine import Machine
from bench.planner import model, rates
from bench.planner.calibration import WORKS, Calibration, Count, Work, read_json
from bench.planner.demand import shape_of
from bench.planner.disk import ledger_disk
from bench.planner.model import Range, Shape
from bench.planner.needs import Needs
from bench.planner.table import table_rounds
from bench.population import ID_BYTES
from bench.rank_sources import is_all_table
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
    baseline: str | None = None
    events: Annotated[int, Meta(ge=0)] = 0


class _Usage(Struct):
    ledger_bytes: Positive


class _Memory(Struct):
    used_bytes_per_player: Positive
    full: _Usage | None = None


class _Calls(Struct):
    peak_per_s: Positive


class _Job(Struct):
    seconds: Positive


class _Batches(Struct):
    sources: dict[str, int] = {}


class _Rates(Struct):
    slices_per_s: Annotated[list[Positive], Meta(min_length=1)]


class _Sustained(Struct):
    peak: _Rates


_PHASES: dict[str, str] = {
    **{work: f"{work}-single" for work in WORKS},
    "any_depth": "exact-any-depth-single",
    "exact_batch": "exact-batch",
}


class _Results(Struct, rename=_PHASES):
    """A run that was cut short has only some of these."""

    memory: _Memory | None = None
    exact: _Calls | None = None
    estimate: _Calls | None = None
    write: _Calls | None = None
    load: _Job | None = None
    rebuild: _Job | None = None
    any_depth: _Calls | None = None
    """A tiered board's exact ranks from its table. Its `exact` asks only about its leaders."""
    exact_batch: _Batches | None = None
    sustained: _Sustained | None = None

    @property
    def sources(self) -> dict[str, int]:
        """Of the exact ranks. A run records them for the batches that follow its single calls."""
        return self.exact_batch.sources if self.exact_batch else {}

    @property
    def used_table(self) -> bool:
        return self.any_depth is not None or is_all_table(self.sources)

    def per_s(self, work: Work) -> float | None:
        if work == "write" and self.sustained:
            return fmean(self.sustained.peak.slices_per_s)
        calls = {"exact": self.any_depth or self.exact, "estimate": self.estimate, "write": self.write}[work]
        return calls.peak_per_s if calls else None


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
    loaded = _needs(options)
    # The added events are as many as one second of so many writes would leave.
    aged = replace(loaded, writes_per_s=options.events, retention_s=1)
    workload = loaded.workload
    has_table = results.used_table and bool(table_rounds(calibration, options.layout, workload))
    shape = replace(shape_of(calibration, aged, options.layout, options.shards), has_table=has_table)
    pairs: dict[str, tuple[float, float]] = {}
    ranges: dict[str, Range] = {}
    if results.memory:
        board_bytes = results.memory.used_bytes_per_player * shape.players
        pairs["board_bytes"] = model.redis_bytes(calibration, shape), board_bytes
        if results.memory.full:
            # A run loads its players in the order of their ids, which is the low end.
            ranges["ledger_bytes"] = disk = ledger_disk(calibration, loaded).used_bytes
            pairs["ledger_bytes"] = disk.low, results.memory.full.ledger_bytes
    for work in WORKS:
        if per_s := results.per_s(work):
            if work == "write":
                cost = rates.write_cost(calibration, shape, workload)
                spread = rates.write_per_s(calibration, shape, workload)
            else:
                cost = rates.read_cost(calibration, shape, workload, work)
                spread = rates.read_per_s(calibration, shape, workload, work)
            pairs[f"{work}_per_s"], ranges[f"{work}_per_s"] = (cost.per_s, per_s), spread
    if results.load and not options.baseline:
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
    return Accuracy(shape=shape, figures=figures, caveats=_caveats(calibration, run, shape))


def _needs(options: _Options) -> Needs:
    """The run's board just after its load. No limit on a deployment matters here."""
    return Needs(
        players=options.players,
        writes_per_s=0,
        reads_per_s=0,
        ranks="exact",
        shards=options.shards,
        exact_top=options.exact_top,
        id_bytes=ID_BYTES,
        node_memory_bytes=0,
        headroom_percent=0,
        max_move_s=0,
        retention_s=0,
    )


def _caveats(calibration: Calibration, run: ScaleRun, shape: Shape) -> list[str]:
    results = run.results
    checks = {
        "another build loaded that board, and wrote the ledger whose size is compared": run.options.baseline,
        "that run's writes are a short burst; `scale --events` sustains them": results.write
        and not results.sustained,
        "that run had a table of counts, and this calibration measured none": results.used_table
        and not shape.has_table,
        "that run's table of counts was still warming up": len(results.sources) > 1
        and not results.used_table,
        "that run did not finish": not run.complete,
        f"that run was on another machine: {run.machine}": str(run.machine) != str(calibration.machine),
        f"that run had {run.options.distribution} scores": run.options.distribution
        != calibration.distribution,
        f"that run had {run.options.workers} workers, and a calibration has one": run.options.workers != 1,
    }
    return [caveat for caveat, applies in checks.items() if applies]
