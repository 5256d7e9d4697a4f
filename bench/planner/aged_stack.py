"""A stack whose ledger can be aged, dropped from the caches, and moved to PostgreSQL."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from io import FileIO
from pathlib import Path

import psutil

from bench.planner.ledger_sizes import postgres_table_bytes, sqlite_table_bytes
from bench.population import Population
from bench.stack import Stack
from bench.sustained import aging
from coordinator.ledger import open_ledger
from coordinator.ledger.sqlite.schema import connect
from coordinator.ledger.transfer import move_to_postgres
from coordinator.local.postgres import LocalPostgres

CAN_EVICT = sys.platform == "linux"
_BUSY_TIMEOUT_MS = 60_000


class AgedStack(Stack):
    _postgres: LocalPostgres | None = None
    _file: FileIO | None = None

    async def age(self, population: Population, events: int) -> None:
        """The ledger must hold one board, and no view."""
        async with self._alone() as path:
            aging.fill_players(path, population, events)

    async def evict(self) -> None:
        """Drops the SQLite ledger from the coordinator's caches and from the operating system's."""
        await asyncio.to_thread(self._evict)

    def _evict(self) -> None:
        path = self.folder / "ledger.db"
        with closing(connect(str(path), create=False)) as connection:
            connection.set_busy_timeout(_BUSY_TIMEOUT_MS)
            # A connection empties its cache when another has committed, even if that changed nothing.
            connection.pragma("user_version", connection.pragma("user_version"))
        # It stays open, because closing any descriptor would drop this process's locks on the file.
        self._file = self._file or FileIO(path)
        os.fsync(self._file)  # A dirty page cannot be dropped.
        if sys.platform == "linux":
            os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    async def move_to(self, postgres: LocalPostgres) -> None:
        """The server must outlive the stack, which needs its ledger to find the Redis keys to free."""
        async with self._alone() as path:
            move_to_postgres(path, postgres.url(), lambda *_: None)
            self._postgres, self._ledger_url = postgres, postgres.url()
            # A move leaves the sweep behind, and it has to be due here too.
            postgres.execute("UPDATE shardboard.event_sweep SET started_at = 0, board = NULL")
            postgres.execute("VACUUM")

    def table_bytes(self, table: str) -> int:
        if self._postgres:
            return postgres_table_bytes(self._postgres, table)
        return sqlite_table_bytes(self.folder / "ledger.db", table)

    def table_rows(self, table: str) -> int:
        if self._postgres:
            return int(self._postgres.execute(f"SELECT count(*) FROM shardboard.{table}")[0][0])
        with closing(connect(str(self.folder / "ledger.db"), create=False)) as file:
            return int(file.execute(f"SELECT count(*) FROM {table}").get)

    def postgres_seconds(self) -> tuple[float, float, float]:
        """Totals so far: the server's CPU time, and the time that commits spent locked and scoring."""
        if not self._postgres:
            return 0, 0, 0
        pid_file = self._postgres.execute("SELECT pg_read_file('postmaster.pid')")[0][0]
        phases = self._process.counter("shardboard_commit_phase_seconds_total", "phase")
        cpu_s = _family_cpu_s(psutil.Process(int(pid_file.split()[0])))
        return cpu_s, phases.get("locked", 0), phases.get("scoring", 0)

    async def __aexit__(self, *_: object) -> None:
        try:
            await super().__aexit__()
        finally:
            await self._ledger.aclose()
            if self._file:
                self._file.close()

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[Path]:
        """Serves again even after an error, because only a coordinator can free the keys in Redis."""
        await self._serving.aclose()
        await self._ledger.aclose()
        try:
            yield self.folder / "ledger.db"
        finally:
            self._ledger = await open_ledger(self._ledger_url)
            await self._serve()


def _family_cpu_s(server: psutil.Process) -> float:
    """A backend's time passes to the server when it ends, so a reading that straddles an end is repeated."""
    while True:
        backends = server.children()
        try:
            total = sum(server.cpu_times()[:4]) + sum(sum(backend.cpu_times()[:2]) for backend in backends)
        except psutil.NoSuchProcess:
            continue
        if set(backends) == set(server.children()):
            return float(total)
