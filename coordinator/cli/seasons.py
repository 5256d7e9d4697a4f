"""`shardboard season`."""

from typing import Annotated

import typer

from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    BoardName,
    Json,
    Yes,
    confirm,
    group,
    print_json,
    run,
    say,
)
from coordinator.model.rules import check_name

app = group("End a season and start the next.")


@app.command()
def start(
    board: BoardName,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new season's name, such as 2026-spring.")],
    yes: Yes = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Archive the current season with its final standings, and open the next. Safe to run twice."""
    check_name(name, "season")
    current = run(address, lambda client: client.get_board(board)).season
    if current not in (None, name) and not yes:
        confirm(f"Ending season {current!r}", lambda: f"End season {current} of {board}, and start {name}?")
    started = run(address, lambda client: client.start_season(board, name))
    if as_json:
        return print_json(started)
    if current == name:
        return say(f"{board} is in season {name} already.")
    say(f"Started season {name} of {board}.")
    if current:
        say(f"The final standings of {current}: shardboard top {board} --window season:{current}")
