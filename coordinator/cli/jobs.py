"""Commands for operators: the deployment's status, and the long jobs on a board."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
from msgspec.structs import asdict

from coordinator.cli import tables
from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    BoardName,
    CommandError,
    Json,
    UsageError,
    counted,
    print_json,
    progress,
    run,
    say,
)
from shardboard.operations import OnProgress
from shardboard.types import Board, Layout, Node


def status(address: Address = DEFAULT_ADDRESS, as_json: Json = False) -> None:
    """Show the coordinator, its ledger and the Redis nodes."""
    found = run(address, lambda client: client.status())
    if as_json:
        return print_json(found)
    tables.print_fields(
        {
            "Coordinator": address,
            "Version": found.version,
            "Ledger": found.ledger,
            "Boards": f"{found.boards:,}",
        }
    )
    say()
    if not found.nodes:
        return say("No Redis node answers.")
    tables.print_table([_node_row(node) for node in found.nodes], left=["Node", "Role", "State", "Version"])


def doctor(address: Address = DEFAULT_ADDRESS, as_json: Json = False) -> None:
    """Look for faults in the Redis nodes and the shards. Fails on an error, and not on a warning."""
    findings = run(address, lambda client: client.doctor(), timeout_s=60)
    if as_json:
        print_json({"findings": findings})
    else:
        for line in [f"{f.severity}: {f.check}: {f.message}" for f in findings] or ["No problem found."]:
            say(line)
    if errors := sum(finding.severity == "error" for finding in findings):
        raise CommandError(f"found {counted(errors, 'error')}")


def verify(board: BoardName, address: Address = DEFAULT_ADDRESS, as_json: Json = False) -> None:
    """Compare Redis with the ledger, player by player. Fails if they differ."""
    with job_progress(f"Verifying {board}") as on_progress:
        result = run(address, lambda client: client.verify(board, on_progress=on_progress))
    if as_json:
        print_json({"ok": result.ok} | asdict(result))
    elif result.ok:
        say(f"Redis matches the ledger: {counted(result.checked, 'player')} checked.")
    else:
        for example in result.examples:
            say(example)
    if not result.ok:
        raise CommandError(
            f"board {board!r} has {counted(result.differences, 'difference')} between Redis and the ledger;"
            " `shardboard rebuild` repairs it"
        )


def rebuild(
    board: BoardName,
    in_place: Annotated[
        bool, typer.Option("--in-place", help="Use no spare memory. Reads fail until it ends.")
    ] = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Build a board's shards again from the ledger."""
    with job_progress(f"Rebuilding {board}") as on_progress:
        built = run(address, lambda client: client.rebuild(board, in_place=in_place, on_progress=on_progress))
    _show_built("Rebuilt", built, as_json)


def reshard(
    board: BoardName,
    layout: Annotated[Layout | None, typer.Option(help="The new layout.")] = None,
    shards: Annotated[int | None, typer.Option(help="The new number of shards.")] = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Change a board's layout or shard count while it serves. Returns after the switch."""
    if layout is None and shards is None:
        raise UsageError("Give --layout, --shards or both.")
    with job_progress(f"Resharding {board}") as on_progress:
        built = run(
            address, lambda c: c.reshard(board, layout=layout, shards=shards, on_progress=on_progress)
        )
    _show_built("Resharded", built, as_json)


def rebalance(
    board: BoardName,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan and move nothing.")] = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Even out the bands of a range board."""
    with job_progress(f"Rebalancing {board}") as on_progress:
        result = run(address, lambda c: c.rebalance(board, dry_run=dry_run, on_progress=on_progress))
    if as_json:
        return print_json(result)
    rows = [
        {"Band": str(band), "Before": f"{before:,}", "Planned" if dry_run else "After": f"{after:,}"}
        for band, (before, after) in enumerate(zip(result.before, result.after, strict=True))
    ]
    if rows:
        tables.print_table(rows)
    say(f"{'Would move' if dry_run else 'Moved'} {counted(result.moved, 'player')}.")


@contextmanager
def job_progress(description: str) -> Iterator[OnProgress]:
    with progress(description) as report:
        yield lambda job: report(job.done, job.total)


def _show_built(verb: str, board: Board, as_json: bool) -> None:
    if as_json:
        return print_json(board)
    shards = counted(board.shards, f"{board.layout} shard")
    say(f"{verb} {board.name}: {counted(board.players, 'player')} on {shards}.")


def _node_row(node: Node) -> tables.Row:
    return {
        "Node": node.address,
        "Role": node.role,
        "State": "up" if node.reachable else "unreachable",
        "Version": node.version,
        "Memory": None if node.used_memory_bytes is None else f"{node.used_memory_bytes / 2**20:,.1f} MiB",
    }
