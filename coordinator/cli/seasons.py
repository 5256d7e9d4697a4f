"""`shardboard season` and `shardboard end-window`."""

from typing import Annotated

import typer

from coordinator.cli import tables
from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    BoardName,
    Json,
    Yes,
    confirm,
    counted,
    group,
    print_json,
    run,
    say,
)
from coordinator.cli.views import pinned
from coordinator.model.numbers import parse_time
from coordinator.model.rules import check_name
from shardboard.columns import View

app = group("End a season and start the next.")


@app.command()
def start(
    board: BoardName,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new season's name, such as 2026-spring.")],
    at: Annotated[str | None, typer.Option(metavar="RFC3339", help="A time to come. Default: now.")] = None,
    grace_s: Annotated[
        int, typer.Option(metavar="SECONDS", help="How long the season that ends still takes late events.")
    ] = 0,
    yes: Yes = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Archive the current season with its final standings, and open the next. Safe to run twice."""
    check_name(name, "season")
    starts_at = None if at is None else parse_time(at, "--at")
    current = run(address, lambda client: client.get_board(board)).season
    when = "" if starts_at is None else f" at {tables.time_text(starts_at)}"
    if current not in (None, name) and not yes:
        confirm(
            f"Ending season {current!r}", lambda: f"End season {current} of {board}, and start {name}{when}?"
        )
    started = run(
        address, lambda client: client.start_season(board, name, starts_at=starts_at, grace_s=grace_s)
    )
    if as_json:
        return print_json(started)
    if current == name:
        return say(f"{board} is in season {name} already.")
    if started.season != name:
        return say(f"Season {name} of {board} starts{when}.")
    say(f"Started season {name} of {board}.")
    if current:
        say(f"The final standings of {current}: shardboard top {board} --window season:{current}")


@app.command()
def cancel(
    board: BoardName,
    name: Annotated[str, typer.Argument(metavar="NAME", help="A season that was planned with `start --at`.")],
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Call off a season that has not started. The one before it goes on."""
    changed = run(address, lambda client: client.cancel_season(board, name))
    if as_json:
        return print_json(changed)
    say(f"Cancelled season {name} of {board}.")


def end_window(
    board: BoardName,
    window: Annotated[str, typer.Argument(metavar="WINDOW", help="Such as `raid`, `weekly` or a full name.")],
    grace_s: Annotated[
        int, typer.Option(metavar="SECONDS", help="How long from now it still takes late events.")
    ] = 0,
    yes: Yes = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """End a window now, before its time. The next one starts when it would have."""
    name = run(address, lambda client: pinned(client, board, View(window))).window or window
    if not yes:
        confirm(f"Ending window {name!r}", lambda: f"End {name} of {board} now?")
    ended = run(address, lambda client: client.end_window(board, name, grace_s=grace_s))
    if as_json:
        return print_json(ended)
    say(f"{ended.name} ended at {tables.time_text(ended.ends_at)}, with {counted(ended.players, 'player')}.")
