"""`shardboard board`: create, list, show and delete."""

import sys
from typing import Annotated

import typer

from coordinator.cli import tables
from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    BoardName,
    CommandError,
    Json,
    UsageError,
    counted,
    literal,
    print_json,
    run,
    say,
)
from coordinator.numbers import parse_time
from shardboard.types import Board, Keep, Layout, Order, ShardStatus, Ties

app = typer.Typer()


@app.callback(invoke_without_command=True)
def overview(context: typer.Context) -> None:
    """Create, list, show and delete boards."""
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


@app.command()
def create(
    board: BoardName,
    layout: Annotated[Layout, typer.Option(help="How players are spread over shards.")] = "hash",
    shards: Annotated[int, typer.Option(help="How many shards, from 1 to 1024.")] = 16,
    order: Annotated[Order, typer.Option(help="With `asc`, a lower score is better.")] = "desc",
    keep: Annotated[Keep, typer.Option(help="Whether a value replaces a score or only improves it.")] = (
        "latest"
    ),
    ties: Annotated[Ties, typer.Option(help="What decides between equal scores.")] = "shared",
    subscore_order: Annotated[
        Order | None, typer.Option(help="Which subscore is better, with `--ties subscore`.")
    ] = None,
    decimals: Annotated[int, typer.Option(help="Digits after the point, from 0 to 6.")] = 0,
    max_score: Annotated[
        str | None,
        typer.Option(metavar="NUMBER", help="The largest score. A lower one leaves more room to break ties."),
    ] = None,
    epoch: Annotated[
        str | None, typer.Option(metavar="RFC3339", help="The earliest event time, with `--ties earliest`.")
    ] = None,
    exact_top: Annotated[int, typer.Option(help="How many ranks `auto` always answers exactly.")] = 100_000,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Create a board. Only its layout and shards can change later."""
    origin = None if epoch is None else parse_time(epoch, "--epoch")
    created = run(
        address,
        lambda client: client.create_board(
            board,
            layout=layout,
            shards=shards,
            order=order,
            keep=keep,
            ties=ties,
            subscore_order=subscore_order,
            decimals=decimals,
            max_score=max_score,
            epoch=origin,
            exact_top=exact_top,
        ),
    )
    if as_json:
        return print_json(created)
    _print_settings(created)


@app.command("list")
def list_boards(address: Address = DEFAULT_ADDRESS, as_json: Json = False) -> None:
    """List the boards."""
    boards = run(address, lambda client: client.list_boards())
    if as_json:
        return print_json({"boards": boards})
    if not boards:
        return say("No boards yet. Make one with: shardboard board create NAME")
    rows = [
        {
            "Board": board.name,
            "Players": f"{board.players:,}",
            "Layout": board.layout,
            "Shards": str(board.shards),
            "Order": board.order,
            "Keep": board.keep,
            "Ties": board.ties,
        }
        for board in boards
    ]
    tables.print_table(rows, left=["Board", "Layout", "Order", "Keep", "Ties"])


@app.command()
def show(board: BoardName, address: Address = DEFAULT_ADDRESS, as_json: Json = False) -> None:
    """Show a board's settings, its shards, and any job in progress."""
    status = run(address, lambda client: client.board_status(board))
    if as_json:
        return print_json(status)
    _print_settings(status.board)
    say()
    unit = "Band" if status.board.layout == "range" else "Shard"
    tables.print_table([_shard_row(unit, shard) for shard in status.shards], left=["Node", "State"])
    for job in status.jobs:
        say(f"In progress: {job.job}, {job.done:,} of {counted(job.total, 'player')}")


@app.command()
def delete(
    board: BoardName,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask. Needed away from a terminal.")] = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Delete a board and all its scores, for good."""
    if not yes:
        if not sys.stdin.isatty():
            raise UsageError(f"Deleting board {board!r} cannot be undone, so it needs --yes.")
        players = run(address, lambda client: client.get_board(board)).players
        if not typer.confirm(f"Delete {literal(board)} and its {counted(players, 'player')}?", err=True):
            raise CommandError(f"board {board!r} was not deleted")
    deleted = run(address, lambda client: client.delete_board(board))
    if as_json:
        return print_json(deleted)
    say(f"Deleted {deleted.name} and its {counted(deleted.players, 'player')}.")


def _print_settings(board: Board) -> None:
    tables.print_fields(
        {
            "Board": board.name,
            "Players": f"{board.players:,}",
            "Layout": board.layout,
            "Shards": str(board.shards),
            "Order": board.order,
            "Keep": board.keep,
            "Ties": board.ties,
            "Subscore order": board.subscore_order,
            "Max subscore": None if board.max_subscore is None else str(board.max_subscore),
            "Epoch": tables.time_text(board.epoch),
            "Max time": tables.time_text(board.max_time),
            "Decimals": str(board.decimals),
            "Max score": tables.score_text(board.max_score),
            "Exact top": f"{board.exact_top:,}",
        }
    )


def _shard_row(unit: str, shard: ShardStatus) -> tables.Row:
    return {
        unit: str(shard.index),
        "From score": None if shard.first_score is None else tables.score_text(shard.first_score),
        "Players": f"{shard.players:,}",
        "Leaders": tables.count_text(shard.leaders),
        "Node": shard.node,
        "State": shard.state,
        "Lag": f"{shard.lag:,}",
    }
