"""Commands that describe a board as a whole: its windows, its segments and the spread of its scores."""

import sys
from datetime import datetime
from typing import Annotated

import typer
from msgspec.structs import asdict

from coordinator.cli import tables
from coordinator.cli.common import DEFAULT_ADDRESS, Address, BoardName, Json, counted, print_json, run, say
from coordinator.cli.views import (
    SegmentOption,
    WindowOption,
    chosen_view,
    in_view,
    print_view_json,
    read_view,
)
from coordinator.model.zones import zone
from shardboard.columns import View
from shardboard.limits import MAX_PAGE
from shardboard.operations import Operations
from shardboard.types import Board
from shardboard.view_types import Segment, Window

_BAR_CELLS = 40


def windows(board: BoardName, address: Address = DEFAULT_ADDRESS, as_json: Json = False) -> None:
    """List a board's windows and seasons, newest first."""

    async def read(client: Operations) -> tuple[Board, list[Window]]:
        return await client.get_board(board), await client.list_windows(board)

    settings, found = run(address, read)
    if as_json:
        return print_json({"windows": found})
    if not found:
        return say(f"{board} has no windows, only all-time.")

    def local(time: datetime | None) -> str | None:
        return None if time is None else f"{time.astimezone(zone(settings.timezone)):%Y-%m-%d %H:%M}"

    rows = [
        {
            "Window": window.name,
            "State": window.state,
            "Players": f"{window.players:,}",
            "Starts": local(window.starts_at),
            "Ends": local(window.ends_at),
        }
        for window in found
    ]
    tables.print_table(rows, left=["Window", "State", "Starts", "Ends"])
    tables.print_styled(f"Times are in {settings.timezone}.", "dim")


def segments(
    board: BoardName, window: WindowOption = None, address: Address = DEFAULT_ADDRESS, as_json: Json = False
) -> None:
    """List the segments that have players."""

    async def read(client: Operations, view: View) -> list[Segment]:
        found: list[Segment] = []
        while True:
            after = found[-1].name if found else ""
            page = await client.list_segments(board, window=view.window, after=after, limit=MAX_PAGE)
            found += page
            if len(page) < MAX_PAGE:
                return found

    found, view = read_view(address, board, View(window), read)
    if as_json:
        return print_view_json({"segments": found}, view)
    if found:
        tables.print_table(
            [{"Segment": s.name, "Players": f"{s.players:,}"} for s in found], left=["Segment"]
        )
    tables.print_styled(f"{counted(len(found), 'segment')}{in_view(view)}.", "dim")


def distribution(
    board: BoardName,
    buckets: Annotated[int, typer.Option(help="The most ranges to show, from 3 to 200.")] = 20,
    window: WindowOption = None,
    segment: SegmentOption = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show how many players have scores in each range."""
    found, view = read_view(
        address,
        board,
        chosen_view(window, segment),
        lambda c, v: c.distribution(board, buckets, **v._asdict()),
    )
    if as_json:
        return print_view_json(asdict(found), view)
    if most := max((bucket.players for bucket in found.buckets), default=0):
        block = "\N{FULL BLOCK}" if sys.stdout.encoding.lower().startswith("utf") else "#"
        rows = [
            {
                "From": tables.optional_score_text(bucket.low),
                "Below": tables.optional_score_text(bucket.high),
                "Players": f"{'' if found.exact else '~'}{bucket.players:,}",
                "": block * -(-_BAR_CELLS * bucket.players // most),
            }
            for bucket in found.buckets
        ]
        tables.print_table(rows, left=[""])
    estimated = "" if found.exact else " The counts are estimates, from the histogram."
    tables.print_styled(f"{counted(found.total, 'player')}{in_view(view)}.{estimated}", "dim")
