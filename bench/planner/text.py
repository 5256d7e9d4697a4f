"""A plan for people. Every figure is under a heading, or beside a word, that says how it is known."""

from collections.abc import Sequence

from bench.counts import format_bytes, format_count
from bench.planner.accuracy import Accuracy
from bench.planner.calibration import NARROW_SHARDS, Calibration, LayoutCalibration
from bench.planner.sizing import CPU_SHARE, Deployment, Needs, Projection, write_ceiling_per_s
from coordinator.cli.common import counted, say
from coordinator.cli.tables import print_styled, print_table

_LABELS = {
    "board_bytes": "Redis memory of the board",
    "exact_per_s": "Exact ranks, peak",
    "estimate_per_s": "Estimates, peak",
    "write_per_s": "Writes, peak",
    "load_s": "Load",
    "rebuild_s": "Rebuild from the ledger",
    "move_block_s": "Moving a shard blocks for",
}


def print_plan(
    calibration: Calibration, needs: Needs, projection: Projection, accuracies: Sequence[Accuracy]
) -> None:
    _print_recommendation(calibration, needs, projection)

    options = projection.layouts.values()
    _heading(f"Projected for {format_count(needs.players)} players")
    _print_columns({option.layout: _projected(option) for option in options})
    say("A peak is of single calls from one client, with everything on the calibrated machine.")
    say("A tiered board gives exact ranks only to its leaders.")
    for option in options:
        for problem in option.unmet:
            say(f"{option.layout}: {problem}.")

    _heading(f"Measured with {format_count(calibration.players)} players over {NARROW_SHARDS} shards")
    _print_columns({name: _measured(calibration, layout) for name, layout in calibration.layouts.items()})
    say(f"{calibration.machine}; {calibration.distribution} scores; {calibration.started_at}")

    for accuracy in accuracies:
        _print_accuracy(accuracy)


def format_duration(seconds: float) -> str:
    for unit, multiple, least in (("days", 86_400, 2), ("h", 3_600, 2), ("min", 60, 2), ("s", 1, 1)):
        if seconds >= least * multiple:
            return f"{seconds / multiple:,.1f} {unit}"
    return f"{1000 * seconds:,.1f} ms"


def _print_recommendation(calibration: Calibration, needs: Needs, projection: Projection) -> None:
    best, disk = projection.layouts[projection.recommended], projection.ledger
    ceiling = write_ceiling_per_s(calibration, best.layout)
    headroom = f"with {needs.headroom_percent}% headroom"
    print_styled(
        f"Plan for {format_count(needs.players)} players, {format_count(needs.writes_per_s)} writes/s and "
        f"{format_count(needs.reads_per_s)} {'exact ranks' if needs.ranks == 'exact' else 'estimates'}/s",
        "bold",
    )
    for problem in projection.unmet:
        print_styled(f"NOT MET: {problem}.", "bold red")
    projected = {
        "Layout": f"{best.layout}, {counted(best.shards, 'shard')}",
        "Redis nodes": f"{best.nodes} primaries, and as many again if each has a replica",
        "Memory a node": f"{format_bytes(best.node_bytes)} {headroom}; "
        f"{format_bytes(best.redis_bytes)} in use over all primaries",
        "Coordinator cores": f"{best.coordinator_cores}, at most {CPU_SHARE:.0%} busy",
        "Ledger disk": f"{format_bytes(disk.total_bytes)} {headroom}",
        "  scores and log": format_bytes(disk.scores_bytes + disk.log_bytes),
        "  event ids": f"{format_bytes(disk.events_bytes)}, if writes keep this rate for the "
        f"{format_duration(needs.retention_s)} that ids are kept",
        "Rebuild": f"{format_duration(best.rebuild_s)} after losing all of Redis",
        "Moving a shard": f"blocks two nodes for {format_duration(best.move_block_s)} with MIGRATE",
    }
    for name, text in projected.items():
        say(f"{name:<18} projected  {text}")
    say(
        f"{'Write ceiling':<18} measured   {format_count(ceiling)}/s with "
        f"{format_count(calibration.players)} players; the plan uses {needs.writes_per_s / ceiling:.0%}"
    )
    say("The ledger's figures are SQLite's. On a large board its ceiling is several times lower:")
    say("measure it with `shardboard-bench scale` before you rely on it.")


def _projected(option: Deployment) -> dict[str, str]:
    return {
        "Shards": str(option.shards),
        "Redis primaries": str(option.nodes),
        "Memory a node, with headroom": format_bytes(option.node_bytes),
        "Redis cores kept busy": f"{option.redis_busy_cores:.2f}",
        "Coordinator cores": str(option.coordinator_cores),
    } | _labelled(
        board_bytes=option.board_bytes,
        **{f"{work}_per_s": per_s for work, per_s in option.peak_per_s.items()},
        load_s=option.load_s,
        rebuild_s=option.rebuild_s,
        move_block_s=option.move_block_s,
    )


def _measured(calibration: Calibration, layout: LayoutCalibration) -> dict[str, str]:
    return _labelled(
        board_bytes=layout.redis_bytes,
        **{f"{work}_per_s": cost.per_s for work, cost in layout.narrow.items()},
        load_s=calibration.players / layout.load.per_s,
        rebuild_s=calibration.players / layout.rebuild.per_s,
        move_block_s=layout.move.seconds,
    ) | {"Writes in batches, peak": f"{format_count(layout.batch_writes_per_s)}/s"}


def _print_accuracy(accuracy: Accuracy) -> None:
    shape, shards = accuracy.shape, counted(accuracy.shape.shards, "shard")
    _heading(f"Against a real {shape.layout} board of {format_count(shape.players)} over {shards}")
    rows = [
        {
            "": _LABELS[name],
            "projected": _formatted(name, miss.projected),
            "measured": _formatted(name, miss.measured),
            "error": f"{miss.error_percent:+.1f}%",
        }
        for name, miss in accuracy.figures.items()
    ]
    print_table(rows, left=[""])
    for caveat in accuracy.caveats:
        say(f"Note: {caveat}.")


def _labelled(**figures: float) -> dict[str, str]:
    return {label: _formatted(name, figures[name]) for name, label in _LABELS.items()}


def _formatted(name: str, value: float) -> str:
    if name.endswith("_bytes"):
        return format_bytes(value)
    return f"{format_count(value)}/s" if name.endswith("_per_s") else format_duration(value)


def _print_columns(columns: dict[str, dict[str, str]]) -> None:
    labels = next(iter(columns.values()))
    rows = [{"": label} | {name: cells[label] for name, cells in columns.items()} for label in labels]
    print_table(rows, left=[""])


def _heading(text: str) -> None:
    say()
    print_styled(text, "bold")
