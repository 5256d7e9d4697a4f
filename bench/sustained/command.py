"""The command: it loads one board, and has each build write to it in turn, the baseline first.

The builds do not alternate, because one would expire its events while the other was being timed.
"""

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
from bench.sending import SINGLE_CALLS
from bench.stack import Stack
from bench.subject import Subject, random_players
from bench.sustained import phases, turns
from bench.sustained.disk import bytes_per_event
from bench.sustained.phases import Rates
from coordinator.cli.common import UsageError
from coordinator.local.postgres import LocalPostgres
from shardboard.types import Layout

# Above this, one more copy of the board in one sorted set may not fit in memory.
_MAX_UNSHARDED_PLAYERS = 20_000_000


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
        disk_bytes = room.ledger_bytes(options.players) + turns.DISK_BYTES_PER_EVENT * options.events
        room.check_machine(stack, room.redis_bytes(stack, options.layout, options.players), disk_bytes)
        subject = Subject(
            stack, await stack.create_board(options.layout), population, random_players(population)
        )
        await load(stack.client, subject.board, population)
        await settle(stack.client, subject.board)

        needs_aging = True
        if other:
            needs_aging = await turns.age(subject, other, options.events, journal)
            theirs = await turns.baseline_writes(
                subject, other, journal, options.seconds, has_table=needs_aging
            )
            await subject.verify()
            journal.add("baseline build", theirs, *theirs.lines())
            baselines["the baseline build"] = theirs.peak
            await turns.upgrade(stack, journal)
        if needs_aging:
            await turns.age(subject, THIS_BUILD, options.events, journal)
        ours = await phases.shardboard(subject, options.seconds)
        await subject.verify()
        journal.add("this build", ours, *ours.lines())

        if options.players <= _MAX_UNSHARDED_PLAYERS:
            async with stack.stopped(THIS_BUILD):  # or its sweep would slow the others
                rates = await phases.home_made(stack.folder, population, options.seconds / 4)
                await _disk(stack, journal)
            for name, its_rates in zip(("blocking ZINCRBY", "PostgreSQL + ZINCRBY"), rates, strict=True):
                journal.add(name, baselines.setdefault(name, its_rates), f"{SINGLE_CALLS}: {its_rates}")
    turns.report_ratios(journal, "this build runs at", ours.peak, baselines)


async def _disk(stack: Stack, journal: Journal) -> None:
    with LocalPostgres() as postgres:
        urls = {"SQLite": f"sqlite:///{stack.folder / 'events.db'}", "PostgreSQL": postgres.url()}
        sizes = {name: await bytes_per_event(url) for name, url in urls.items()}
    journal.add(
        "disk for an event", sizes, ", ".join(f"{size:.1f} B on {name}" for name, size in sizes.items())
    )
