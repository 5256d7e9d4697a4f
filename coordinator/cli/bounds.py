"""`shardboard board bounds`, and the options that it shares with `board create`.

The flags say `bound`, because `--max-score` alone is the board's bit budget.
"""

from typing import Annotated, Any, TypeAlias

import typer
from msgspec.structs import asdict, replace

from coordinator.cli import tables
from coordinator.cli.common import DEFAULT_ADDRESS, Address, BoardName, Json, UsageError, print_json, run, say
from shardboard.operations import Operations
from shardboard.types import Bounds


def _bound(flag: str, text: str) -> object:
    return typer.Option(flag, metavar="NUMBER", help=text, rich_help_panel="Bounds")


MinScore: TypeAlias = Annotated[str | None, _bound("--bound-min-score", "Refuse a score below this.")]
MaxScore: TypeAlias = Annotated[str | None, _bound("--bound-max-score", "Refuse a score above this.")]
MinDelta: TypeAlias = Annotated[str | None, _bound("--bound-min-delta", "Refuse a delta below this.")]
MaxDelta: TypeAlias = Annotated[str | None, _bound("--bound-max-delta", "Refuse a delta above this.")]
EventsPerMinute: TypeAlias = Annotated[
    str | None, _bound("--events-per-minute", "Refuse a player's events beyond so many in a minute.")
]


def bounds(
    board: BoardName,
    min_score: MinScore = None,
    max_score: MaxScore = None,
    min_delta: MinDelta = None,
    max_delta: MaxDelta = None,
    events_per_minute: EventsPerMinute = None,
    clear: Annotated[bool, typer.Option("--clear", help="Lift every bound that is not given.")] = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show what a board takes as plausible, or change it. `none` in place of a number lifts a bound."""
    given = given_bounds(min_score, max_score, min_delta, max_delta, events_per_minute)

    async def update(client: Operations) -> Bounds:
        kept = Bounds() if clear else (await client.get_board(board)).bounds
        return (await client.set_bounds(board, replace(kept, **given))).bounds if given or clear else kept

    current = run(address, update)
    if as_json:
        return print_json(current)
    if current == Bounds():
        return say(f"{board} has no bounds.")
    tables.print_fields(bound_fields(current))


def given_bounds(*options: str | None) -> dict[str, Any]:
    """Takes the options in the order of the fields of `Bounds`."""
    named = zip(Bounds.__struct_fields__, options, strict=True)
    given: dict[str, Any] = {
        name: None if text == "none" else text for name, text in named if text is not None
    }
    if (count := given.get("events_per_minute")) is not None:
        try:
            given["events_per_minute"] = int(count)
        except ValueError:
            raise UsageError(f"--events-per-minute takes a whole number or none, not {count!r}.") from None
    return given


def bound_fields(bounds: Bounds) -> dict[str, str | None]:
    return {
        (name if name == "events_per_minute" else f"bound_{name}").replace("_", " ").capitalize(): (
            tables.optional_score_text(bound)
        )
        for name, bound in asdict(bounds).items()
    }
