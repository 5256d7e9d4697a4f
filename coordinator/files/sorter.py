"""A stable sort of more rows than memory holds."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import IO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from coordinator.files.rows import Rows

RUN_BYTES = 2**24
PAGE_BYTES = 2**16


class _Page(NamedTuple):
    """A slice of a sorted run. Among rows with equal keys, a lower `offset` came earlier in the input."""

    first_key: bytes
    offset: int
    size: int


class Sorter:
    """Sorts rows bytewise by the column `key`, by way of the scratch file `spill`.

    Rows are written out in sorted runs, and the runs cut into pages. Reading pages in the order of
    their first keys merges all runs at once, with about a page of each in memory. Input that is
    already in order is only compared, written and read.
    """

    def __init__(self, key: str, spill: IO[bytes]) -> None:
        self._key = key
        self._spill = spill
        self._schema: pa.Schema = None
        self._waiting: list[Rows] = []
        self._waiting_bytes = 0
        self._pages: list[_Page] = []
        self._runs = 0

    def add(self, rows: Rows) -> None:
        if len(rows):
            self._waiting.append(rows)
            self._waiting_bytes += rows.nbytes
        if self._waiting_bytes >= RUN_BYTES:
            self._write_run()

    def sorted(self) -> Iterator[Rows]:
        self._write_run()
        self._spill.flush()
        pages = sorted(self._pages)
        step = max(self._runs, 32)
        held: dict[int, Rows] = {}
        for start in range(0, len(pages), step):
            held |= {page.offset: self._read(page) for page in pages[start : start + step]}
            unread = pages[start + step] if start + step < len(pages) else None
            ready = []
            for offset in sorted(held):
                rows = held.pop(offset)
                count = len(rows) if unread is None else self._count_before(rows, offset, unread)
                ready.append(rows[:count])
                if count < len(rows):
                    held[offset] = rows[count:]
            yield self._sort(ready)

    def _count_before(self, rows: Rows, offset: int, unread: _Page) -> int:
        bisect = bisect_right if offset < unread.offset else bisect_left
        return bisect(rows[self._key].view(pa.binary()), unread.first_key, key=pa.BinaryScalar.as_py)

    def _sort(self, parts: list[Rows]) -> Rows:
        rows = pa.concat_batches(parts)
        keys = rows[self._key]
        if pc.greater(keys[:-1], keys[1:]).true_count:
            return rows.take(pc.sort_indices(keys))
        return rows

    def _write_run(self) -> None:
        if not self._waiting:
            return
        run = self._sort(self._waiting)
        self._waiting, self._waiting_bytes = [], 0
        self._schema = run.schema
        self._runs += 1
        page_rows = max(1, len(run) * PAGE_BYTES // run.nbytes)
        for start in range(0, len(run), page_rows):
            page = run[start : start + page_rows]
            data = page.serialize()
            self._pages.append(_Page(page[self._key][0].as_py().encode(), self._spill.tell(), data.size))
            self._spill.write(data)

    def _read(self, page: _Page) -> Rows:
        data = os.pread(self._spill.fileno(), page.size, page.offset)
        return pa.ipc.read_record_batch(pa.py_buffer(data), self._schema)
