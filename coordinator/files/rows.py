"""The form that rows take between a file's reader and the board."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from msgspec import Struct

Role: TypeAlias = str
"""What a column holds. For a board: player, score, time, event, subscore, a segment or a profile field."""

Rows: TypeAlias = pa.RecordBatch
"""A `line` column, and a text column for each role that the file fills. "" is an absent value."""


class Problem(Struct, frozen=True, order=True):
    """Why a row was not imported. In a Parquet file, `line` counts rows from 1."""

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
    delimiter: str | None = None
    """None for the typed formats, whose numbers and ids no spreadsheet has touched."""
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
