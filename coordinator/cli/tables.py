"""Results as tables for people.

Columns are as wide as their contents, whatever the terminal's width: an id is never cut or folded.
"""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeAlias

import msgspec

from coordinator.cli.common import literal, say
from shardboard.types import Entry, Profile, Score, ScoreStanding, Standing
from shardboard.view_types import Friend

if TYPE_CHECKING:
    from rich.text import Text

Row: TypeAlias = Mapping[str, str | None]
"""Cells by column heading. A column that is None in every row is left out."""

PROFILE_HEADINGS = ("Name", "Country", "Avatar")
_TEXT_HEADINGS = ("Player", "Reached", "Standing", "True rank", "Moves", *PROFILE_HEADINGS, "Metadata")


def print_styled(line: str, style: str) -> None:
    from rich.console import Console
    from rich.text import Text

    Console().print(Text(literal(line), style), soft_wrap=True)


def print_heading(text: str) -> None:
    say()
    print_styled(text, "bold green")


def print_table(rows: Sequence[Row], *, left: Sequence[str] = (), marked: int | None = None) -> None:
    """Columns align right unless named in `left`. Row number `marked` is pointed out."""
    _print(_table(rows, left, marked))


def _print(table: "Text") -> None:
    from rich.console import Console

    Console().print(table, soft_wrap=True)


def _table(rows: Sequence[Row], left: Sequence[str], marked: int | None) -> "Text":
    from rich.cells import cell_len
    from rich.text import Text

    headings = dict.fromkeys(heading for row in rows for heading in row)
    columns = []
    for heading in headings:
        if any(row.get(heading) is not None for row in rows):
            cells = [heading, *(literal(row.get(heading) or "") for row in rows)]
            width = max(map(cell_len, cells))
            gaps = [" " * (width - cell_len(cell)) for cell in cells]
            columns.append(map(str.__add__, *((cells, gaps) if heading in left else (gaps, cells))))
    lines = [Text("  ".join(cells).rstrip()) for cells in zip(*columns, strict=True)]
    lines[0].stylize("bold")
    if marked is not None:
        lines[marked + 1].append("  <")
        lines[marked + 1].stylize("bold cyan")
    return Text("\n").join(lines)


def print_fields(fields: Row) -> None:
    """Names beside their values, without those that are None."""
    width = max(len(name) for name, value in fields.items() if value is not None)
    for name, value in fields.items():
        if value is not None:
            print(f"{name:{width}}  {literal(value)}", flush=True)


def print_entries(
    entries: Sequence[Entry], *, marked_player: str | None = None, moves: Mapping[str, str] = {}
) -> None:
    _print(entries_table(entries, marked_player, moves))


def entries_table(
    entries: Sequence[Entry], marked_player: str | None = None, moves: Mapping[str, str] = {}
) -> "Text":
    rows = [
        {"Rank": f"{entry.rank:,}", "Player": entry.player_id, "Score": score_text(entry.score)}
        | _tie_breakers(entry)
        | {"Moves": moves.get(entry.player_id)}
        | _extras(entry)
        for entry in entries
    ]
    marked = next((at for at, entry in enumerate(entries) if entry.player_id == marked_player), None)
    return _table(rows, _TEXT_HEADINGS, marked)


def print_friends(friends: Sequence[Friend]) -> None:
    rows = [
        {"Place": f"{friend.rank:,}", "Player": friend.player_id, "Score": score_text(friend.score)}
        | _tie_breakers(friend.standing)
        | _position(friend.standing)
        | _extras(friend.standing)
        for friend in friends
    ]
    print_table(rows, left=_TEXT_HEADINGS)


def print_standings(
    names: Sequence[str], standings: Sequence[Standing | None], heading: str = "Player"
) -> None:
    rows = [
        {heading: name, "Score": score_text(standing.score)}
        | _tie_breakers(standing)
        | _position(standing)
        | _extras(standing)
        if standing
        else {heading: name, "Score": "absent"}
        for name, standing in zip(names, standings, strict=True)
    ]
    print_table(rows, left=[heading, *_TEXT_HEADINGS])


def print_score_standing(standing: ScoreStanding) -> None:
    print_table([{"Score": score_text(standing.score)} | _position(standing)], left=["Standing", "True rank"])


def score_text(score: Score) -> str:
    """Writes a score with no separators, so that it can be pasted into another command."""
    return str(score) if isinstance(score, int) else f"{score:f}"


def optional_score_text(score: Score | None) -> str | None:
    return None if score is None else score_text(score)


def profile_cells(profile: Profile | None) -> dict[str, str | None]:
    return {heading: getattr(profile, heading.lower(), None) for heading in PROFILE_HEADINGS}


def json_text(metadata: Mapping[str, Any] | None) -> str | None:
    return None if metadata is None else msgspec.json.encode(metadata).decode()


def time_text(time: datetime | None) -> str | None:
    return None if time is None else time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def count_text(count: int | None) -> str | None:
    return None if count is None else f"{count:,}"


def _tie_breakers(entry: Entry | Standing) -> dict[str, str | None]:
    return {
        "Subscore": None if entry.subscore is None else str(entry.subscore),
        "Reached": time_text(entry.time),
    }


def _extras(entry: Entry | Standing) -> dict[str, str | None]:
    return profile_cells(entry.profile) | {"Metadata": json_text(entry.metadata)}


def _position(standing: Standing | ScoreStanding) -> dict[str, str | None]:
    return {
        "Rank": f"{'' if standing.exact else '~'}{standing.rank:,}",
        "Of": f"{standing.total:,}",
        "Standing": standing.label,
        "True rank": None if standing.exact else f"{standing.rank_low:,} to {standing.rank_high:,}",
    }
