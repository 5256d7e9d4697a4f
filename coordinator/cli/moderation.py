"""Commands for moderators. All of them need an admin key."""

import shlex
from typing import Annotated, TypeAlias

import typer

from coordinator.cli import tables
from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    BoardName,
    Json,
    OptionalYes,
    Player,
    Yes,
    confirm,
    confirm_on_terminal,
    counted,
    print_json,
    run,
    say,
)
from coordinator.cli.views import WindowOption, in_view, print_view_json, read_view
from coordinator.model.numbers import parse_time
from shardboard.columns import View
from shardboard.operations import Operations
from shardboard.player_types import Action, RetainedEvent

Reason: TypeAlias = Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept with the action.")]
Before: TypeAlias = Annotated[int | None, typer.Option(metavar="NUMBER", help="Only those before this one.")]
# Erasing searches all of a board's retained events.
_ERASE_TIMEOUT_S = 600


def ban(
    board: BoardName,
    player: Player,
    reason: Reason = "",
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Hide a player from every window and segment. Their events go on counting, unseen."""

    async def work(client: Operations) -> tuple[bool, bool]:
        changed = await client.ban(board, player, reason=reason)
        return changed, as_json or (await client.history(board, player, 1)).score is not None

    changed, has_score = run(address, work)
    if as_json:
        return print_json({"changed": changed})
    say(f"Banned {player} from {board}." if changed else f"{player} was banned from {board} already.")
    if not has_score:
        say("They have no score there, so check the id. The ban holds if they ever get one.")


def unban(
    board: BoardName,
    player: Player,
    reason: Reason = "",
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show a banned player again, with the events that came meanwhile."""
    changed = run(address, lambda client: client.unban(board, player, reason=reason))
    if as_json:
        return print_json({"changed": changed})
    say(f"Unbanned {player} on {board}." if changed else f"{player} was not banned from {board}.")


def correct(
    board: BoardName,
    player: Player,
    score: Annotated[str, typer.Option(metavar="NUMBER", help="The score that the player should have.")],
    window: WindowOption = None,
    subscore: Annotated[int | None, typer.Option(help="A new tie-breaker, on a `subscore` board.")] = None,
    time: Annotated[
        str | None, typer.Option(metavar="RFC3339", help="A new tie-breaker, on an `earliest` board.")
    ] = None,
    reason: Reason = "",
    yes: OptionalYes = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Set a score in one window, whatever the board's `keep` and bounds say.

    On a `best` board, correcting all-time also takes back the player's better scores in every window.
    """
    reached = None if time is None else parse_time(time, "--time")
    if not yes:
        confirm_on_terminal(f"Replace the {window or 'all-time'} score of {player} on {board} with {score}?")
    changed, view = read_view(
        address,
        board,
        View(window),
        lambda client, view: client.correct(
            board, player, score, window=view.window, subscore=subscore, time=reached, reason=reason
        ),
    )
    if as_json:
        return print_view_json({"changed": changed}, view)
    where = in_view(view) or " all-time"
    say(f"{player} now has {score}{where}." if changed else f"{player} had {score}{where} already.")


def erase(
    board: BoardName,
    player: Player,
    reason: Reason = "",
    yes: Yes = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Delete a player's scores in every window, with their profile, events and ban, for good."""
    if not yes:
        confirm(f"Erasing player {player!r}", lambda: f"Erase all that {board} knows of {player}?")
    changed = run(address, lambda c: c.erase(board, player, reason=reason), timeout_s=_ERASE_TIMEOUT_S)
    if as_json:
        return print_json({"changed": changed})
    say(f"Erased {player} from {board}." if changed else f"{board} knew nothing of {player}.")


def history(
    board: BoardName,
    player: Player,
    limit: Annotated[int, typer.Option(help="How many events.")] = 100,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show a player's score, ban, segments and retained events, newest first."""
    found = run(address, lambda client: client.history(board, player, limit))
    if as_json:
        return print_json(found)
    tables.print_fields(
        {
            "Player": found.player_id,
            "Score": tables.optional_score_text(found.score) or "none",
            "Banned": "yes" if found.banned else "no",
            "Held": "yes, until they are cleared or banned" if found.held else None,
            "Segments": shlex.join(map("=".join, sorted(found.segments.items()))) or None,
        }
    )
    say()
    if not found.events:
        return say("No events are retained. The ledger keeps those that have ids, for a limited time.")
    tables.print_table(list(map(_event_row, found.events)), left=["Accepted", "Event", "Time", "Missed"])
    if len(found.events) == limit:
        tables.print_styled(f"The latest {counted(limit, 'event')}. A higher --limit may show more.", "dim")


def actions(
    board: BoardName,
    player: Annotated[str | None, typer.Option(metavar="ID", help="Only those about this player.")] = None,
    before: Before = None,
    limit: Annotated[int, typer.Option(help="How many actions.")] = 100,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show what admins have done to a board, newest first."""
    found = run(address, lambda c: c.list_actions(board, player_id=player, before=before, limit=limit))
    print_actions(found, limit, as_json)


def print_actions(found: list[Action], limit: int, as_json: bool) -> None:
    if as_json:
        return print_json({"actions": found})
    if not found:
        return say("No actions.")
    rows = list(map(_action_row, found))
    tables.print_table(rows, left=[heading for heading in rows[0] if heading != "Number"])
    if len(found) == limit:
        tables.print_styled(f"Next page: --before {found[-1].number}", "dim")


def _event_row(event: RetainedEvent) -> tables.Row:
    return {
        "Accepted": tables.time_text(event.accepted_at),
        "Event": event.event_id,
        "Delta": tables.optional_score_text(event.delta),
        "Value": tables.optional_score_text(event.value),
        "Subscore": tables.optional_score_text(event.subscore),
        "Version": None if event.version is None else f"{event.version}{' (stale)' * event.stale}",
        "Time": tables.time_text(event.time),
        "Missed": ", ".join(event.missed) or None,
    }


def _action_row(action: Action) -> tables.Row:
    return {
        "Number": str(action.number),
        "Time": tables.time_text(action.time),
        "Action": action.action,
        "By": action.actor,
        "Player": action.player_id,
        "Detail": action.detail or None,
        "Reason": action.reason or None,
    }
