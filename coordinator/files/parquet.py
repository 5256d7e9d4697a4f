"""Reads Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from coordinator.files.header import Wanted, locate
from coordinator.files.rows import Block, Role, Source, make_rows
from shardboard.errors import InvalidArgumentError

_BLOCK_ROWS = 2**16
_ID_ROLES = ("player", "event", "team", "contest")


def open_parquet(file: BinaryIO, wanted: list[Wanted]) -> Source:
    with _readable():
        # Unbuffered, Arrow would hold a whole row group, which can be the whole file.
        parquet = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
        names = parquet.schema_arrow.names
    columns = {role: names[at] for role, at in locate(names, wanted).items()}
    return Source(columns=columns, blocks=_blocks(parquet, columns), unit="row")


def _blocks(parquet: pq.ParquetFile, columns: dict[Role, str]) -> Iterator[Block]:
    done = 0
    with _readable():
        for batch in parquet.iter_batches(_BLOCK_ROWS, columns=list({*columns.values()}), use_threads=False):
            cells = {role: _as_text(batch[name], role, name) for role, name in columns.items()}
            rows = make_rows(np.arange(done + 1, done + 1 + len(batch)), cells)
            done += len(batch)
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
