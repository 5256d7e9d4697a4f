"""`shardboard-bench scale`: one board of any size, from empty to rebuilt."""

import asyncio
from contextlib import aclosing
from time import perf_counter
from typing import Annotated

import psutil
import typer
from msgspec import Struct

from bench.checks import Verdict
from bench.counts import format_bytes, format_count
from bench.journal import Journal
from bench.load import load, settle
from bench.machine import peak_rss_bytes
from bench.measure import run_benchmark
from bench.moves import measure_moves
from bench.options import Directory, DistributionName, JsonFile, Players, Seconds, Workers, checked_players
from bench.population import ID_BYTES, Distribution, Population
from bench.room import check_machine, ledger_bytes, redis_bytes
from bench.scale_reads import measure_reads
from bench.stack import Stack, Usage
from bench.subject import Subject, random_players
from coordinator.cli.common import UsageError
from shardboard.limits import MAX_SHARDS
from shardboard.types import Layout
from sharding.capacity import check_room
from sharding.link import Link

_PROGRESS_S = 30.0
_SNAPSHOT_AGE_S = 1.0


class ScaleOptions(Struct, frozen=True, kw_only=True):
    players: int
    layout: Layout
    shards: int
    exact_top: int
    distribution: Distribution
    seconds: float
    workers: int
    moves: bool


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
    redis_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Your own Redis, in place of a local cluster.")
    ] = None,
    directory: Directory = None,
    json_file: JsonFile = None,
) -> None:
    """Load one large board, and measure its memory, speed, accuracy and rebuild."""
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
    )
    stack = Stack(directory, redis_url=redis_url, workers=workers)
    run_benchmark(scale(options, Journal(json_file, "scale", options), stack))


async def scale(options: ScaleOptions, journal: Journal, stack: Stack) -> None:
    population = Population(options.players, options.distribution)
    async with stack:
        journal.describe(stack.machine())
        board = await stack.create_board(options.layout, options.shards, exact_top=options.exact_top)
        await _check_room(stack, board, options)
        subject = Subject(stack, board, population, random_players(population))
        await _load(subject, journal)
        await measure_reads(subject, journal, options.seconds)
        delays = await subject.writes().delays(options.seconds)
        journal.add("write-single", delays, *delays.lines())
        await _rebuild(subject, journal)
        _report_peaks(stack, journal)
        if options.moves:
            await measure_moves(subject, journal)
    journal.finish()


async def _check_room(stack: Stack, board: str, options: ScaleOptions) -> None:
    generations = 2 if options.moves else 1
    memory_bytes = generations * redis_bytes(stack, options.layout, options.players) if stack.is_local else 0
    check_machine(stack, memory_bytes, ledger_bytes(options.players))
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
    _report_check(journal, "check-loaded", await _verify_at_rest(subject))


async def _rebuild(subject: Subject, journal: Journal) -> None:
    stack = subject.stack
    await settle(stack.client, subject.board)
    before, started = stack.usage(), perf_counter()
    await stack.client.rebuild(subject.board, in_place=True)
    _report_job(journal, "rebuild", subject.population.size, perf_counter() - started, before, stack.usage())
    await settle(stack.client, subject.board)
    _report_check(journal, "check-rebuilt", await _verify_at_rest(subject))


async def _verify_at_rest(subject: Subject) -> Verdict:
    await asyncio.sleep(_SNAPSHOT_AGE_S)  # an estimate's bounds hold as of its snapshot
    return await subject.verify()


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
        f"{players:,} players in {seconds:,.1f} s, {players / seconds:,.0f}/s; "
        f"CPU time: Redis {redis_cpu_s:,.1f} s, coordinator {coordinator_cpu_s:,.1f} s",
    )


def _report_check(journal: Journal, name: str, verdict: Verdict) -> None:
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
