"""Copies the WAL into the database file beside the writer, so that no commit waits long for it.

SQLite reuses the WAL only after a checkpoint during which nothing was committed. So when the WAL is long,
the writer runs one checkpoint itself. The background thread has done most of the copying by then.
A long read keeps pages from being copied. The background thread clears that backlog too, before the writer
takes its turn, or the first commit after the read would wait for all of it.
"""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

import apsw

from coordinator.ledger.sqlite.schema import connect

_PASS_PAGES = 512
_RESTART_PAGES = 16_384
_BACKLOG_PAGES = 4_096


class Checkpoints:
    def __init__(self, path: str) -> None:
        self._connection = connect(path)
        # SQLite opens it, because closing a descriptor of our own would drop this process's locks on it.
        self._file = apsw.VFSFile("", path, [apsw.SQLITE_OPEN_MAIN_DB | apsw.SQLITE_OPEN_READWRITE, 0])
        self._thread = ThreadPoolExecutor(1, "checkpoint")
        self._pass: Future[None] = self._thread.submit(lambda: None)
        self._started_at_pages = 0
        self._is_held_back = False

    def note_commit(self, writer: apsw.Connection, _: str, wal_pages: int) -> int:
        """The writer's WAL hook. The commit is durable by now, so nothing here may fail it."""
        has_work = self._is_held_back or abs(wal_pages - self._started_at_pages) >= _PASS_PAGES
        if wal_pages >= _RESTART_PAGES and not self._is_held_back:
            wait([self._pass])
            self._checkpoint(writer)
        elif has_work and self._pass.done():
            self._started_at_pages = wal_pages
            self._pass = self._thread.submit(self._copy_and_sync)
        return apsw.SQLITE_OK

    def close(self) -> None:
        self._thread.shutdown()
        self._file.xClose()
        self._connection.close()

    def _copy_and_sync(self) -> None:
        """SQLite skips the sync if a commit came meanwhile, which would leave it to the writer."""
        self._connection.pragma("user_version")  # Until it has read the file, its checkpoints do nothing.
        self._checkpoint(self._connection)
        self._file.xSync(apsw.SQLITE_SYNC_FULL)

    def _checkpoint(self, connection: apsw.Connection) -> None:
        with suppress(apsw.Error):  # a later commit tries again
            pages, copied = connection.wal_checkpoint()
            self._is_held_back = pages - copied > _BACKLOG_PAGES
