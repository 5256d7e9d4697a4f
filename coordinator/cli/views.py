"""The options that choose which of a board's standings to read, and how the choice is shown."""

import shlex
from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated, TypeAlias, TypeVar

import typer

from coordinator.cli import tables
from coordinator.cli.common import UsageError, print_json, run
from shardboard.columns import View
from shardboard.errors import PermissionDeniedError
from shardboard.operations import Operations

T = TypeVar("T")

WindowOption: TypeAlias = Annotated[
    str | None,
    typer.Option(
        "--window",
        metavar="WINDOW",
        help="`daily`, `weekly`, `monthly`, `rolling`, `season` or a schedule for the current one, or a name "
        "such as `daily:2026-10-10`, `weekly:2026-W41` or `monthly:2026-10`. Default: all-time.",
    ),
]
# It is a list so that a second --segment can be refused. The parser would silently keep the last.
SegmentOption: TypeAlias = Annotated[
    list[str] | None,
    typer.Option("--segment", metavar="KEY=VALUE", help="Only this segment, such as `region=eu`."),
]
ProfilesOption: TypeAlias = Annotated[
    bool, typer.Option("--profiles", help="Add each player's name, avatar and country.")
]
MetadataOption: TypeAlias = Annotated[
    bool, typer.Option("--metadata", help="Add the metadata of the event that set each score.")
]


def chosen_view(window: str | None, segments: list[str] | None) -> View:
    if segments and len(segments) > 1:
        raise UsageError("Give --segment once: a read is of one segment.")
    return View(window, segments[0] if segments else None)


async def pinned(client: Operations, board: str, view: View) -> View:
    """Gives the window its full name, so that the data read and the name printed agree at a rollover."""
    if view.window is None or ":" in view.window:
        return view
    try:
        return view._replace(window=(await client.top(board, 1, window=view.window)).window)
    except PermissionDeniedError:  # A key may be allowed to export or correct, but not to read.
        return view


def read_view(
    address: str, board: str, view: View, read: Callable[[Operations, View], Awaitable[T]]
) -> tuple[T, View]:
    """Returns the result of `read`, and the view that it read."""

    async def work(client: Operations) -> tuple[T, View]:
        named = await pinned(client, board, view)
        return await read(client, named), named

    return run(address, work)


def print_view_json(answer: Mapping[str, object], view: View) -> None:
    """Adds `window` and `segment`, where they were asked for."""
    print_json({**answer, **_names(view)})


def view_flags(view: View) -> str:
    return "".join(f" --{name} {shlex.quote(value)}" for name, value in _names(view).items())


def in_view(view: View) -> str:
    """Returns words for the end of a sentence, such as ` in daily:2026-10-10, region=eu`."""
    names = ", ".join(_names(view).values())
    return names and f" in {names}"


def print_view(view: View) -> None:
    if words := in_view(view):
        tables.print_styled(f"Read{words}.", "dim")


def _names(view: View) -> dict[str, str]:
    return {field: name for field, name in view._asdict().items() if name is not None}
