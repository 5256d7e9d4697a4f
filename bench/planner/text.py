"""A plan for people. Every figure is under a heading, or beside a word, that says how it is known."""

from collections.abc import Callable, Sequence
from functools import partial

from bench.counts import format_bytes, format_count
from bench.planner.accuracy import Accuracy
from bench.planner.calibration import NARROW_SHARDS, AgedLayout, Calibration, LayoutCalibration, describe
from bench.planner.demand import CPU_SHARE, write_ceiling_per_s
from bench.planner.growth import Limit, Part
from bench.planner.hosts import Role
from bench.planner.model import Range
from bench.planner.needs import Needs
from bench.planner.sizing import Deployment, Projection
from bench.sending import CLIENT_BATCHED
from bench.sweep.results import Cost
from coordinator.cli.common import counted, say
from coordinator.cli.tables import print_styled, print_table

_LABELS = {
    "board_bytes": "Redis memory of the board",
    "ledger_bytes": "Ledger disk after the load",
    "exact_per_s": f"Exact ranks, {CLIENT_BATCHED} peak",
    "estimate_per_s": f"Estimates, {CLIENT_BATCHED} peak",
    "write_per_s": f"Writes, {CLIENT_BATCHED} peak",
    "load_s": "Load",
    "rebuild_s": "Rebuild from the ledger",
    "move_block_s": "Moving a shard blocks for",
}
_PARTS: dict[Part, str] = {
    "redis_memory": "Redis's memory",
    "redis_cpu": "Redis's CPU",
    "coordinator_cpu": "the coordinators' CPU",
    "count_table": "the table of counts",
    "ledger_writes": "the ledger's write rate",
    "ledger_cpu": "PostgreSQL's CPU",
    "ledger_disk": "the ledger's disk",
    "shard_move": "the time to move a shard",
    "recovery": "the recovery time",
}
_ROLES: dict[Role, str] = {"redis": "Redis", "coordinators": "coordinators", "ledger": "ledger"}


def print_plan(
    calibration: Calibration, needs: Needs, projection: Projection, accuracies: Sequence[Accuracy]
) -> None:
    _print_recommendation(calibration, needs, projection)

    _heading("Projected order in which the parts fill")
    rows = [
        {"": _PARTS[limit.part], "used now": f"{limit.used_percent:,.0f}%", "full": _reached(limit)}
        for limit in projection.fills
    ]
    print_table(rows, left=["", "full"])
    say("A part is full when only its headroom is left. Traffic grows in step with players.")

    options = projection.layouts.values()
    _heading(f"Projected for {format_count(needs.players)} players")
    _print_columns({option.layout: _projected(option) for option in options})
    say("A peak is of single calls from one client, with everything on the calibrated machine.")
    say("A tiered board lists only its leaders, and needs a table of counts to rank the others exactly.")
    say("While a table warms up, a hash board's shards count, and a tiered board refuses those ranks.")
    for option in options:
        for problem in option.unmet:
            say(f"{option.layout}: {problem}.")

    _heading(f"Measured with {format_count(calibration.players)} players over {NARROW_SHARDS} shards")
    _print_columns({name: _measured(calibration, layout) for name, layout in calibration.layouts.items()})
    say(f"{calibration.machine}; {calibration.distribution} scores; {calibration.started_at}")

    if aged := calibration.aged_for(needs.workload):
        size = f"{format_count(aged.players)} players and {format_count(aged.events)} events"
        _heading(f"Measured {describe(aged.workload)}, after {size}")
        _print_columns({name: _aged(layout, needs) for name, layout in aged.layouts.items()})

    for accuracy in accuracies:
        _print_accuracy(accuracy)


def format_duration(seconds: float) -> str:
    for unit, multiple, least in (("days", 86_400, 2), ("h", 3_600, 2), ("min", 60, 2), ("s", 1, 1)):
        if seconds >= least * multiple:
            return f"{seconds / multiple:,.1f} {unit}"
    return f"{1000 * seconds:,.1f} ms"


