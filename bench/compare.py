"""`shardboard-bench compare`: Shardboard against the plain ways to do the same work, or another build."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, NamedTuple

import typer
from redis.utils import HIREDIS_AVAILABLE

from bench import compare_builds, compare_bulk, compare_calls
from bench.arena import Arena, CompareOptions
from bench.builds import THIS_BUILD, Build
from bench.compare_builds import Builds
from bench.journal import Journal
from bench.measure import run_benchmark
from bench.options import (
    Baseline,
    Directory,
    DistributionName,
    JsonFile,
    Players,
    Seconds,
    Workers,
    checked_players,
)
from bench.room import check_machine, ledger_bytes, redis_bytes
from bench.stack import Stack
from coordinator.cli.common import CommandError, UsageError


class Row(NamedTuple):
    against_plain_ways: Callable[[Arena], Awaitable[None]]
    against_build: Callable[[Builds], Awaitable[None]]


# In the order they run: loads leave boards for the reads, writes change scores, and `range` reshards.
ROWS = {
    "import": Row(compare_bulk.ordered_import, compare_builds.ordered_import),
    "memory": Row(compare_bulk.memory, compare_builds.memory),
    "rebuild": Row(compare_bulk.rebuild, compare_builds.rebuild),
    "import-shuffled": Row(compare_bulk.shuffled_import, compare_builds.shuffled_import),
    "rank": Row(compare_calls.rank_against_textbook, compare_builds.rank),
    "rank-unsharded": Row(compare_calls.rank_against_unsharded, compare_builds.rank),
    "estimates": Row(compare_calls.estimates, compare_builds.estimates),
    "depth": Row(compare_calls.depth, compare_builds.depth),
    "writes": Row(compare_calls.writes, compare_builds.writes),
    "latency": Row(compare_calls.latency, compare_builds.latency),
    "range": Row(compare_calls.range_against_hash, compare_builds.wide_boards),
}

_QUICK_LOAD_PLAYERS = 1_000_000
# Two boards and one more while resharding, the bare sets, and the unsharded set.
# Two builds need as many: two boards each, and one more while resharding.
_COPIES_IN_REDIS = 5
# Two boards in the ledger, the CSV and its sorted copy, and the encoded commands.
_COPIES_ON_DISK = 5


def compare_command(
    players: Players = "10M",
    only: Annotated[
        str | None, typer.Option(metavar="NAME,...", help=f"Only these rows: {', '.join(ROWS)}.")
    ] = None,
    seconds: Seconds = 1.5,
    rounds: Annotated[int, typer.Option(min=1, help="How often each side is measured.")] = 3,
    bulk_rounds: Annotated[
        int | None,
        typer.Option(min=1, help="Rounds of import and rebuild. Default: --rounds, or 1 above 1M players."),
    ] = None,
    distribution: DistributionName = "lognormal",
    workers: Workers = 1,
    directory: Directory = None,
    json_file: JsonFile = None,
    baseline: Baseline = None,
) -> None:
    """Measure Shardboard against its baselines, on a local cluster, with every row's answers checked."""
    size = checked_players(players)
    names = list(ROWS) if only is None else [name.strip() for name in only.split(",")]
    if unknown := [name for name in names if name not in ROWS]:
        raise UsageError(f"there is no row {unknown[0]!r}: choose from {', '.join(ROWS)}")
    if not HIREDIS_AVAILABLE:
        raise CommandError("redis-py cannot use hiredis, which would slow the baselines unfairly")
    other = Build.at(baseline) if baseline else None
    options = CompareOptions(
        players=size,
        distribution=distribution,
        only=[name for name in ROWS if name in names],
        seconds=seconds,
        rounds=rounds,
        bulk_rounds=bulk_rounds or (rounds if size <= _QUICK_LOAD_PLAYERS else 1),
        workers=workers,
        baseline=other.name if other else None,
    )
    journal = Journal(json_file, "compare", options)
    run_benchmark(
        _compare_with(other, options, journal, directory) if other else compare(options, journal, directory)
    )


async def compare(options: CompareOptions, journal: Journal, directory: Path | None) -> None:
    async with Stack(directory, workers=options.workers) as stack:
        journal.describe(stack.machine())
        _check_room(stack, options.players)
        with Arena(stack, options, journal) as arena:
            for name in options.only:
                await ROWS[name].against_plain_ways(arena)
    journal.finish()


async def _compare_with(
    other: Build, options: CompareOptions, journal: Journal, directory: Path | None
) -> None:
    async with (
        Stack(directory, workers=options.workers, build=THIS_BUILD) as ours,
        Stack(directory, workers=options.workers, build=other) as theirs,
    ):
        journal.describe(ours.machine())
        _check_room(ours, options.players)
        with Arena(ours, options, journal) as our_arena, Arena(theirs, options, journal) as their_arena:
            for name in options.only:
                await ROWS[name].against_build(Builds(our_arena, their_arena))
    journal.finish()


def _check_room(stack: Stack, players: int) -> None:
    memory_bytes = _COPIES_IN_REDIS * redis_bytes(stack, "hash", players)
    check_machine(stack, memory_bytes, _COPIES_ON_DISK * ledger_bytes(players))
