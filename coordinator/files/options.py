"""What a caller can say about a file. The messages of this package name these as command-line flags."""

from pathlib import Path
from typing import Literal, TypeAlias

from msgspec import Struct

from shardboard.errors import InvalidArgumentError
from shardboard.types import Board

Format: TypeAlias = Literal["csv", "tsv", "jsonl", "parquet"]

_EXTENSIONS: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
}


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
    format: Format | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal_mark: Literal[".", ","] | None = None
    timezone: str | None = None
    time_format: str | None = None
    trim_ids: bool = False
    verbatim_ids: bool = False


def has_windows(board: Board) -> bool:
    return bool(board.windows or board.rolling_days or board.season)


def backfills(board: Board, options: ImportOptions) -> bool:
    """By default an import backfills only where that makes a difference, since it needs an admin key."""
    if options.backfill is None:
        return has_windows(board) or board.bounds.events_per_minute is not None
    return options.backfill


def format_of(path: Path, chosen: Format | None) -> Format:
    found = chosen or _EXTENSIONS.get(path.suffix.lower())
    if found is None:
        raise InvalidArgumentError(
            f"{path} does not end in {', '.join(_EXTENSIONS)}: "
            "pass --format csv, tsv, jsonl or parquet if it is one of those"
        )
    return found
