"""`shardboard profile`: set, show and delete."""

from collections.abc import Mapping
from typing import Annotated

import typer
from msgspec.structs import replace

from coordinator.cli import tables
from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    BoardName,
    Json,
    OptionalYes,
    Player,
    UsageError,
    confirm_on_terminal,
    group,
    print_json,
    run,
    say,
)
from shardboard.operations import Operations
from shardboard.types import Profile

app = group("Set, show and delete players' profiles.")


@app.command("set")
def set_profile(
    board: BoardName,
    player: Player,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="The name to show.")] = None,
    avatar: Annotated[str | None, typer.Option(metavar="TEXT", help="Such as a picture's address.")] = None,
    country: Annotated[str | None, typer.Option(metavar="TEXT", help="Such as DE.")] = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Set some fields of a profile, and keep the others. Empty text clears a field."""
    options = {"name": name, "avatar": avatar, "country": country}
    given = {field: text or None for field, text in options.items() if text is not None}
    if not given:
        raise UsageError("Give --name, --avatar or --country.")

    async def update(client: Operations) -> dict[str, Profile]:
        # A whole profile needs no read, so a key that can only write can set one.
        known = {} if given.keys() == options.keys() else await client.get_profiles(board, [player])
        updated = {player: replace(known.get(player, Profile()), **given)}
        await client.set_profiles(board, updated)
        return updated

    _show([player], run(address, update), as_json)


@app.command()
def show(
    board: BoardName,
    players: Annotated[list[str], typer.Argument(metavar="PLAYER", help="Players' ids.")],
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show players' profiles."""
    _show(players, run(address, lambda client: client.get_profiles(board, players)), as_json)


@app.command()
def delete(
    board: BoardName,
    player: Player,
    yes: OptionalYes = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Delete a player's profile, if they have one. Their scores stay."""
    if not yes:
        confirm_on_terminal(f"Delete the profile of {player} on {board}?")
    run(address, lambda client: client.set_profiles(board, {player: Profile()}))
    if as_json:
        return print_json({"profiles": {}})
    say(f"{player} has no profile on {board} now.")


def _show(players: list[str], found: Mapping[str, Profile], as_json: bool) -> None:
    profiles = {player: profile for player, profile in found.items() if profile != Profile()}
    if as_json:
        return print_json({"profiles": profiles})
    rows = [
        {"Player": player} | tables.profile_cells(profiles[player])
        for player in players
        if player in profiles
    ]
    if rows:
        tables.print_table(rows, left=["Player", *tables.PROFILE_HEADINGS])
    for player in players:
        if player not in profiles:
            say(f"{player} has no profile.")
