"""The report's sections. Every piece of text is escaped where it enters the markup."""

from collections.abc import Callable, Sequence
from html import escape
from importlib.resources import files
from typing import TypeAlias

from bench.counts import format_count
from bench.report.charts import Bar, bar_chart
from bench.sending import BATCHES, CLIENT_BATCHED
from bench.sweep.results import Case, CaseResult, MixResult, Sweep

Reading: TypeAlias = tuple[float, float, str]
"""A bar's solid part, its pale part, and its text."""

_COLUMNS = (
    "Board",
    "Workload",
    f"Calls/s, {CLIENT_BATCHED}",
    "p50 ms",
    "p99 ms",
    "Redis µs",
    "Coordinator µs",
    "Checked",
)


def render(sweep: Sweep) -> str:
    sections = [
        _header(sweep),
        _section(
            "Throughput",
            f"Calls a second from {sweep.callers:,} concurrent callers, {CLIENT_BATCHED}. Longer is better. "
            "A tiered board is asked for exact ranks only among its leaders.",
            _by_mix(sweep, lambda result: (result.peak.per_s, 0, format_count(result.peak.per_s))),
        ),
        _section(
            "Latency",
            "Milliseconds, p50 (solid) / p99 (pale), with random arrivals at half of each board's own peak. "
            "A delay counts from when its call was due. Shorter is better.",
            _by_mix(sweep, _latency),
        ),
        _section(
            "CPU per call",
            "Microseconds in Redis (solid) + in the coordinator (pale), at peak. Shorter is better.",
            _by_mix(sweep, _cpu),
        ),
        _section(
            "Memory and loading",
            "Memory is the growth of the primaries' used_memory, less buffers and Lua's heap. "
            "It includes a tiered board's sorted leaders, a fixed cost that weighs most on a small board.",
            _by_case(sweep, "Redis bytes per player", lambda result: result.redis_bytes_per_player)
            + _by_case(sweep, f"Players loaded a second, in {BATCHES}", lambda result: result.load.per_s),
        ),
        _table(sweep),
    ]
    style = files("bench.report").joinpath("style.css").read_text(encoding="utf-8")
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Shardboard benchmark</title><style>{style}</style></head>\n<body>\n"
        + "\n".join(sections)
        + "\n</body></html>\n"
    )


def _header(sweep: Sweep) -> str:
    verdict = f"<p>All {sweep.checked_answers:,} sampled answers agree with a sort.</p>"
    if (done := len(sweep.cases)) < sweep.planned_cases:
        verdict = (
            f'<p class="unfinished">Unfinished: {done} of {sweep.planned_cases} boards. '
            "The sweep is still running, was interrupted, or failed.</p>"
        )
    facts = {
        "Boards": "; ".join(", ".join(values) for values in _dimensions(sweep)),
        "Machine": str(sweep.machine),
        "Redis": "a local cluster, sharing the cores with the coordinator and the client"
        if sweep.local_redis
        else "given by --redis-url; its memory and CPU readings include any other work it did",
        "Versions": ", ".join(f"{name} {version}" for name, version in sweep.machine.packages.items()),
        "Run": f"{sweep.started_at}, {sweep.seconds:g} s for each measurement",
    }
    rows = "".join(f"<dt>{name}</dt><dd>{escape(text)}</dd>" for name, text in facts.items())
    command = f"<dt>Command</dt><dd><code>{escape(sweep.command)}</code></dd>"
    return f"<h1>Shardboard benchmark</h1>{verdict}<dl>{rows}{command}</dl>"


def _section(title: str, note: str, charts: str) -> str:
    return f'<h2>{escape(title)}</h2><p>{escape(note)}</p><div class="charts">{charts}</div>'


def _latency(result: MixResult) -> Reading:
    p50_ms, p99_ms = result.at_half_peak.p50_ms, result.at_half_peak.p99_ms
    return p50_ms, p99_ms - p50_ms, f"{format_count(p50_ms)} / {format_count(p99_ms)}"


def _cpu(result: MixResult) -> Reading:
    redis_us, coordinator_us = result.peak.redis_cpu_us, result.peak.coordinator_cpu_us
    return redis_us, coordinator_us, f"{redis_us:.0f} + {coordinator_us:.0f}"


def _by_mix(sweep: Sweep, read: Callable[[MixResult], Reading]) -> str:
    """A chart for each workload, all on one scale."""
    charts: dict[str, list[Bar]] = {}
    for result in sweep.cases:
        for mix in result.mixes:
            charts.setdefault(str(mix.mix), []).append(_bar(sweep, result.case, read(mix)))
    longest = max(bar.solid + bar.pale for bars in charts.values() for bar in bars)
    return "".join(bar_chart(title, bars, longest) for title, bars in charts.items())


def _by_case(sweep: Sweep, title: str, read: Callable[[CaseResult], float]) -> str:
    bars = [_bar(sweep, result.case, (read(result), 0, format_count(read(result)))) for result in sweep.cases]
    return bar_chart(title, bars, max(bar.solid for bar in bars))


def _bar(sweep: Sweep, case: Case, reading: Reading) -> Bar:
    """Its label names the layout, and whatever else differs between the sweep's boards."""
    varying = [
        word for word, values in zip(_words(case)[1:], _dimensions(sweep)[1:], strict=True) if len(values) > 1
    ]
    return Bar(", ".join([*reversed(varying), case.layout]), case.layout, " ".join(varying), *reading)


def _words(case: Case) -> tuple[str, ...]:
    return case.layout, f"{case.shards} shards", format_count(case.players), case.distribution


def _dimensions(sweep: Sweep) -> list[list[str]]:
    columns = zip(*(_words(result.case) for result in sweep.cases), strict=True)
    return [list(dict.fromkeys(column)) for column in columns]


def _table(sweep: Sweep) -> str:
    bodies = []
    for result in sweep.cases:
        rows = [
            _row(
                "td",
                [
                    "" if at else ", ".join(_words(result.case)),
                    str(mix.mix),
                    f"{mix.peak.per_s:,.0f}",
                    f"{mix.at_half_peak.p50_ms:,.1f}",
                    f"{mix.at_half_peak.p99_ms:,.1f}",
                    f"{mix.peak.redis_cpu_us:,.1f}",
                    f"{mix.peak.coordinator_cpu_us:,.1f}",
                    f"{mix.checked_answers:,}",
                ],
            )
            for at, mix in enumerate(result.mixes)
        ]
        bodies.append(f"<tbody>{''.join(rows)}</tbody>")
    table = f"<table><thead>{_row('th', _COLUMNS)}</thead>{''.join(bodies)}</table>"
    return f'<h2>Every workload</h2><p>The JSON file has these in full.</p><div class="table">{table}</div>'


def _row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
