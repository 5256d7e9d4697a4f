"""`shardboard board`: create, list, show, bounds and delete."""

from typing import Annotated, cast, get_args

import typer

from coordinator.cli import bounds, tables
from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    BoardName,
    Json,
    UsageError,
    Yes,
    confirm,
    counted,
    group,
    print_json,
    run,
    say,
)
from coordinator.files.options import has_windows
from coordinator.model.numbers import parse_time
from shardboard.types import Board, Bounds, Keep, Layout, Order, Period, ShardStatus, Ties

app = group("Create, list, show and delete boards, and set their bounds.")


def _window_option(metavar: str, text: str, *flags: str) -> object:
    return typer.Option(*flags, metavar=metavar, help=text, rich_help_panel="Windows")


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
    decimals: Annotated[int, typer.Option(help="Digits after the point, from 0 to 15.")] = 0,
    max_score: Annotated[
        str | None,
        typer.Option(
            metavar="NUMBER",
            help="The largest score that can ever fit. A lower one leaves more room to break ties.",
        ),
    ] = None,
    epoch: Annotated[
        str | None, typer.Option(metavar="RFC3339", help="The earliest event time, with `--ties earliest`.")
    ] = None,
    exact_top: Annotated[int, typer.Option(help="How many ranks `auto` always answers exactly.")] = 100_000,
    windows: Annotated[
        list[str] | None,
        _window_option(
            "daily,weekly,monthly", "Any of these, with commas or repeated.", "--windows", "--window"
        ),
    ] = None,
    timezone: Annotated[
        str, _window_option("ZONE", "Where days start at midnight, such as Europe/Berlin.")
    ] = "UTC",
    grace_s: Annotated[
        int, _window_option("SECONDS", "How long after its end a window still takes live events.")
    ] = 300,
    rolling_days: Annotated[
        int | None, _window_option("DAYS", "Keep a `rolling` window of so many days, today included.")
    ] = None,
    season: Annotated[str | None, _window_option("NAME", "The name of the first season.")] = None,
    bound_min_score: bounds.MinScore = None,
    bound_max_score: bounds.MaxScore = None,
    bound_min_delta: bounds.MinDelta = None,
    bound_max_delta: bounds.MaxDelta = None,
    events_per_minute: bounds.EventsPerMinute = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Create a board. Only its layout, shards, season and bounds can change later."""
    periods = _periods(windows or [])
    limits = bounds.given_bounds(
        bound_min_score, bound_max_score, bound_min_delta, bound_max_delta, events_per_minute
    )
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
            windows=periods,
            timezone=timezone,
            grace_s=grace_s,
            rolling_days=rolling_days,
            season=season,
            bounds=Bounds(**limits),
        ),
    )
    if as_json:
        return print_json(created)
    _print_settings(created)


def _periods(options: list[str]) -> list[Period]:
    names = [name.strip() for option in options for name in option.split(",")]
    for name in names:
        if name not in get_args(Period):
            own_flag = {"rolling": " Use --rolling-days for that.", "season": " Use --season for that."}
            raise UsageError(
                f"--windows takes daily, weekly and monthly, not {name!r}.{own_flag.get(name, '')}"
            )
    return cast(list[Period], names)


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
            "Windows": _window_kinds(board),
        }
        for board in boards
    ]
    tables.print_table(rows, left=["Board", "Layout", "Order", "Keep", "Ties", "Windows"])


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


app.command()(bounds.bounds)


@app.command()
def delete(
    board: BoardName,
    yes: Yes = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Delete a board and all its scores, for good."""

    def question() -> str:
        players = run(address, lambda client: client.get_board(board)).players
        return f"Delete {board} and its {counted(players, 'player')}?"

    if not yes:
        confirm(f"Deleting board {board!r}", question)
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
            "Windows": _window_kinds(board),
            "Time zone": board.timezone if has_windows(board) else None,
            "Grace": f"{board.grace_s:,} s" if board.windows else None,
            "Rolling days": tables.count_text(board.rolling_days),
            "Season": board.season,
        }
        | bounds.bound_fields(board.bounds)
    )


def _window_kinds(board: Board) -> str | None:
    kinds = [*board.windows, board.rolling_days and "rolling", board.season and "season"]
    return ", ".join(str(kind) for kind in kinds if kind) or None


def _shard_row(unit: str, shard: ShardStatus) -> tables.Row:
    return {
        unit: str(shard.index),
        "From score": tables.optional_score_text(shard.first_score),
        "Players": f"{shard.players:,}",
        "Leaders": tables.count_text(shard.leaders),
        "Node": shard.node,
        "State": shard.state,
        "Lag": f"{shard.lag:,}",
    }
