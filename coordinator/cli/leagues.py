"""`shardboard league`."""

from typing import Annotated

import typer

from coordinator.api.http.answers import json_object
from coordinator.cli import tables
from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    BoardName,
    CommandError,
    Json,
    Player,
    print_json,
    run,
    say,
)
from coordinator.cli.views import MetadataOption, ProfilesOption
from shardboard.view_types import League


def league(
    board: BoardName,
    player: Player,
    window: Annotated[
        str | None,
        typer.Option(
            "--window", metavar="WINDOW", help="Such as `weekly:2026-W41`. Default: the current one."
        ),
    ] = None,
    profiles: ProfilesOption = False,
    metadata: MetadataOption = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show a player's division and group, and who in it moves up or down."""
    found = run(
        address, lambda c: c.league(board, player, window=window, profiles=profiles, metadata=metadata)
    )
    if found is None:
        raise CommandError(
            f"player {player!r} is in no league of board {board!r}{f' in {window}' if window else ''}"
        )
    if as_json:
        return print_json(json_object(found))
    print_league(found, player)


def print_league(league: League, player: str) -> None:
    if league.group is None:
        return say(f"{player} is in {league.division}, and has no group in {league.window}.")
    moves = dict.fromkeys(league.promoted, "up") | dict.fromkeys(league.demoted, "down")
    tables.print_entries(league.entries, marked_player=player, moves=moves)
    decided = "The moves are final." if league.final else "The moves are as if the window closed now."
    tables.print_styled(f"Group {league.group:,} of {league.division} in {league.window}. {decided}", "dim")
