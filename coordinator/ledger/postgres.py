"""A ledger in PostgreSQL, which coordinators on any number of hosts can share."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Self

import psycopg
from psycopg import Connection

from coordinator.ledger.base import RENEWALS, Ledger, Session, SortedCopy, T
from coordinator.ledger.postgres_pool import READ, WRITE, Pool, describe
from coordinator.ledger.postgres_schema import migrate
from coordinator.ledger.postgres_session import PostgresSession
from shardboard.errors import FailedPreconditionError
from sharding.keys import Point

_READERS = 4
_COMMIT_LANES = 4


class PostgresLedger(Ledger):
    kind = "postgresql"

    def __init__(self, url: str) -> None:
        self._url = url
        self._readers = Pool(url, "reader", _READERS)
        self._writer = Pool(url, "writer")
        self._renewer = Pool(url, "writer")
        self._lanes = [Pool(url, "writer") for _ in range(_COMMIT_LANES)]

    @classmethod
    async def open(cls, url: str) -> Self:
        ledger = cls(url)
        try:
            await ledger._writer.transact(WRITE, migrate)
        except BaseException as fault:
            await ledger.aclose()
            if isinstance(fault, psycopg.Error):
                raise FailedPreconditionError(f"cannot open the ledger: {describe(fault)}") from None
            raise
        return ledger

    async def write(self, work: Callable[[Session], T], lane: int | None = None) -> T:
        pool = (
            self._renewer if lane == RENEWALS else self._lanes[lane % _COMMIT_LANES] if lane else self._writer
        )
        return await pool.transact(WRITE, lambda connection: work(PostgresSession(connection, writing=True)))

    async def read(self, work: Callable[[Session], T]) -> T:
        return await self._readers.transact(READ, _reading(work))

    async def scan(self, work: Callable[[Session], T]) -> T:
        async with self._own_connection() as connection:
            return await connection.transact(READ, _reading(work))

    @asynccontextmanager
    async def sorted_copy(self, board_id: int) -> AsyncIterator[SortedCopy]:
        # WITH HOLD copies the rows at the commit, so a slow reader does not hold up vacuum.
        sql = f"""DECLARE standings NO SCROLL CURSOR WITH HOLD FOR
                  SELECT sort_key, player FROM scores WHERE board = {board_id:d} ORDER BY sort_key, player"""
        async with self._own_connection() as connection:
            await connection.transact(READ, lambda c: c.execute(sql.encode()))
            yield _SortedCopy(connection)

    @asynccontextmanager
    async def _own_connection(self) -> AsyncIterator[Pool]:
        connection = Pool(self._url, "scan")
        try:
            yield connection
        finally:
            await connection.aclose(interrupt=True)

    async def aclose(self) -> None:
        await self._readers.aclose(interrupt=True)
        for pool in (self._writer, self._renewer, *self._lanes):
            await pool.aclose()


class _SortedCopy:
    def __init__(self, connection: Pool) -> None:
        self._connection = connection

    async def next_points(self, limit: int) -> list[Point]:
        sql = f"FETCH {limit:d} FROM standings".encode()
        return await self._connection.transact(READ, lambda c: c.execute(sql, prepare=False).fetchall())


def _reading(work: Callable[[Session], T]) -> Callable[[Connection], T]:
    return lambda connection: work(PostgresSession(connection, writing=False))
