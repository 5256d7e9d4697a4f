"""Reads Parquet."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from coordinator.files.header import Wanted, locate
from coordinator.files.packing import most_unpacked, too_large
from coordinator.files.rows import Block, Role, Source, make_rows
from shardboard.errors import InvalidArgumentError

_BLOCK_ROWS = 2**16
_BLOCK_BYTES = 2**26
# Parquet packs ordinary repeats far better than gzip does, so only what a row has beyond this is growth.
_ORDINARY_ROW_BYTES = 2**12
# Unbuffered, Arrow would hold a whole row group, which can be the whole file.
_STREAMED = {"buffer_size": 2**20, "pre_buffer": False}
_ADVICE = "if that is right, save it as CSV"
_ID_ROLES = ("player", "event", "team", "contest", "owner")


def open_parquet(file: BinaryIO, wanted: list[Wanted]) -> Source:
    with _readable():
        parquet = pq.ParquetFile(file, **_STREAMED)
        names = parquet.schema_arrow.names
    columns = {role: names[at] for role, at in locate(names, wanted).items()}
    most_bytes, read = most_unpacked(os.fstat(file.fileno()).st_size), {*columns.values()}
    page_bytes = sum(chunk.total_uncompressed_size for _, chunk in _chunks(parquet, read))
    if max(page_bytes, parquet.metadata.num_rows) > most_bytes:
        raise too_large(_ADVICE)
    with _readable():
        block_rows = min(_BLOCK_ROWS, _BLOCK_BYTES // _longest_repeatable_cell(file, parquet, read) or 1)
    return Source(columns=columns, blocks=_blocks(parquet, columns, block_rows, most_bytes), unit="row")


def _chunks(parquet: pq.ParquetFile, names: set[str]) -> Iterator[tuple[int, pq.ColumnChunkMetaData]]:
    """Each row group's number, with its part of each of the named columns."""
    for number in range(parquet.num_row_groups):
        group = parquet.metadata.row_group(number)
        for chunk in map(group.column, range(group.num_columns)):
            if chunk.path_in_schema in names:
                yield number, chunk


def _longest_repeatable_cell(file: BinaryIO, parquet: pq.ParquetFile, names: set[str]) -> int:
    """A dictionary holds a text once, however many rows have it. A group's first row brings all of it."""
    every_column = range(parquet.metadata.num_columns)
    coded = pq.ParquetFile(file, metadata=parquet.metadata, read_dictionary=every_column, **_STREAMED)
    longest = 1
    for group, chunk in _chunks(parquet, names):
        if chunk.has_dictionary_page and chunk.physical_type == "BYTE_ARRAY":
            for first in islice(coded.iter_batches(1, [group], [chunk.path_in_schema], use_threads=False), 1):
                if pa.types.is_dictionary(first[0].type):
                    longest = max(longest, pc.max(pc.binary_length(first[0].dictionary)).as_py() or 0)
    return longest


def _blocks(
    parquet: pq.ParquetFile, columns: dict[Role, str], block_rows: int, most_bytes: int
) -> Iterator[Block]:
    done = unpacked = 0
    with _readable():
        for batch in parquet.iter_batches(block_rows, columns=list({*columns.values()}), use_threads=False):
            cells = {role: _as_text(batch[name], role, name) for role, name in columns.items()}
            rows = make_rows(np.arange(done + 1, done + 1 + len(batch)), cells)
            done, unpacked = done + len(batch), unpacked + rows.nbytes
            if unpacked > most_bytes + done * _ORDINARY_ROW_BYTES:
                raise too_large(_ADVICE)
            yield Block(rows, [], done / parquet.metadata.num_rows)


def _as_text(column: pa.Array, role: Role, name: str) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if role in _ID_ROLES and (pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        raise InvalidArgumentError(f"column {name!r} holds {kind} values, but ids must be text or integers")
    if isinstance(kind, pa.UuidType):
        return pa.array([str(uuid or "") for uuid in column.to_pylist()], pa.string())
    if pa.types.is_timestamp(kind) and kind.tz:
        column = column.cast(pa.timestamp(kind.unit, "UTC"))
    try:
        # A float becomes the shortest digits that give it back.
        return column.cast(pa.string()).fill_null("")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InvalidArgumentError(f"column {name!r} holds {kind} values, which are not text") from None


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InvalidArgumentError(f"not a readable Parquet file ({str(error).strip()})") from None
