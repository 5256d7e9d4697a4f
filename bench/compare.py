"""`shardboard-bench compare`: Shardboard against the plain ways to do the same work."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

import typer
from redis.utils import HIREDIS_AVAILABLE

from bench import compare_bulk, compare_calls
from bench.arena import Arena, CompareOptions
from bench.journal import Journal
from bench.measure import run_benchmark
from bench.options import Directory, DistributionName, JsonFile, Players, Seconds, Workers, checked_players
from bench.room import check_machine, ledger_bytes, redis_bytes
from bench.stack import Stack
from coordinator.cli.common import CommandError, UsageError

# In the order they run: loads leave boards for the reads, writes change scores, and `range` reshards.
ROWS: dict[str, Callable[[Arena], Awaitable[None]]] = {
    "import": compare_bulk.ordered_import,
    "memory": compare_bulk.memory,
    "rebuild": compare_bulk.rebuild,
    "import-shuffled": compare_bulk.shuffled_import,
    "rank": compare_calls.rank_against_textbook,
    "rank-unsharded": compare_calls.rank_against_unsharded,
    "estimates": compare_calls.estimates,
    "depth": compare_calls.depth,
    "writes": compare_calls.writes,
    "latency": compare_calls.latency,
    "range": compare_calls.range_against_hash,
}

_QUICK_LOAD_PLAYERS = 1_000_000
# Two boards and one more while resharding, the bare sets, and the unsharded set.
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
) -> None:
    """Measure Shardboard against its baselines, on a local cluster, with every row's answers checked."""
    size = checked_players(players)
    names = list(ROWS) if only is None else [name.strip() for name in only.split(",")]
    if unknown := [name for name in names if name not in ROWS]:
        raise UsageError(f"there is no row {unknown[0]!r}: choose from {', '.join(ROWS)}")
    if not HIREDIS_AVAILABLE:
        raise CommandError("redis-py cannot use hiredis, which would slow the baselines unfairly")
    options = CompareOptions(
        players=size,
        distribution=distribution,
        only=[name for name in ROWS if name in names],
        seconds=seconds,
        rounds=rounds,
        bulk_rounds=bulk_rounds or (rounds if size <= _QUICK_LOAD_PLAYERS else 1),
        workers=workers,
    )
    run_benchmark(compare(options, Journal(json_file, "compare", options), directory))


async def compare(options: CompareOptions, journal: Journal, directory: Path | None) -> None:
    async with Stack(directory, workers=options.workers) as stack:
        journal.describe(stack.machine())
        memory_bytes = _COPIES_IN_REDIS * redis_bytes(stack, "hash", options.players)
        check_machine(stack, memory_bytes, _COPIES_ON_DISK * ledger_bytes(options.players))
        with Arena(stack, options, journal) as arena:
            for name in options.only:
                await ROWS[name](arena)
    journal.finish()
