"""The SQLite ledger's connections, and the threads that use them."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from pathlib import Path
from queue import SimpleQueue
from time import monotonic, sleep
from typing import Self

import anyio
import apsw

from coordinator.ledger.base import Ledger, Scan, T
from coordinator.ledger.disk import PROBE_BYTES, Disk, DiskFullError
from coordinator.ledger.migrations import check_format_is_known
from coordinator.ledger.session import Session
from coordinator.ledger.sqlite.checkpoints import Checkpoints
from coordinator.ledger.sqlite.dialect import SqliteDialect
from coordinator.ledger.sqlite.read_ahead import ReadAhead
from coordinator.ledger.sqlite.schema import FORMAT, check_format, connect, migrate
from shardboard.errors import FailedPreconditionError, UnavailableError

_READERS = 4
_BUSY_TIMEOUT_MS = 30_000
WRITER_CACHE_KIB = 131_072
# A write to a random player costs a whole page in the WAL and again in the file.
_PAGE_BYTES = 2_048
_WAL_LIMIT_BYTES = 128 * 2**20

_DATABASE_FAULTS = (apsw.BusyError, apsw.FullError, apsw.IOError, apsw.CantOpenError, apsw.ReadOnlyError)
# SQLite reports a quota, or no room for the index of the WAL, as an I/O error.
_NO_ROOM = (apsw.SQLITE_FULL, apsw.SQLITE_IOERR_WRITE, apsw.SQLITE_IOERR_SHMSIZE)


class _Connections:
    """A fixed number of connections, and as many threads."""

    def __init__(self, path: str, count: int, pragmas: dict[str, int | str]) -> None:
        self._all = [connect(path) for _ in range(count)]
        self._free: SimpleQueue[apsw.Connection] = SimpleQueue()
        self._threads = ThreadPoolExecutor(count, "ledger")
        self._closing = False
        for connection in self._all:
            connection.set_busy_timeout(_BUSY_TIMEOUT_MS)
            for name, value in pragmas.items():
                connection.pragma(name, value)
            self._free.put(connection)

    async def transact(self, begin: str, work: Callable[[apsw.Connection], T]) -> T:
        if self._closing:
            raise UnavailableError("the ledger is closed")
        try:
            return await asyncio.wrap_future(self._threads.submit(self._transact, begin, work))
        except _DATABASE_FAULTS as fault:
            kind = DiskFullError if getattr(fault, "extendedresult", None) in _NO_ROOM else UnavailableError
            raise kind(f"the ledger: {fault}") from fault

    def _transact(self, begin: str, work: Callable[[apsw.Connection], T]) -> T:
        connection = self._free.get()
        try:
            connection.execute(begin)
            result = work(connection)
            connection.execute("COMMIT")
            return result
        finally:
            try:
                if connection.in_transaction:
                    connection.execute("ROLLBACK")
            finally:
                self._free.put(connection)

    def after_commit(self, hook: Callable[[apsw.Connection, str, int], int]) -> None:
        for connection in self._all:
            connection.set_wal_hook(hook)

    def stop_on_close(self) -> None:
        """Makes closing cut a long statement short, and not wait for it."""
        for connection in self._all:
            connection.set_progress_handler(lambda: self._closing, 1_000_000)

    async def aclose(self) -> None:
        self._closing = True
        await asyncio.to_thread(self._close)

    def _close(self) -> None:
        self._threads.shutdown()
        for connection in self._all:
            connection.close()


class SqliteLedger(Ledger):
    kind = "sqlite"

    def __init__(self, path: str) -> None:
        self._path = path
        writer_pragmas: dict[str, int | str] = {
            "synchronous": "full",
            "cache_size": -WRITER_CACHE_KIB,
            "temp_store": "memory",  # or each batch's statement journal goes to a file
            "journal_size_limit": _WAL_LIMIT_BYTES,
        }
        self._writer = _Connections(path, 1, writer_pragmas)
        self._checkpoints = Checkpoints(path)
        self._writer.after_commit(self._checkpoints.note_commit)
        self._readers = _Connections(path, _READERS, {"query_only": 1})
        self._read_ahead = ReadAhead(path)
        self.disk = Disk(lambda: self._writer.transact("BEGIN IMMEDIATE", _take_disk_space))

    @classmethod
    async def open(cls, path: str) -> Self:
        try:
            await asyncio.to_thread(_prepare, path)
            ledger = await asyncio.to_thread(cls, path)
        except apsw.Error as fault:
            raise FailedPreconditionError(f"cannot open the ledger {path}: {fault}") from fault
        await ledger._writer.transact("BEGIN IMMEDIATE", migrate)
        return ledger

    async def write(self, work: Callable[[Session], T], lane: int | None = None) -> T:
        def unless_migrated(connection: apsw.Connection) -> T:
            check_format_is_known("the ledger", connection.execute("PRAGMA user_version").get, FORMAT)
            return work(Session(SqliteDialect(connection)))

        return await self.disk.watch(self._writer.transact("BEGIN IMMEDIATE", unless_migrated))

    def read_ahead(self, board_id: int, players: Sequence[str]) -> None:
        self._read_ahead.start(board_id, players)

    async def read(self, work: Callable[[Session], T]) -> T:
        return await self._readers.transact("BEGIN", _in_session(work))

    @asynccontextmanager
    async def scans(self) -> AsyncIterator[Scan]:
        connection = _Connections(self._path, 1, {})
        connection.stop_on_close()
        try:
            yield lambda work: connection.transact("BEGIN", _in_session(work))
        finally:
            with anyio.CancelScope(shield=True):
                await connection.aclose()

    async def old_snapshot(self) -> str | None:
        return await self._readers.transact("BEGIN", _overgrown_wal)

    async def aclose(self) -> None:
        self.disk.close()
        await asyncio.to_thread(self._read_ahead.close)
        await self._readers.aclose()
        await self._writer.aclose()
        await asyncio.to_thread(self._checkpoints.close)


def _in_session(work: Callable[[Session], T]) -> Callable[[apsw.Connection], T]:
    return lambda connection: work(Session(SqliteDialect(connection)))


def _overgrown_wal(connection: apsw.Connection) -> str | None:
    """SQLite does not say who is reading, but the WAL cannot start over until the oldest reader is done."""
    wal = Path(connection.filename_wal)
    if (size := wal.stat().st_size) > 2 * _WAL_LIMIT_BYTES:
        return f"a long read, such as a backup, has let {wal.name} grow to {size // 2**20:,} MiB"
    return None


def _take_disk_space(connection: apsw.Connection) -> None:
    """Writes a large row as far as the WAL, and takes it back. No board has the id 0."""
    connection.execute("INSERT INTO histograms VALUES (0, 0, 0, zeroblob(?))", (PROBE_BYTES,))
    connection.cache_flush()
    connection.execute("ROLLBACK; BEGIN")


def _prepare(path: str) -> None:
    """Refuses a foreign or newer file before anything, even its journal mode, is changed."""
    deadline = monotonic() + _BUSY_TIMEOUT_MS / 1000
    with closing(connect(path)) as connection:
        connection.set_busy_timeout(_BUSY_TIMEOUT_MS)
        with connection:
            check_format(connection)
        connection.pragma("page_size", _PAGE_BYTES)
        while True:
            try:
                connection.pragma("journal_mode", "wal")
                return
            except apsw.BusyError:  # this pragma does not wait for a lock by itself
                if monotonic() > deadline:
                    raise
                sleep(0.01)
