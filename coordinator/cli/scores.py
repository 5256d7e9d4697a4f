"""Commands that write scores."""

from collections.abc import Mapping
from typing import Annotated, TypeAlias

import typer

from coordinator.api.http.answers import result_answer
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
    one_of,
    pairs,
    print_json,
    run,
    say,
)
from coordinator.model.numbers import parse_time
from shardboard.errors import ShardboardError
from shardboard.metadata import compact_metadata, read_metadata
from shardboard.types import Event, SubmitResult

StandingOption: TypeAlias = Annotated[
    bool, typer.Option("--standing", help="Also show the previous score and the new standing.")
]


def submit(
    board: BoardName,
    player: Player,
    delta: Annotated[str | None, typer.Option(metavar="NUMBER", help="Add this to the score.")] = None,
    value: Annotated[
        str | None, typer.Option(metavar="NUMBER", help="Set the score; on a `best` board, only if better.")
    ] = None,
    event_id: Annotated[
        str | None, typer.Option(metavar="ID", help="Makes the command safe to repeat: an id counts once.")
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="RFC3339", help="When it happened, as in 2026-10-10T18:30:00Z.")
    ] = None,
    subscore: Annotated[int | None, typer.Option(help="The tie-breaker, on a `subscore` board.")] = None,
    segment: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="Put the player in a segment, such as `region=eu`; `region=` takes them out. Repeatable.",
        ),
    ] = None,
    version: Annotated[
        int | None, typer.Option(help="Orders the player's values: one that is not above the last is stale.")
    ] = None,
    metadata: Annotated[
        str | None,
        typer.Option(metavar="JSON", help="An object of up to 1 KiB, kept with the score that it sets."),
    ] = None,
    standing: StandingOption = False,
    backfill: Annotated[
        bool, typer.Option("--backfill", help="Count it in closed windows too. Needs an admin key.")
    ] = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Record one event for a player. With `--segment` alone, it only moves them."""
    if not segment or delta is not None or value is not None:
        one_of({"--delta": delta, "--value": value})
    elif time is not None or subscore is not None or backfill:
        raise UsageError("--time, --subscore and --backfill need --delta or --value: a move takes none.")
    event = Event(
        player_id=player,
        delta=delta,
        value=value,
        event_id=event_id,
        time=None if time is None else parse_time(time, "--time"),
        subscore=subscore,
        segments=pairs("--segment", segment or [], "region=eu"),
        version=version,
        metadata=None if metadata is None else read_metadata(compact_metadata(metadata)),
    )
    (result,) = run(
        address, lambda client: client.submit_many(board, [event], backfill=backfill, standing=standing)
    )
    if isinstance(result, ShardboardError):
        raise result
    if as_json:
        return print_json(result_answer(result))
    if delta is None and value is None:
        say(_move(player, event.segments or {}))
    say(outcome_text(result, backfill))


def remove(
    board: BoardName,
    player: Player,
    yes: OptionalYes = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Take a player off a board and its open windows. Their next event brings them back."""
    if not yes:
        confirm_on_terminal(f"Delete the scores of {player} on {board} and its open windows?")
    removed = run(address, lambda client: client.remove(board, player))
    if as_json:
        return print_json({"removed": removed})
    say(f"Removed {player} from {board}." if removed else f"{player} was not on {board}.")


def _move(player: str, segments: Mapping[str, str]) -> str:
    places = (f"in {key}={value}" if value else f"in no {key}" for key, value in segments.items())
    return f"{player} is now {' and '.join(places)}."


def outcome_text(result: SubmitResult, backfill: bool) -> str:
    state = "is not on the board" if result.score is None else f"has {tables.score_text(result.score)}"
    sentences = [f"{result.player_id} {state}."]
    if result.previous_score is not None and result.previous_score != result.score:
        sentences.append(f"They had {tables.score_text(result.previous_score)}.")
    if place := result.standing:
        rank = f"{'' if place.exact else 'about '}rank {place.rank:,}"
        sentences.append(f"They are {rank} of {place.total:,} ({place.label}).")
    if result.duplicate:
        sentences.append("This event had been counted already.")
        if backfill and not result.missed:
            sentences.append("It now counts in any window that it had missed.")
    if result.stale:
        sentences.append("This value is stale: its version is not above the player's last.")
    if result.missed:
        sentences.append(f"It came too late for {', '.join(result.missed)}.")
    if result.banned:
        sentences.append("The player is banned, so it shows nowhere until they are unbanned.")
    elif result.held:
        sentences.append("The player is held for review, so it shows nowhere until they are cleared.")
    elif not result.visible:
        sentences.append("It is saved, and will show once Redis has caught up.")
    return " ".join(sentences)
