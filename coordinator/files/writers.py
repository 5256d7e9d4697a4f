"""Writes standings in each format. What is written here, import must always be able to read."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from operator import attrgetter
from typing import Any, BinaryIO, TypeAlias

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from coordinator.files.header import EXPORT_COLUMNS
from coordinator.files.ids import escape
from coordinator.files.options import Format
from coordinator.files.rows import texts
from shardboard.reward_types import Reward
from shardboard.types import Board, Entry, Profile

_Rows: TypeAlias = Sequence[Entry | Reward]
Write: TypeAlias = Callable[[_Rows], object]

_TIE_COLUMNS = {"shared": [], "earliest": ["time"], "subscore": ["subscore"]}
_PROFILE_COLUMNS = list(Profile.__struct_fields__)
_TEXT_COLUMNS = ["player_id", "tier", *_PROFILE_COLUMNS]
_OPTIONAL_COLUMNS = [*_PROFILE_COLUMNS, "metadata"]
_ROW_GROUP_BYTES = 2**26
_ROW_GROUP_ROWS = 2**18


def writer(
    kind: Format, file: BinaryIO, board: Board, *, profiles: bool = False, metadata: bool = False
) -> AbstractContextManager[Write]:
    names = EXPORT_COLUMNS + _TIE_COLUMNS[board.ties] + (_PROFILE_COLUMNS if profiles else [])
    return columns_writer(kind, file, names + ["metadata"] * metadata, board.decimals)


def columns_writer(
    kind: Format, file: BinaryIO, names: list[str], decimals: int
) -> AbstractContextManager[Write]:
    """In any format but Parquet, it adds to what the file has, and keeps no rows back from it."""
    if kind == "parquet":
        return _parquet(file, names, decimals)
    if kind == "jsonl":
        return _json_lines(file, names)
    return _delimited(file, names, decimals, "\t" if kind == "tsv" else ",")


def _columns(entries: _Rows, names: list[str]) -> dict[str, list[Any]]:
    return {
        name: [getattr(profile, name, None) for profile in map(attrgetter("profile"), entries)]
        if name in _PROFILE_COLUMNS
        else list(map(attrgetter(name), entries))
        for name in names
    }


def _table_columns(entries: _Rows, names: list[str]) -> dict[str, list[Any]]:
    """In a table, metadata is JSON text. It starts with a brace, so no spreadsheet runs it."""
    columns = _columns(entries, names)
    if "metadata" in columns:
        columns["metadata"] = [
            None if m is None else msgspec.json.encode(m).decode() for m in columns["metadata"]
        ]
    return columns


@contextmanager
def _delimited(file: BinaryIO, names: list[str], decimals: int, delimiter: str) -> Iterator[Write]:
    def write(entries: _Rows) -> None:
        columns = _table_columns(entries, names)
        for name in columns.keys() & _TEXT_COLUMNS:
            columns[name] = texts(escape(pa.array(columns[name], pa.string())))
        if decimals:  # `str` would write a tiny score with an exponent.
            columns["score"] = [f"{score:f}" for score in columns["score"]]
        if "time" in columns:
            columns["time"] = msgspec.to_builtins(columns["time"])
        rows.writerows(zip(*columns.values(), strict=True))
        text.flush()

    with io.TextIOWrapper(file, "utf-8", newline="") as text:
        rows = csv.writer(text, delimiter=delimiter)
        if not file.tell():
            rows.writerow(names)
        yield write


@contextmanager
def _json_lines(file: BinaryIO, names: list[str]) -> Iterator[Write]:
    record = msgspec.defstruct("Record", names, gc=False)
    encode = msgspec.json.Encoder(decimal_format="number").encode_lines
    yield lambda entries: file.write(encode(map(record, *_columns(entries, names).values())))


@contextmanager
def _parquet(file: BinaryIO, names: list[str], decimals: int) -> Iterator[Write]:
    types = {
        "score": pa.decimal128(18, decimals) if decimals else pa.int64(),
        "time": pa.timestamp("ms", "UTC"),
    } | dict.fromkeys([*_TEXT_COLUMNS, "metadata"], pa.string())
    schema = pa.schema(
        [pa.field(name, types.get(name, pa.int64()), nullable=name in _OPTIONAL_COLUMNS) for name in names]
    )
    group: list[pa.RecordBatch] = []

    def flush() -> None:
        parquet.write_table(pa.Table.from_batches(group, schema))
        group.clear()

    def write(entries: _Rows) -> None:
        if (
            sum(map(len, group)) >= _ROW_GROUP_ROWS
            or sum(batch.nbytes for batch in group) >= _ROW_GROUP_BYTES
        ):
            flush()
        group.append(pa.record_batch(_table_columns(entries, names), schema))

    with pq.ParquetWriter(file, schema) as parquet:
        yield write
        flush()
