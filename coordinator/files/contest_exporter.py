"""Exports a match's results, refunds or changed prizes to a file."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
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
from shardboard.contests.types import PrizeChange, PrizeChanges, Refund, Refunds, Settlement
from shardboard.errors import FailedPreconditionError
from shardboard.limits import MAX_PAGE
from shardboard.operations.contests import ContestOperations
from shardboard.types import Progress

_SCORE = pa.decimal128(19, SCORE_DECIMALS)
_SCHEMA = pa.schema(
    [pa.field(n, _SCORE if n == "score" else pa.int64(), nullable=False) for n in RESULT_COLUMNS]
)


async def export_results(
    api: ContestOperations,
    match: str,
    revision: int | None,
    path: Path,
    chosen: Format | None,
    on_progress: Callable[[Progress], None],
) -> Settlement:
    """Writes the results and verifies their checksum. If it fails, `path` is left as it was."""
    kind, checksum = format_of(path, chosen), sha256()
    revision = await _revision(api, match, revision)
    settlement = (await api.list_settlements(match))[revision - 1]
    with replacing(path) as file, _writer(kind, file, _SCHEMA) as write:
        for offset in range(0, settlement.entries, MAX_RESULT_ROWS):
            rows = await api.result_rows(match, MAX_RESULT_ROWS, offset, revision)
            checksum.update(rows.tobytes())
            await asyncio.to_thread(write, _batch(rows))
            on_progress(Progress(job="export", done=offset + len(rows), total=settlement.entries))
        if checksum.hexdigest() != settlement.checksum:
            raise FailedPreconditionError(f"the results of match {match!r} do not match their checksum")
    return settlement


async def export_refunds(
    api: ContestOperations,
    match: str,
    contest_id: int | None,
    offset: int,
    path: Path,
    chosen: Format | None,
    on_progress: Callable[[Progress], None],
) -> int:
    read = partial(api.refunds, match, MAX_PAGE, contest_id=contest_id)
    return await _export_list(Refund, read, offset, path, chosen, on_progress)


async def export_prize_changes(
    api: ContestOperations,
    match: str,
    revision: int | None,
    offset: int,
    path: Path,
    chosen: Format | None,
    on_progress: Callable[[Progress], None],
) -> int:
    read = partial(api.prize_changes, match, MAX_PAGE, revision=await _revision(api, match, revision))
    return await _export_list(PrizeChange, read, offset, path, chosen, on_progress)


async def _revision(api: ContestOperations, match: str, revision: int | None) -> int:
    """Checks a revision, or names the current one, so that an export stays on it through a `reopen`."""
    return (await api.prize_changes(match, 1, revision=revision)).revision


async def _export_list(
    row_type: type[Refund | PrizeChange],
    read: Callable[..., Awaitable[Refunds | PrizeChanges]],
    offset: int,
    path: Path,
    chosen: Format | None,
    on_progress: Callable[[Progress], None],
) -> int:
    """Returns how many rows it wrote."""
    kind, done = format_of(path, chosen), 0
    schema = pa.schema(
        [pa.field(n, pa.int64(), nullable=n == "owner_id") for n in row_type.__struct_fields__]
    )
    with replacing(path) as file, _writer(kind, file, schema) as write:
        while (page := await read(offset=offset + done)).entries:
            columns = [[getattr(row, name) for row in page.entries] for name in schema.names]
            await asyncio.to_thread(write, pa.record_batch(columns, schema=schema))
            done += len(page.entries)
            on_progress(Progress(job="export", done=offset + done, total=page.total))
    return done


def _batch(rows: Ints) -> pa.RecordBatch:
    columns = dict(zip(RESULT_COLUMNS, map(pa.array, rows.T), strict=True))
    columns["score"] = columns["score"].cast(pa.decimal128(_SCORE.precision, 0)).view(_SCORE)
    return pa.record_batch(columns, _SCHEMA)


@contextmanager
def _writer(kind: Format, file: BinaryIO, schema: pa.Schema) -> Iterator[Callable[[pa.RecordBatch], object]]:
    if kind == "parquet":
        with pq.ParquetWriter(file, schema) as parquet:
            yield parquet.write_batch
    elif kind == "jsonl":
        keys = [f'{"," if at else "{"}"{name}":' for at, name in enumerate(schema.names)]
        yield lambda batch: file.write(_lines(batch, keys, "}\n", "null"))
    else:
        delimiter = "\t" if kind == "tsv" else ","
        file.write(f"{delimiter.join(schema.names)}\r\n".encode())
        yield lambda batch: file.write(_lines(batch, ["", *delimiter * (len(schema) - 1)], "\r\n", ""))


def _lines(batch: pa.RecordBatch, before_cells: list[str], end: str, null: str) -> pa.Buffer:
    """Every cell is a number, so nothing needs quoting."""
    cells = {name: batch[name].cast(pa.string()).fill_null(null) for name in batch.schema.names}
    if "score" in cells:
        cells["score"] = pc.utf8_rtrim(pc.utf8_rtrim(cells["score"], "0"), ".")
    parts = [part for pair in zip(before_cells, cells.values(), strict=True) for part in pair]
    lines = pc.binary_join_element_wise(*parts, end, "")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()
