"""`shardboard-bench scale`: one board of any size, from empty to rebuilt."""

import asyncio
from contextlib import aclosing
from time import perf_counter
from typing import Annotated

import psutil
import typer

from bench.builds import THIS_BUILD, Build
from bench.counts import format_bytes, format_count, parse_count
from bench.journal import Journal
from bench.load import load, settle
from bench.machine import peak_rss_bytes
from bench.measure import run_benchmark
from bench.mixed import PeakReads, PeakWrites, ReadMix, measure_mixed, peak_of
from bench.moves import measure_moves
from bench.options import (
    Baseline,
    Directory,
    DistributionName,
    JsonFile,
    Players,
    Seconds,
    WarmUp,
    Workers,
    checked_players,
)
from bench.population import ID_BYTES, Population
from bench.rising import report_checks
from bench.room import check_machine, ledger_bytes, redis_bytes
from bench.scale_builds import ScaleRun
from bench.scale_options import ScaleOptions
from bench.scale_reads import measure_reads
from bench.sending import BATCHES
from bench.stack import Stack, Usage
from bench.subject import Subject, random_players
from bench.sustained.turns import DISK_BYTES_PER_EVENT
from coordinator.cli.common import UsageError
from shardboard.limits import MAX_SHARDS
from shardboard.types import Layout
from sharding.capacity import check_room
from sharding.link import Link

_PROGRESS_S = 30.0
# An estimate's bounds hold as of its snapshot, which may be this old.
_SNAPSHOT_AGE_S = 1.0


def scale_command(
    players: Players = "2M",
    layout: Annotated[Layout, typer.Option(help="The board's layout.")] = "hash",
    shards: Annotated[int, typer.Option(min=1, max=MAX_SHARDS, help="The board's shards.")] = 16,
    exact_top: Annotated[int, typer.Option(min=100, help="The ranks that are always exact.")] = 100_000,
    distribution: DistributionName = "lognormal",
    seconds: Seconds = 2.0,
    workers: Workers = 1,
    moves: Annotated[
        bool, typer.Option("--moves", help="Also skew, rebalance and reshard a range board, under SLOWLOG.")
    ] = False,
    baseline: Baseline = None,
    events: Annotated[
        str,
        typer.Option(metavar="COUNT", help="Add so many events to the ledger, and measure sustained writes."),
    ] = "0",
    sustained_seconds: Annotated[
        float, typer.Option(min=0.1, max=600, help="How long sustained writes are held at their peak.")
    ] = 60,
    busy_writes: Annotated[
        int, typer.Option(min=0, max=100_000, help="Writes a second beside the reads of the `busy` phases.")
    ] = 1_000,
    writes: PeakWrites = "20k",
    reads: PeakReads = "30k",
    read_mix: ReadMix = "40,50,10",
    warm_up_s: WarmUp = None,
    rebuild: Annotated[
        bool, typer.Option(help="End with a rebuild, which takes half as long as the load.")
    ] = True,
    redis_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Your own Redis, in place of a local cluster.")
    ] = None,
    directory: Directory = None,
    json_file: JsonFile = None,
) -> None:
    """Load one large board, and measure its memory, speed, accuracy and rebuild.

    A `--baseline` loads the board and is measured first, and then this build opens its ledger.
    A phase that fails is reported, the run goes on, and the exit status is 1.
    """
    other = Build.at(baseline) if baseline else None
    # The ledger is then changed while no coordinator runs, so the stack must not hold it open.
    first_build = other or (THIS_BUILD if parse_count(events) else None)
    if first_build and (moves or redis_url):
        raise UsageError("--baseline and --events go with neither --moves nor --redis-url")
    if moves and layout != "range":
        raise UsageError("--moves needs --layout range")
    if moves and redis_url:
        raise UsageError("--moves changes SLOWLOG's settings, so it runs only on a local cluster")
    options = ScaleOptions(
        players=checked_players(players),
        layout=layout,
        shards=shards,
        exact_top=exact_top,
        distribution=distribution,
        seconds=seconds,
        workers=workers,
        moves=moves,
        baseline=other.name if other else None,
        events=parse_count(events),
        sustained_seconds=sustained_seconds,
        busy_writes=busy_writes,
        peak=peak_of(writes, reads, read_mix),
        warm_up_s=warm_up_s,
        rebuild=rebuild,
    )
    stack = Stack(directory, redis_url=redis_url, workers=workers, build=first_build)
    run_benchmark(scale(options, Journal(json_file, "scale", options), stack, other))


