"""Exports a settled match's results to a file."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from coordinator.files.exporter import replacing
from coordinator.files.options import Format, format_of
from shardboard.contests.columns import RESULT_COLUMNS, Ints
from shardboard.contests.limits import MAX_RESULT_ROWS, SCORE_DECIMALS
from shardboard.contests.types import Settlement
from shardboard.errors import FailedPreconditionError
from shardboard.operations.contests import ContestOperations
from shardboard.types import Progress

_SCORE = pa.decimal128(19, SCORE_DECIMALS)
_SCHEMA = pa.schema(
    [pa.field(n, _SCORE if n == "score" else pa.int64(), nullable=False) for n in RESULT_COLUMNS]
)


async def export_results(
    api: ContestOperations,
    match: str,
    path: Path,
    chosen: Format | None,
    on_progress: Callable[[Progress], None],
) -> Settlement:
    """Writes the results and verifies their checksum. If it fails, `path` is left as it was."""
    kind, checksum = format_of(path, chosen), sha256()
    if not (settlement := (await api.get_match(match)).settlement):
        raise FailedPreconditionError(f"match {match!r} has no results until it is settled")
    with replacing(path) as file, _writer(kind, file) as write:
        for offset in range(0, settlement.entries, MAX_RESULT_ROWS):
            rows = await api.result_rows(match, MAX_RESULT_ROWS, offset)
            checksum.update(rows.tobytes())
            await asyncio.to_thread(write, _batch(rows))
            on_progress(Progress(job="export", done=offset + len(rows), total=settlement.entries))
        if checksum.hexdigest() != settlement.checksum:
            raise FailedPreconditionError(f"the results of match {match!r} do not match their checksum")
    return settlement


def _batch(rows: Ints) -> pa.RecordBatch:
    columns = dict(zip(RESULT_COLUMNS, map(pa.array, rows.T), strict=True))
    columns["score"] = columns["score"].cast(pa.decimal128(_SCORE.precision, 0)).view(_SCORE)
    return pa.record_batch(columns, _SCHEMA)


@contextmanager
def _writer(kind: Format, file: BinaryIO) -> Iterator[Callable[[pa.RecordBatch], object]]:
    if kind == "parquet":
        with pq.ParquetWriter(file, _SCHEMA) as parquet:
            yield parquet.write_batch
    elif kind == "jsonl":
        keys = [f'{"," if at else "{"}"{name}":' for at, name in enumerate(RESULT_COLUMNS)]
        yield lambda batch: file.write(_lines(batch, keys, "}\n"))
    else:
        delimiter = "\t" if kind == "tsv" else ","
        file.write(f"{delimiter.join(RESULT_COLUMNS)}\r\n".encode())
        yield lambda batch: file.write(_lines(batch, ["", *delimiter * (len(RESULT_COLUMNS) - 1)], "\r\n"))


def _lines(batch: pa.RecordBatch, before_cells: list[str], end: str) -> pa.Buffer:
    """Every cell is a number, so nothing needs quoting."""
    cells = {name: batch[name].cast(pa.string()) for name in RESULT_COLUMNS}
    cells["score"] = pc.utf8_rtrim(pc.utf8_rtrim(cells["score"], "0"), ".")
    parts = [part for pair in zip(before_cells, cells.values(), strict=True) for part in pair]
    lines = pc.binary_join_element_wise(*parts, end, "")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()
