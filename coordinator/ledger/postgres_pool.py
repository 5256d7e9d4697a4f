"""Connections to PostgreSQL, and the threads that use them. Driver errors stop here."""

import asyncio
import os
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import LifoQueue

import psycopg
from psycopg import Connection
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import LockNotAvailable, ReadOnlySqlTransaction
from psycopg.pq import TransactionStatus

from coordinator.ledger.base import T
from shardboard.errors import InvalidArgumentError, UnavailableError

STALL_S = 5
"""How long a coordinator may sit on a board's lock, doing nothing, while another waits for it."""

WRITE = b"BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE"
READ = b"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

# A peer that vanishes without a word must not hold a thread, or a snapshot, for the kernel's two hours.
_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "15000",
    "target_session_attrs": "read-write",
}

_SET_UP = f"""
    SET search_path = shardboard;
    SET jit = off;
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET lock_timeout = '{STALL_S}s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
"""

# A timeout on idle transactions would miss a coordinator that was paused in the middle of a COPY.
_END_STALLED = f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name = 'shardboard writer'
    AND xact_start IS NOT NULL AND wait_event_type = 'Client'
    AND state_change < statement_timestamp() - interval '{STALL_S / 2} s'
""".encode()

_FAULTS = (psycopg.OperationalError, psycopg.InterfaceError, ReadOnlySqlTransaction)


def connect(url: str, purpose: str) -> Connection:
    try:
        given = conninfo_to_dict(url)
    except (psycopg.Error, ValueError):  # its message would quote the password
        raise InvalidArgumentError(
            "ledger_url must look like postgresql://user:password@host/database"
        ) from None
    options = _DEFAULTS | given | {"application_name": f"shardboard {purpose}", "client_encoding": "UTF8"}
    connection = Connection.connect(autocommit=True, **options)  # type: ignore[arg-type]
    # A plan made while a table was tiny would go on scanning it as it grew.
    by_index = "" if purpose == "scan" else "SET enable_seqscan = off; SET enable_bitmapscan = off;"
    # A paused reader's snapshot would keep vacuum from the busiest rows.
    impatient = "SET idle_in_transaction_session_timeout = '60s';" if purpose == "reader" else ""
    connection.execute((_SET_UP + by_index + impatient).encode())
    return connection


def describe(fault: psycopg.Error) -> str:
    return str(fault).partition("\n")[0]


class Pool:
    """A fixed number of threads, each with a connection when it needs one. One thread keeps call order."""

    def __init__(self, url: str, purpose: str, count: int = 1) -> None:
        self._url = url
        self._purpose = purpose
        self._threads = ThreadPoolExecutor(count, "ledger")
        self._free: LifoQueue[Connection | None] = LifoQueue()
        self._busy: set[Connection] = set()
        self._closing = False
        for _ in range(count):
            self._free.put(None)

    async def transact(self, begin: bytes, work: Callable[[Connection], T]) -> T:
        if self._closing:
            raise UnavailableError("the ledger is closed")
        try:
            return await asyncio.wrap_future(self._threads.submit(self._transact, begin, work))
        except _FAULTS as fault:
            raise UnavailableError(f"the ledger: {describe(fault)}") from None

    def _transact(self, begin: bytes, work: Callable[[Connection], T]) -> T:
        connection = self._free.get()
        try:
            connection = self._begun(connection, begin)
            self._busy.add(connection)
            try:
                return self._attempt(connection, work)
            except LockNotAvailable:
                connection.execute(_END_STALLED)
                connection.execute(begin)
                return self._attempt(connection, work)
        finally:
            self._busy.discard(connection)
            self._free.put(connection)

    def _begun(self, connection: Connection | None, begin: bytes) -> Connection:
        if connection:
            with suppress(*_FAULTS):  # the server may have restarted while it lay idle
                connection.execute(begin)
                return connection
            connection.close()
        connection = connect(self._url, self._purpose)
        connection.execute(begin)
        return connection

    def _attempt(self, connection: Connection, work: Callable[[Connection], T]) -> T:
        try:
            result = work(connection)
            connection.commit()
            return result
        finally:
            if connection.info.transaction_status != TransactionStatus.IDLE:
                with suppress(*_FAULTS):
                    connection.rollback()

    async def aclose(self, *, interrupt: bool = False) -> None:
        """`interrupt` cuts work in progress short, and does not wait for it."""
        self._closing = True
        await asyncio.to_thread(self._close, interrupt)

    def _close(self, interrupt: bool) -> None:
        for connection in list(self._busy) if interrupt else ():
            with suppress(psycopg.Error, OSError), socket.socket(fileno=os.dup(connection.fileno())) as wire:
                connection.cancel_safe(timeout=1)
                wire.shutdown(socket.SHUT_RDWR)  # or the work would go on to its next statement
        self._threads.shutdown()
        while not self._free.empty():
            if idle := self._free.get():
                idle.close()