async def scale(options: ScaleOptions, journal: Journal, stack: Stack, baseline: Build | None) -> None:
    population = Population(options.players, options.distribution)
    if baseline:
        async with Stack():  # If this build cannot start, that must show before the load.
            pass
    async with stack:
        journal.describe(stack.machine())
        board = await stack.create_board(options.layout, options.shards, exact_top=options.exact_top)
        await _check_room(stack, board, options)
        subject = Subject(stack, board, population, random_players(population))
        await _load(subject, journal)
        run = ScaleRun(subject, options, journal)
        async with run.phase("check-loaded"):
            await _report_check(journal, "check-loaded", subject)
        needs_aging = await run.measure_baseline(baseline) if baseline else True
        await run.measure_this_build(needs_aging=needs_aging)
        async with run.phase("reads"):
            await asyncio.sleep(_SNAPSHOT_AGE_S)
            await measure_reads(subject, journal, options.seconds, options.warm_up_s)
        async with run.phase("write-single"):
            delays = await subject.writes().delays(options.seconds)
            journal.add("write-single", delays, *delays.lines())
        if options.reads_under_writes:
            async with run.phase("mixed"):
                await measure_mixed(subject, run.checks, journal, options.peak, 2 * options.seconds)
        async with run.phase("answers-under-writes"):
            report_checks(run.checks, journal)
        if options.rebuild:
            async with run.phase("rebuild"):
                await _rebuild(subject, journal)
        async with run.phase("peaks"):
            _report_peaks(stack, journal)
        if options.moves:
            await measure_moves(subject, journal)
    journal.finish()


async def _check_room(stack: Stack, board: str, options: ScaleOptions) -> None:
    generations = 2 if options.moves else 1
    memory_bytes = generations * redis_bytes(stack, options.layout, options.players) if stack.is_local else 0
    check_machine(stack, memory_bytes, ledger_bytes(options.players) + DISK_BYTES_PER_EVENT * options.events)
    if not stack.is_local:
        async with aclosing(Link(stack.redis_url, timeout_s=10)) as link:
            await check_room(link, await stack.generation(board), options.players, ID_BYTES)


async def _load(subject: Subject, journal: Journal) -> None:
    stack, players = subject.stack, subject.population.size
    empty, started = stack.usage(), perf_counter()
    marks: list[dict[str, object]] = []

    def note_progress(done: int) -> None:
        if (elapsed_s := perf_counter() - started) >= _PROGRESS_S * (len(marks) + 1):
            usage = stack.usage()
            marks.append({"players": done, "seconds": elapsed_s, "usage": usage})
            line = f"{format_count(done)} in {elapsed_s:,.0f} s, Redis {format_bytes(usage.redis_rss_bytes)}"
            journal.add("loading", marks, line)

    load_s = await load(stack.client, subject.board, subject.population, note_progress)
    _report_job(journal, "load", players, load_s, empty, stack.usage())
    settle_s = await settle(stack.client, subject.board)
    journal.add("settle", {"seconds": settle_s}, f"background jobs ended {settle_s:,.1f} s later")

    await stack.await_freed()
    full = stack.usage()
    used_bytes = (full.redis_used_bytes - empty.redis_used_bytes) / players
    rss_bytes = (full.redis_rss_bytes - empty.redis_rss_bytes) / players
    journal.add(
        "memory",
        {
            "used_bytes_per_player": used_bytes,
            "rss_bytes_per_player": rss_bytes,
            "empty": empty,
            "full": full,
        },
        f"Redis used_memory {format_bytes(full.redis_used_bytes)}, {used_bytes:.1f} B a player; "
        f"RSS {format_bytes(full.redis_rss_bytes)}, {rss_bytes:.1f} B a player",
        f"ledger {format_bytes(full.ledger_bytes)}, {full.ledger_bytes / players:.1f} B a player; "
        f"coordinator peak RSS {format_bytes(full.coordinator_peak_rss_bytes)}",
    )


async def _rebuild(subject: Subject, journal: Journal) -> None:
    stack = subject.stack
    await settle(stack.client, subject.board)
    before, started = stack.usage(), perf_counter()
    await stack.client.rebuild(subject.board, in_place=True)
    _report_job(journal, "rebuild", subject.population.size, perf_counter() - started, before, stack.usage())
    await settle(stack.client, subject.board)
    await _report_check(journal, "check-rebuilt", subject)


def _report_job(
    journal: Journal, name: str, players: int, seconds: float, before: Usage, after: Usage
) -> None:
    redis_cpu_s = after.redis_cpu_s - before.redis_cpu_s
    coordinator_cpu_s = after.coordinator_cpu_s - before.coordinator_cpu_s
    journal.add(
        name,
        {
            "seconds": seconds,
            "per_s": players / seconds,
            "redis_cpu_s": redis_cpu_s,
            "coordinator_cpu_s": coordinator_cpu_s,
        },
        f"{players:,} players in {seconds:,.1f} s, {players / seconds:,.0f}/s in {BATCHES}; "
        f"CPU time: Redis {redis_cpu_s:,.1f} s, coordinator {coordinator_cpu_s:,.1f} s",
    )


async def _report_check(journal: Journal, name: str, subject: Subject) -> None:
    await asyncio.sleep(_SNAPSHOT_AGE_S)
    verdict = await subject.verify()
    estimates = (
        f", and {verdict.estimates:,} estimates hold it within their bounds" if verdict.estimates else ""
    )
    journal.add(name, verdict, f"{verdict.exact_answers:,} ranks equal the generator's count{estimates}")


def _report_peaks(stack: Stack, journal: Journal) -> None:
    usage, own_bytes = stack.usage(), peak_rss_bytes(psutil.Process())
    journal.add(
        "peaks",
        {"usage": usage, "bench_peak_rss_bytes": own_bytes},
        f"peak RSS: coordinator {format_bytes(usage.coordinator_peak_rss_bytes)}, "
        f"this benchmark {format_bytes(own_bytes)}",
    )
