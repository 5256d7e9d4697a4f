"""The command: it loads one board, and has each build write to it in turn, the baseline first.

The builds do not alternate, because one would expire its events while the other was being timed.
"""

import asyncio
import os
from time import perf_counter, time
from typing import Annotated, NamedTuple

import typer

from bench import room
from bench.builds import THIS_BUILD, Build
from bench.counts import parse_count
from bench.journal import Journal
from bench.load import load, settle
from bench.measure import run_benchmark
from bench.options import Baseline, Directory, JsonFile, Players, checked_players
from bench.population import Population
from bench.stack import Stack
from bench.subject import Subject, random_players
from bench.sustained import aging, phases
from bench.sustained.disk import bytes_per_event
from bench.sustained.phases import Rates, Sustained
from coordinator.cli.common import UsageError
from coordinator.local.postgres import LocalPostgres
from shardboard.types import Layout

# Above this, one more copy of the board in one sorted set may not fit in memory.
_MAX_UNSHARDED_PLAYERS = 20_000_000
_DISK_BYTES_PER_EVENT = 200
_AGING_EVENTS_PER_S = 20_000


class _Options(NamedTuple):
    players: int
    events: int
    layout: Layout
    seconds: float


def sustained_command(
    players: Players = "10M",
    events: Annotated[str, typer.Option(metavar="COUNT", help="Events in the ledger at the start.")] = "30M",
    layout: Annotated[Layout, typer.Option(help="The board's layout.")] = "hash",
    seconds: Annotated[float, typer.Option(min=0.1, max=600, help="How long the peak is held for.")] = 120,
    baseline: Baseline = None,
    directory: Directory = None,
    json_file: JsonFile = None,
) -> None:
    """Measure writes with random ids for minutes, on a ledger that is full of events and is expiring them."""
    options = _Options(checked_players(players), parse_count(events), layout, seconds)
    if options.events < 1:
        raise UsageError("--events must be at least 1")
    other = Build.at(baseline) if baseline else None
    journal = Journal(json_file, "sustained", options._asdict() | {"baseline": other and other.name})
    run_benchmark(_measure(options, other, Stack(directory, build=other or THIS_BUILD), journal))
    journal.finish()


async def _measure(options: _Options, other: Build | None, stack: Stack, journal: Journal) -> None:
    population, baselines = Population(options.players), dict[str, Rates]()
    async with stack:
        journal.describe(stack.machine())
        disk_bytes = room.ledger_bytes(options.players) + _DISK_BYTES_PER_EVENT * options.events
        room.check_machine(stack, room.redis_bytes(stack, options.layout, options.players), disk_bytes)
        subject = Subject(
            stack, await stack.create_board(options.layout), population, random_players(population)
        )
        await load(stack.client, subject.board, population)
        await settle(stack.client, subject.board)

        needs_aging = True
        if other:
            theirs, needs_aging = await _other_build(subject, other, options, journal)
            baselines["the baseline build"] = theirs.peak
        if needs_aging:
            async with stack.stopped(THIS_BUILD) as path:
                aging.fill_players(path, population, options.events)
        ours = await phases.shardboard(subject, options.seconds)
        journal.add("this build", ours, *ours.lines())

        if options.players <= _MAX_UNSHARDED_PLAYERS:
            async with stack.stopped(THIS_BUILD):  # or its sweep would slow the others
                rates = await phases.home_made(stack.folder, population, options.seconds / 4)
                await _disk(stack, journal)
            for name, its_rates in zip(("blocking ZINCRBY", "PostgreSQL + ZINCRBY"), rates, strict=True):
                journal.add(name, baselines.setdefault(name, its_rates), str(its_rates))
    worst_per_s = min(ours.peak.slices_per_s)
    ratios = {name: (ours.peak.mean / its.mean, worst_per_s / its.mean) for name, its in baselines.items()}
    lines = (f"{mean:.2f}x {name}; in its worst 10 s {worst:.2f}x" for name, (mean, worst) in ratios.items())
    journal.add("this build runs at", ratios, *lines)


async def _other_build(
    subject: Subject, build: Build, options: _Options, journal: Journal
) -> tuple[Sustained, bool]:
    """Leaves this build serving the ledger. Also returns whether the events need storing in its format."""
    stack, population = subject.stack, subject.population
    async with stack.stopped(build) as path:
        has_table = aging.has_table_of_events(path)
        (aging.fill_table if has_table else aging.fill_players)(path, population, options.events)
        os.sync()
    if has_table:
        # In the long run as many events expire as arrive. Expiring one costs at most as much as storing it,
        # so half of the rate without expiry is a low guess, which favours the baseline.
        per_s = int(await subject.writes(random_ids=True).per_s(options.seconds / 8)) // 2 + 1
        seconds = int(phases.length_s(options.seconds)) + 1
        start = int(time()) + per_s * seconds // _AGING_EVENTS_PER_S + 3
        async with stack.stopped(build) as path:
            aging.expire_from_table(path, population, per_s, start, seconds)
            os.sync()
        await asyncio.sleep(start - time())
        journal.add("baseline expires", per_s, f"{per_s:,} events/s")
    theirs = await phases.shardboard(subject, options.seconds)
    journal.add("baseline build", theirs, *theirs.lines())

    async with stack.stopped(THIS_BUILD) as path:
        before_bytes, started = path.stat().st_size, perf_counter()
    upgrade = {"seconds": perf_counter() - started, "added_bytes": stack.usage().ledger_bytes - before_bytes}
    line = f"this build served the ledger {upgrade['seconds']:.1f} s after its start"
    journal.add("upgrade", upgrade, f"{line}, which took {upgrade['added_bytes']:,} bytes more disk")
    return theirs, has_table


async def _disk(stack: Stack, journal: Journal) -> None:
    with LocalPostgres() as postgres:
        urls = {"SQLite": f"sqlite:///{stack.folder / 'events.db'}", "PostgreSQL": postgres.url()}
        sizes = {name: await bytes_per_event(url) for name, url in urls.items()}
    journal.add(
        "disk for an event", sizes, ", ".join(f"{size:.1f} B on {name}" for name, size in sizes.items())
    )
