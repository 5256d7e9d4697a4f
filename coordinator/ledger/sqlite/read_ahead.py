"""Has the operating system cache the pages that a queued write will need.

SQLite's one writer waits for the disk once for each page that is not cached. A disk serves many reads at
once, so several threads read the same rows while the commit before is still running.
"""

import resource
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue

import apsw

from coordinator.ledger import claims
from coordinator.ledger.sqlite.dialect import SqliteDialect
from coordinator.ledger.sqlite.schema import connect

_THREADS = 4
_MIN_PLAYERS = 32
# Blocks have 512 bytes, so this is about one page from the disk for every second player.
_MIN_BLOCKS_PER_PLAYER = 4


class ReadAhead:
    def __init__(self, path: str) -> None:
        self._all = [connect(path) for _ in range(_THREADS)]
        self._free: SimpleQueue[apsw.Connection] = SimpleQueue()
        self._threads = ThreadPoolExecutor(_THREADS, "read ahead")
        self._reads: list[Future[None]] = []
        self._blocks_read = 0
        self._is_closed = False
        for connection in self._all:
            self._free.put(connection)

    def start(self, board_id: int, players: Sequence[str]) -> None:
        """It does nothing unless the disk is being read, because on a cached ledger it would waste time."""
        if len(players) < _MIN_PLAYERS or self._is_closed or not all(read.done() for read in self._reads):
            return
        before, self._blocks_read = self._blocks_read, resource.getrusage(resource.RUSAGE_SELF).ru_inblock
        if self._blocks_read - before > _MIN_BLOCKS_PER_PLAYER * len(players):
            # Last player first, so that the threads are of use even if the writer has begun.
            parts = (players[-1 - part :: -_THREADS] for part in range(_THREADS))
            self._reads = [self._threads.submit(self._read, board_id, part) for part in parts]

    def close(self) -> None:
        self._is_closed = True
        self._threads.shutdown()
        for connection in self._all:
            connection.close()

    def _read(self, board_id: int, players: Sequence[str]) -> None:
        """Nobody looks at an error here, because the write will meet it too."""
        connection = self._free.get()
        try:
            claims.read(SqliteDialect(connection), board_id, players)
        finally:
            self._free.put(connection)
