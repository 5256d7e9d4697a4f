"""Commands that read standings."""

import re
import shlex
import sys
from pathlib import Path
from typing import Annotated, TypeAlias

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
    UsageError,
    counted,
    one_of,
    print_json,
    run,
)
from coordinator.cli.views import (
    MetadataOption,
    ProfilesOption,
    SegmentOption,
    WindowOption,
    chosen_view,
    in_view,
    print_view,
    print_view_json,
    read_view,
    view_flags,
)
from shardboard.columns import View
from shardboard.types import Mode, Page, ScoreStanding, Standing

Players: TypeAlias = Annotated[list[str] | None, typer.Argument(metavar="PLAYER", help="Players' ids.")]
RankMode: TypeAlias = Annotated[
    Mode, typer.Option(help="`auto` is exact within the board's exact top, and an estimate below it.")
]
_SHOWN_ABSENT = 20


def top(
    board: BoardName,
    limit: Annotated[int, typer.Option(help="How many rows.")] = 10,
    cursor: Annotated[str | None, typer.Option(help="Go on from an earlier page.")] = None,
    from_rank: Annotated[int | None, typer.Option(help="Start at this row of the standings.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Skip the cache, up to a second old.")] = False,
    window: WindowOption = None,
    segment: SegmentOption = None,
    profiles: ProfilesOption = False,
    metadata: MetadataOption = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show a page of the standings."""
    view = chosen_view(window, segment)
    page = run(
        address,
        lambda client: client.top(
            board,
            limit,
            cursor=cursor,
            from_rank=from_rank,
            fresh=fresh,
            profiles=profiles,
            metadata=metadata,
            **view._asdict(),
        ),
    )
    if as_json:
        return print_page_json(page)
    if page.entries:
        tables.print_entries(page.entries)
    view = view._replace(window=page.window)
    footer = page_footer(page, view)
    if page.next_cursor:
        footer += f" Next page:{view_flags(view)} --cursor {shlex.quote(page.next_cursor)}"
    tables.print_styled(footer, "dim")


def print_page_json(page: Page) -> None:
    print_json(json_object(page))


def page_footer(page: Page, view: View) -> str:
    cut_short = "" if page.exact else " The page is cut short while the board refills."
    return f"{len(page.entries):,} of {counted(page.total, 'player')}{in_view(view)}.{cut_short}"


def rank(
    board: BoardName,
    players: Players = None,
    score: Annotated[
        str | None, typer.Option(metavar="NUMBER", help="Show the rank that this score would have.")
    ] = None,
    mode: RankMode = "auto",
    as_list: Annotated[
        bool, typer.Option("--list", help="Answer with a list even for one player, who may be absent.")
    ] = False,
    window: WindowOption = None,
    segment: SegmentOption = None,
    profiles: ProfilesOption = False,
    metadata: MetadataOption = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show where players stand, or where a score would."""
    one_of({"PLAYER": players or None, "--score": score})
    view, ids = chosen_view(window, segment), players or []
    if score is not None:
        placed, view = read_view(
            address, board, view, lambda c, v: c.rank_for_score(board, score, mode=mode, **v._asdict())
        )
        return _show_score(placed, view, as_json)
    standings, view = read_view(
        address,
        board,
        view,
        lambda c, v: c.ranks(board, ids, mode=mode, profiles=profiles, metadata=metadata, **v._asdict()),
    )
    alone = len(ids) == 1 and not as_list
    if alone:
        first = _present(standings[0], board, ids[0], view)
    if as_json:
        objects = [standing and json_object(standing) for standing in standings]
        return print_view_json(json_object(first) if alone else {"standings": objects}, view)
    tables.print_standings(ids, standings)
    print_view(view)


def around(
    board: BoardName,
    player: Player,
    each_side: Annotated[int, typer.Option(help="How many neighbours above, and how many below.")] = 3,
    window: WindowOption = None,
    segment: SegmentOption = None,
    profiles: ProfilesOption = False,
    metadata: MetadataOption = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show a player among their neighbours."""
    found, view = read_view(
        address,
        board,
        chosen_view(window, segment),
        lambda c, v: c.rank(
            board, player, mode="exact", around=each_side, profiles=profiles, metadata=metadata, **v._asdict()
        ),
    )
    standing = _present(found, board, player, view)
    if as_json:
        return print_view_json(json_object(standing), view)
    if standing.neighbours:
        tables.print_entries(standing.neighbours, marked_player=player)
    else:
        tables.print_standings([player], [standing])
        tables.print_styled("A tiered board keeps no neighbours below its exact top.", "dim")
    print_view(view)


def cutoff(
    board: BoardName,
    rank: Annotated[int | None, typer.Option(help="The rank to reach.")] = None,
    top_percent: Annotated[
        str | None, typer.Option(metavar="NUMBER", help="The top percentage to reach, such as 1 or 0.5.")
    ] = None,
    mode: RankMode = "auto",
    window: WindowOption = None,
    segment: SegmentOption = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show the score needed for a rank or a top percentage."""
    one_of({"--rank": rank, "--top-percent": top_percent})
    standing, view = read_view(
        address,
        board,
        chosen_view(window, segment),
        lambda c, v: c.score_for_rank(board, rank, top_percent=top_percent, mode=mode, **v._asdict()),
    )
    if standing is None:
        goal = f"the top {top_percent}%" if rank is None else f"rank {rank}"
        raise CommandError(f"board {board!r} has too few players{in_view(view)} to have a cut-off for {goal}")
    _show_score(standing, view, as_json)


def friends(
    board: BoardName,
    players: Players = None,
    file: Annotated[
        Path | None,
        typer.Option("--file", metavar="FILE", help="More ids, one on each line. `-` reads standard input."),
    ] = None,
    mode: RankMode = "auto",
    window: WindowOption = None,
    segment: SegmentOption = None,
    profiles: ProfilesOption = False,
    metadata: MetadataOption = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Rank up to 5,000 players among themselves, beside their standing among everyone."""
    if not players and file is None:
        raise UsageError("Give PLAYER, --file or both.")
    ids = [*(players or ()), *(_read_ids(file) if file else ())]
    found, view = read_view(
        address,
        board,
        chosen_view(window, segment),
        lambda c, v: c.friends(board, ids, mode=mode, profiles=profiles, metadata=metadata, **v._asdict()),
    )
    if as_json:
        return print_view_json(json_object(found), view)
    if found.entries:
        tables.print_friends(found.entries)
    asked = len(found.entries) + len(found.absent)
    footer = f"{len(found.entries):,} of {counted(asked, 'friend')}{in_view(view)}."
    if found.absent:
        more = len(found.absent) - _SHOWN_ABSENT
        footer += f" Absent: {shlex.join(found.absent[:_SHOWN_ABSENT])}"
        footer += f" and {more:,} more" if more > 0 else ""
    tables.print_styled(footer, "dim")


def _read_ids(file: Path) -> list[str]:
    try:
        text = (sys.stdin.buffer.read() if file == Path("-") else file.read_bytes()).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise CommandError(f"--file {file} is not UTF-8 text") from None
    return [line for line in re.split("[\r\n]", text) if line.strip()]


def _show_score(standing: ScoreStanding, view: View, as_json: bool) -> None:
    if as_json:
        return print_view_json(json_object(standing), view)
    tables.print_score_standing(standing)
    print_view(view)


def _present(standing: Standing | None, board: str, player: str, view: View) -> Standing:
    if standing is None:
        raise CommandError(f"player {player!r} is not on board {board!r}{in_view(view)}")
    return standing
