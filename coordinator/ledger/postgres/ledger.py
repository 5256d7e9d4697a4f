"""Gives each kind of transaction its own connections, so that none waits behind another kind."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from time import perf_counter
from typing import Self

import anyio
import psycopg
from psycopg import Connection

from coordinator.base import metrics
from coordinator.ledger.base import DEFERRED, RENEWALS, Ledger, Scan, T
from coordinator.ledger.disk import Disk
from coordinator.ledger.postgres.checks import old_snapshot, take_disk_space
from coordinator.ledger.postgres.dialect import PostgresDialect
from coordinator.ledger.postgres.pool import (
    READ,
    WRITE,
    Pool,
    describe,
    refuse_transaction_pooling,
    unavailable,
)
from coordinator.ledger.postgres.schema import migrate
from coordinator.ledger.postgres.watchdog import Watchdog
from coordinator.ledger.session import Session
from shardboard.errors import FailedPreconditionError

_READERS = 4
_COMMIT_LANES = 4
_SCORING, _WAITING, _LOCKED = map(metrics.COMMIT_PHASE_SECONDS.labels, ("scoring", "waiting", "locked"))


class PostgresLedger(Ledger):
    kind = "postgresql"

    def __init__(self, url: str) -> None:
        self._url = url
        self._watchdog = watchdog = Watchdog(lambda: self._pinger.ping(), self._disconnect)
        self._pinger: Pool = Pool(url, "watchdog", watchdog)
        self._readers = Pool(url, "reader", watchdog, _READERS)
        self._own_lanes = {lane: Pool(url, "writer", watchdog) for lane in (None, RENEWALS, DEFERRED)}
        self._board_lanes = [Pool(url, "writer", watchdog) for _ in range(_COMMIT_LANES)]
        self._writers = [*self._own_lanes.values(), *self._board_lanes]
        self._scans: set[Pool] = set()
        self._addresses: dict[int, str] = {}
        self.disk = Disk(lambda: self._readers.transact(READ, take_disk_space))

    @classmethod
    async def open(cls, url: str) -> Self:
        ledger = cls(url)
        try:
            await asyncio.to_thread(refuse_transaction_pooling, url)
            # Connected ahead of need, so that a slow login is not taken for a hang.
            await ledger._pinger.transact(READ, lambda _: None, watched=False)
            await ledger._own_lanes[None].transact(WRITE, migrate)
        except BaseException as fault:
            await ledger.aclose()
            if isinstance(fault, psycopg.OperationalError):
                raise unavailable(fault) from None
            if isinstance(fault, psycopg.Error):
                raise FailedPreconditionError(f"cannot open the ledger: {describe(fault)}") from None
            raise
        return ledger

    async def write(self, work: Callable[[Session], T], lane: int | None = None) -> T:
        pool = self._own_lanes.get(lane) or self._board_lanes[(lane or 0) % _COMMIT_LANES]
        return await self.disk.watch(pool.transact(WRITE, partial(self._write, work)))

    def _write(self, work: Callable[[Session], T], connection: Connection) -> T:
        started, sql = perf_counter(), PostgresDialect(connection, self._addresses, writing=True)
        result = work(Session(sql))
        if sql.scored_at and sql.locked_at:
            connection.commit()  # The lock is held until this returns.
            _SCORING.inc(sql.scored_at - started)
            _WAITING.inc(sql.locked_at - sql.scored_at)
            _LOCKED.inc(perf_counter() - sql.locked_at)
        return result

    async def read(self, work: Callable[[Session], T]) -> T:
        return await self._readers.transact(READ, self._in_session(work))

    @asynccontextmanager
    async def scans(self) -> AsyncIterator[Scan]:
        connection = Pool(self._url, "scan", self._watchdog)
        self._scans.add(connection)
        try:
            yield lambda work: connection.transact(READ, self._in_session(work))
        finally:
            self._scans.remove(connection)
            with anyio.CancelScope(shield=True):
                await connection.aclose(interrupt=True)

    async def old_snapshot(self) -> str | None:
        return await self._readers.transact(READ, old_snapshot)

    def _in_session(self, work: Callable[[Session], T]) -> Callable[[Connection], T]:
        return lambda c: work(Session(PostgresDialect(c, self._addresses, writing=False)))

    def _disconnect(self) -> None:
        for pool in (self._pinger, self._readers, *self._writers, *self._scans):
            pool.disconnect()

    async def aclose(self) -> None:
        self.disk.close()
        await asyncio.gather(self._readers.aclose(interrupt=True), *(pool.aclose() for pool in self._writers))
        self._watchdog.stop()
        await self._pinger.aclose(interrupt=True)
