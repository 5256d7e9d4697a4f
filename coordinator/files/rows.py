"""The form that rows take between a file's reader and the board."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
from msgspec import Struct

Role: TypeAlias = str
"""What a column holds. On a board: player, score, time, event, subscore, metadata, segment or profile."""

Rows: TypeAlias = pa.RecordBatch
"""A `line` column, and a text column for each role that the file fills. "" is an absent value."""

Unit: TypeAlias = Literal["line", "row", "key"]
"""What `line` counts, from 1: lines of text, rows of a table, or the Redis keys that were named."""


class Problem(Struct, frozen=True, order=True):
    """Why a row was not imported."""

    line: int
    reason: str


class Block(Struct, frozen=True):
    """A stretch of a file: the rows that could be read, and those that could not."""

    rows: Rows
    problems: list[Problem]
    fraction_read: float


class Source(Struct, frozen=True, kw_only=True):
    """A file whose header has been read. `columns` holds the file's own name for each role."""

    columns: dict[Role, str]
    blocks: Iterator[Block]
    unit: Unit = "line"
    part: str | None = None
    """Which of the file's sheets or arrays this is."""
    from_spreadsheet: bool = False
    """Whether people or a spreadsheet may have written the numbers and reformatted the ids."""
    delimiter: str | None = None
    exported: bool = False
    """Whether it has the header that export writes, and so its escaped ids."""


def make_rows(lines: Any, columns: Mapping[Role, Any]) -> Rows:
    """Takes lists or arrays."""
    arrays = [pa.array(cells, pa.string()) for cells in columns.values()]
    return pa.record_batch([pa.array(lines, pa.int64()), *arrays], names=["line", *columns])


def texts(column: pa.Array) -> list[str]:
    """Three times as fast as `to_pylist`."""
    cells: list[str] = column.to_numpy(zero_copy_only=False).tolist()
    return cells


def positions(mask: pa.Array) -> list[int]:
    found: list[int] = np.flatnonzero(mask.to_numpy(zero_copy_only=False)).tolist()
    return found


def shown(cell: str) -> str:
    """A cell, short and quoted for a message."""
    return repr(cell if len(cell) <= 40 else cell[:40] + "...")


def of_member(member: str | bytes, reason: str) -> str:
    """A sorted set has no line numbers, so a problem names its member."""
    return f"member {member[:80]!r}: {reason}"