def _print_recommendation(calibration: Calibration, needs: Needs, projection: Projection) -> None:
    best, disk = projection.layouts[projection.recommended], projection.ledger
    ceiling = write_ceiling_per_s(calibration, needs, best.layout)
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
        "PostgreSQL cores": f"{best.postgres_cores}, at most {CPU_SHARE:.0%} busy"
        if best.postgres_cores
        else "",
        "Table of counts": f"{_span(best.table_bytes, format_bytes)} in each coordinator worker"
        if best.table_bytes and needs.ranks == "exact"
        else "",
        "Ledger disk": f"{_span(disk.used_bytes, format_bytes)} in use; "
        f"{format_bytes(disk.total_bytes)} {headroom}",
        "  scores and log": format_bytes(disk.scores_bytes + disk.log_bytes),
        "  event ids": f"{format_bytes(disk.events_bytes)}, if writes keep this rate for the "
        f"{format_duration(needs.retention_s)} that ids are kept",
        "  closed windows": f"{format_bytes(disk.archives_bytes)} for one year"
        if disk.archives_bytes
        else "",
        "Writes": f"{_span(best.peak_range_per_s['write'], format_count)}/s at most through one worker, "
        f"{CLIENT_BATCHED}",
        "Rebuild": f"{format_duration(best.rebuild_s)} after losing all of Redis",
        "Moving a shard": f"blocks two nodes for {format_duration(best.move_block_s)} with MIGRATE",
        "Fills first": _limit_text(projection.fills[0]) if projection.fills else "",
    }
    if best.postgres and (lock := best.postgres.lock_limit_per_s):
        projected["Board's lock"] = f"{_span(lock, format_count)} writes/s at most through many workers"
    if limit := projection.postgres_limit:
        server = "" if needs.machines else f", with {counted(calibration.machine.cores, 'core')}"
        projected["One PostgreSQL"] = f"is bounded by {_limit_text(limit)}{server}"
    if best.price is not None:
        projected["Price"] = f"{best.price:,.2f}, with no replica or standby"
        for role, hosts in best.machines.items():
            shared = (
                ", which also runs the coordinators" if (role, needs.ledger) == ("ledger", "sqlite") else ""
            )
            projected[f"  {_ROLES[role]}"] = f"{hosts.count} x {hosts.type}{shared}: {hosts.price:,.2f}"
    for name, text in projected.items():
        if text:
            say(f"{name:<18} projected  {text}")
    aged = calibration.aged_for(needs.workload)
    say(
        f"{'Write ceiling':<18} measured   {format_count(ceiling)}/s with "
        f"{format_count((aged or calibration).players)} players, a cached ledger and one worker"
    )
    if not aged:
        say("This calibration's ledger was not aged, so a large board's ceiling may be several times lower.")
    say("Before you rely on the write rate, measure a board of the real size: `shardboard-bench sustained`.")


def _limit_text(limit: Limit) -> str:
    return f"{_PARTS[limit.part]}, {_reached(limit)}"


def _reached(limit: Limit) -> str:
    size = f"at {format_count(limit.players)} players and {format_count(limit.writes_per_s)} writes/s"
    if limit.used_percent > 100:
        return f"{size}, already passed"
    return size if limit.months is None else f"{size}, in {limit.months:,.1f} months"


def _span(figures: Range, written: Callable[[float], str]) -> str:
    return " to ".join(dict.fromkeys([written(figures.low), written(figures.high)]))


def _rates(costs: list[Cost]) -> str:
    return f"{_span(Range.of(cost.per_s for cost in costs), format_count)}/s" if costs else "none"


def _aged(layout: AgedLayout, needs: Needs) -> dict[str, str]:
    rounds = layout.rounds
    cells = {
        _LABELS["write_per_s"]: _rates([each.cost for each in rounds]),
        "  with the ledger in no cache": _rates([each.cost for each in layout.cold_rounds]),
        "Exact ranks from the table of counts": _rates(layout.table_rounds),
        "Scores rebuilt": f"{format_count(layout.rebuild.per_s)}/s",
    }
    if needs.ledger == "postgresql":
        cpu_us, shares = (each.postgres_cpu_us for each in rounds), (each.locked_share for each in rounds)
        cells["PostgreSQL's CPU for a write"] = f"{_span(Range.of(cpu_us), format_count)} us"
        cells["Locked share of a commit"] = _span(Range.of(shares), "{:.0%}".format)
    return cells


def _projected(option: Deployment) -> dict[str, str]:
    return (
        {
            "Shards": str(option.shards),
            "Redis primaries": str(option.nodes),
            "Memory a node, with headroom": format_bytes(option.node_bytes),
            "Redis cores kept busy": f"{option.redis_busy_cores:.2f}",
            "Coordinator cores": str(option.coordinator_cores),
            "Table of counts in a worker": _span(option.table_bytes, format_bytes)
            if option.table_bytes
            else "none",
        }
        | _labelled(
            board_bytes=option.board_bytes,
            **{f"{work}_per_s": per_s for work, per_s in option.peak_per_s.items()},
            load_s=option.load_s,
            rebuild_s=option.rebuild_s,
            move_block_s=option.move_block_s,
        )
        | {
            _LABELS[f"{work}_per_s"]: f"{_span(per_s, format_count)}/s"
            for work, per_s in option.peak_range_per_s.items()
        }
        | ({} if option.price is None else {"Price": f"{option.price:,.2f}"})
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
            "range": _span(miss.projected_range, partial(_formatted, name)) if miss.projected_range else "",
            "measured": _formatted(name, miss.measured),
            "error": f"{miss.error_percent:+.1f}%",
        }
        for name, miss in accuracy.figures.items()
    ]
    print_table(rows, left=[""])
    if "exact_per_s" in accuracy.figures:
        say(f"Exact ranks are projected from {'the table of counts' if shape.has_table else 'the shards'}.")
    for caveat in accuracy.caveats:
        say(f"Note: {caveat}.")


def _labelled(**figures: float) -> dict[str, str]:
    return {label: _formatted(name, figures[name]) for name, label in _LABELS.items() if name in figures}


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
