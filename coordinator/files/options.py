"""What a caller can say about a file. The messages of this package name these as command-line flags."""

from pathlib import Path
from typing import Literal, TypeAlias, TypeVar

from msgspec import Struct

from shardboard.errors import InvalidArgumentError
from shardboard.types import Board

Format: TypeAlias = Literal["csv", "tsv", "jsonl", "parquet"]
"""What export writes."""
InputFormat: TypeAlias = Literal["csv", "tsv", "jsonl", "parquet", "json", "xlsx", "ods"]
DurationForm: TypeAlias = Literal["m:ss", "h:mm"]

Kind = TypeVar("Kind", bound=str)

_EXTENSIONS: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
}
_INPUT_EXTENSIONS: dict[str, InputFormat] = {**_EXTENSIONS, ".json": "json", ".xlsx": "xlsx", ".ods": "ods"}


class ImportOptions(Struct, frozen=True, kw_only=True):
    player: str | None = None
    score: str | None = None
    time: str | None = None
    event: str | None = None
    subscore: str | None = None
    segments: dict[str, str] = {}
    """The column for each segment key."""
    profile: dict[str, str] = {}
    """The column for each field of a profile."""
    add: bool = False
    backfill: bool | None = None
    """None leaves it to the board."""
    skip_bad: bool = False
    format: InputFormat | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal_mark: Literal[".", ","] | None = None
    timezone: str | None = None
    time_format: str | None = None
    trim_ids: bool = False
    verbatim_ids: bool = False
    round: bool = False
    mapping: dict[str, str | None] = {}
    """The score that each text stands for. None leaves the row out."""
    duration: DurationForm | None = None
    no_header: bool = False
    sheet: str | None = None
    """Which sheet of a workbook, or which array of a JSON document."""
    if_absent: bool = False
    metadata: str | None = None


def has_windows(board: Board) -> bool:
    return bool(board.windows or board.rolling_days or board.season or board.schedules)


def backfills(board: Board, options: ImportOptions) -> bool:
    """By default an import backfills only where that makes a difference, since it needs an admin key."""
    if options.backfill is None:
        return has_windows(board) or board.bounds.events_per_minute is not None or board.review is not None
    return options.backfill


def format_of(path: Path, chosen: Format | None) -> Format:
    return chosen or _by_extension(path, _EXTENSIONS)


def input_format_of(path: Path) -> InputFormat:
    return _by_extension(path, _INPUT_EXTENSIONS)


def _by_extension(path: Path, formats: dict[str, Kind]) -> Kind:
    if path.suffix.lower() not in formats:
        *others, last = dict.fromkeys(formats.values())
        raise InvalidArgumentError(
            f"{path} does not end in {', '.join(formats)}: "
            f"pass --format {', '.join(others)} or {last} if it is one of those"
        )
    return formats[path.suffix.lower()]
