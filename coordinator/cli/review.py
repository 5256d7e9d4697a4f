"""Commands that list flagged events, and clear a player. Both need an admin key."""

from typing import Annotated

import typer

from coordinator.cli import tables
from coordinator.cli.common import DEFAULT_ADDRESS, Address, BoardName, Json, Player, print_json, run, say
from coordinator.cli.moderation import Reason
from shardboard.player_types import Flag


def flags(
    board: BoardName,
    player: Annotated[str | None, typer.Option(metavar="ID", help="Only those of this player.")] = None,
    limit: Annotated[int, typer.Option(help="How many flags.")] = 100,
    cursor: Annotated[str | None, typer.Option(help="Go on from an earlier page.")] = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show the flagged events that await review, oldest first."""
    page = run(address, lambda client: client.list_flags(board, player_id=player, limit=limit, cursor=cursor))
    if as_json:
        return print_json(page)
    if not page.flags:
        return say("No flags.")
    rows = list(map(_row, page.flags))
    tables.print_table(rows, left=list(rows[0]))
    if page.next_cursor:
        tables.print_styled(f"Next page: --cursor {page.next_cursor}", "dim")


def clear_flags(
    board: BoardName,
    player: Player,
    reason: Reason = "",
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Accept a player's flagged events, and show the player again if they were held."""
    changed = run(address, lambda client: client.clear_flags(board, player, reason=reason))
    if as_json:
        return print_json({"changed": changed})
    say(f"Cleared {player} on {board}." if changed else f"{player} had no flags on {board}.")


def _row(flag: Flag) -> tables.Row:
    return {
        "Raised": tables.time_text(flag.raised_at),
        "Player": flag.player_id,
        "Held": "yes" if flag.held else None,
        "Event": flag.event_id,
        "Reason": flag.reason,
        "Metadata": tables.json_text(flag.metadata),
    }
