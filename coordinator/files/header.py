"""Finds the columns that an import needs among those a file has."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from coordinator.files.options import ImportOptions, has_windows
from coordinator.files.rows import Role, shown
from shardboard.errors import InvalidArgumentError
from shardboard.segments import segments_text
from shardboard.types import Board

HEADER_SEARCH_LINES = 100
EXPORT_COLUMNS = ["rank", "player_id", "score"]
_PAIR = {"player": "1", "score": "2"}


class Wanted(Struct, frozen=True):
    """A column to look for, by the first of `names` that is there."""

    role: Role
    names: tuple[str, ...]
    required: bool = True
    flag: str | None = None
    """The option that names the column, if its name differs from the role's."""

    def matches(self, header: Sequence[str]) -> list[int]:
        for name in self.names:
            for spelling in (str, _loose):
                if found := [at for at, cell in enumerate(header) if spelling(cell) == spelling(name)]:
                    return found
        return []


def wanted_columns(board: Board, options: ImportOptions) -> list[Wanted]:
    wanted = [
        Wanted("player", ("player_id", "player") if options.player is None else (options.player,)),
        Wanted("score", ("score" if options.score is None else options.score,)),
    ]
    if options.event is not None:
        wanted.append(Wanted("event", (options.event,)))
    if options.time is not None:
        wanted.append(Wanted("time", (options.time,)))
    elif board.ties == "earliest" or has_windows(board):
        wanted.append(Wanted("time", ("time",), required=False))
    elif options.timezone or options.time_format:
        raise InvalidArgumentError("--timezone and --time-format need --time to name a column")
    if options.subscore is not None:
        if board.ties != "subscore":
            raise InvalidArgumentError(f"--subscore needs a board with subscore ties, not {board.ties}")
        wanted.append(Wanted("subscore", (options.subscore,)))
    elif board.ties == "subscore":
        wanted.append(Wanted("subscore", ("subscore",), required=not options.add))
    if options.metadata is not None:
        wanted.append(Wanted("metadata", (options.metadata,)))
    segments_text(dict.fromkeys(options.segments, ""))  # This raises for a bad key, or too many.
    wanted += [Wanted(segment_role(key), (name,), flag="segment") for key, name in options.segments.items()]
    return wanted + [Wanted(field, (name,)) for field, name in options.profile.items()]


def segment_role(key: str) -> Role:
    return f"segment {key}"


def count_missing(header: Sequence[str], wanted: list[Wanted]) -> int:
    return sum(column.required and not column.matches(header) for column in wanted)


def locate(header: Sequence[str], wanted: list[Wanted]) -> dict[Role, int]:
    """The position of each wanted column that the header has."""
    places: dict[Role, int] = {}
    for column in wanted:
        found = column.matches(header)
        name = " or ".join(map(repr, column.names))
        if len(found) > 1:
            raise InvalidArgumentError(f"{len(found)} columns are named {name}: rename all but one")
        if found:
            places[column.role] = found[0]
        elif column.required:
            advice = f"name one with --{column.flag or column.role}"
            if (
                column.role in _PAIR
                and any(map(_looks_like_data, header))
                and header != numbered(len(header))
            ):
                advice += ", and pass --no-header if the file has none"
            raise InvalidArgumentError(f"no column {name} among {listed(header) or 'no columns'}: {advice}")
    return places


def numbered(width: int) -> list[str]:
    """The names of the columns of a file that has no header."""
    return [str(number) for number in range(1, width + 1)]


def with_pair_defaults(wanted: list[Wanted], width: int, options: ImportOptions) -> list[Wanted]:
    """With no header, two columns and no options that name them, they are the player and the score."""
    if width != len(_PAIR) or options.player is not None or options.score is not None:
        return wanted
    return [replace(w, names=(_PAIR[w.role],)) if w.role in _PAIR else w for w in wanted]


def choose_part(missing: Mapping[str, int], what: str) -> str:
    """Picks a sheet or an array, from how many of the wanted columns each lacks."""
    complete = [name for name, count in missing.items() if not count]
    if len(complete) > 1:
        raise InvalidArgumentError(
            f"the {what} {listed(complete)} all have the columns: name one with --sheet"
        )
    return min(missing, key=missing.__getitem__)


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(shown, names[:20])) + (", ..." if len(names) > 20 else "")


def _looks_like_data(cell: str) -> bool:
    return re.fullmatch(r"\W*\d[\d\W]*", cell) is not None


def _loose(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()
