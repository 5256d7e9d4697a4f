"""The `run` command's options, progress and files."""

from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from typing import Annotated, get_args

import msgspec
import typer

from bench.counts import format_count
from bench.measure import run_benchmark
from bench.options import Directory
from bench.population import DISTRIBUTIONS, MAX_PLAYERS
from bench.report.page import render
from bench.sending import BATCHES, CLIENT_BATCHED
from bench.stack import Stack
from bench.sweep.options import RedisUrl, command_line, count_in, listed, one_of, refuse_nan
from bench.sweep.results import Case, CaseResult, ReadMode, Sweep
from bench.sweep.runner import measure_case, mixes_of, warm_up
from coordinator.cli.common import say
from shardboard.limits import MAX_SHARDS
from shardboard.types import Layout

_MIN_PLAYERS = 1_000


def sweep_command(
    context: typer.Context,
    layouts: Annotated[str, typer.Option(help="Any of hash, range, tiered.")] = "hash,range,tiered",
    shards: Annotated[str, typer.Option(help="Shard counts.")] = "16,64",
    players: Annotated[str, typer.Option(help="Board sizes, such as 500k,2M.")] = "200k,1M",
    distributions: Annotated[str, typer.Option(help=f"Any of {', '.join(DISTRIBUTIONS)}.")] = "lognormal",
    write_percents: Annotated[str, typer.Option(help="How many calls in 100 are writes.")] = "0,20,100",
    read_modes: Annotated[str, typer.Option(help="Any of exact, approx.")] = "exact,approx",
    callers: Annotated[int, typer.Option(min=1, max=10_000, help="Concurrent single calls.")] = 256,
    seconds: Annotated[float, typer.Option(min=0.05, max=600, help="For each measurement.")] = 1.0,
    out: Annotated[
        Path, typer.Option(file_okay=False, help="A folder for sweep.json and sweep.html.")
    ] = Path("bench-report"),
    redis_url: RedisUrl = None,
    directory: Directory = None,
) -> None:
    """Measure every combination of the comma lists, and write JSON and an HTML report."""
    refuse_nan(context)
    cases = [
        Case(layout=layout, shards=shard_count, players=size, distribution=distribution)
        for distribution, size, shard_count, layout in product(
            listed(distributions, lambda text: one_of("--distributions", text, list(DISTRIBUTIONS))),
            listed(players, lambda text: count_in("--players", text, _MIN_PLAYERS, MAX_PLAYERS)),
            listed(shards, lambda text: count_in("--shards", text, 1, MAX_SHARDS)),
            listed(layouts, lambda text: one_of("--layouts", text, get_args(Layout))),
        )
    ]
    mixes = mixes_of(
        listed(write_percents, lambda text: count_in("--write-percents", text, 0, 100)),
        listed(read_modes, lambda text: one_of("--read-modes", text, get_args(ReadMode))),
    )
    options = {
        "layouts": layouts,
        "shards": shards,
        "players": players,
        "distributions": distributions,
        "write-percents": write_percents,
        "read-modes": read_modes,
        "callers": callers,
        "seconds": seconds,
    }
    out.mkdir(parents=True, exist_ok=True)

    async def measure() -> Sweep:
        async with Stack(directory, redis_url=redis_url) as stack:
            sweep = Sweep(
                command=command_line("run", options, redis_url),
                started_at=datetime.now(UTC).isoformat(timespec="seconds"),
                machine=stack.machine(),
                local_redis=stack.is_local,
                callers=callers,
                seconds=seconds,
                planned_cases=len(cases),
                cases=[],
            )
            say(str(sweep.machine))
            await warm_up(stack)
            for number, case in enumerate(cases, 1):
                sweep.cases.append(await measure_case(stack, case, mixes, callers, seconds))
                _save(sweep, out)  # after each board, so that an interrupted sweep keeps what it has
                _print_case(f"[{number}/{len(cases)}]", sweep.cases[-1])
            return sweep

    sweep = run_benchmark(measure())
    say(f"All {sweep.checked_answers:,} sampled answers agree with a sort.")
    say(f"Wrote {out / 'sweep.html'} and {out / 'sweep.json'}")


def _save(sweep: Sweep, out: Path) -> None:
    (out / "sweep.json").write_bytes(msgspec.json.format(msgspec.json.encode(sweep)) + b"\n")
    (out / "sweep.html").write_text(render(sweep), encoding="utf-8")


def _print_case(position: str, result: CaseResult) -> None:
    case = result.case
    say(
        f"{position} {case.layout}, {case.shards} shards, {format_count(case.players)} {case.distribution}: "
        f"{result.redis_bytes_per_player:.1f} B a player, "
        f"loaded at {format_count(result.load.per_s)}/s in {BATCHES}"
    )
    for mix in result.mixes:
        delay = mix.at_half_peak
        say(
            f"  {mix.mix!s:<24} {mix.peak.per_s:>9,.0f}/s {CLIENT_BATCHED}   "
            f"at half that: p50 {delay.p50_ms:.1f} ms, p99 {delay.p99_ms:.1f} ms"
        )
