"""Connections to PostgreSQL, and the threads that use them. Driver errors stop here."""

import asyncio
import os
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import LifoQueue

import psycopg
from psycopg import Connection
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import DiskFull, IdleInTransactionSessionTimeout, LockNotAvailable, ReadOnlySqlTransaction
from psycopg.pq import TransactionStatus

from coordinator.ledger.base import T
from coordinator.ledger.disk import DiskFullError
from coordinator.ledger.postgres.watchdog import Watchdog
from shardboard.errors import FailedPreconditionError, InvalidArgumentError, UnavailableError

STALL_S = 5
"""How long a coordinator may sit on a board's lock, doing nothing, while another waits for it."""

# READ WRITE is left out: it would override `default_transaction_read_only`, which fences an old primary.
WRITE = b"BEGIN ISOLATION LEVEL READ COMMITTED"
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

# The idle timeout ends a paused coordinator's transaction, which would keep vacuum from the busiest rows.
_SET_UP = f"""
    SET search_path = shardboard;
    SET jit = off;
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET idle_in_transaction_session_timeout = '60s';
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

_FAULTS = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    ReadOnlySqlTransaction,
    IdleInTransactionSessionTimeout,
)


def connect(url: str, purpose: str) -> Connection:
    refuse_transaction_pooling(url)
    return _set_up(_log_in(url, purpose), purpose)


def _log_in(url: str, purpose: str) -> Connection:
    try:
        given = conninfo_to_dict(url)
    except (psycopg.Error, ValueError):  # its message would quote the password
        raise InvalidArgumentError(
            "ledger_url must look like postgresql://user:password@host/database"
        ) from None
    options = _DEFAULTS | given | {"application_name": f"shardboard {purpose}", "client_encoding": "UTF8"}
    return Connection.connect(autocommit=True, **options)  # type: ignore[arg-type]


def _set_up(connection: Connection, purpose: str) -> Connection:
    # A plan made while a table was tiny would go on scanning it as it grew.
    by_index = "" if purpose == "scan" else "SET enable_seqscan = off; SET enable_bitmapscan = off;"
    connection.execute((_SET_UP + by_index).encode())
    return connection


def refuse_transaction_pooling(url: str) -> None:
    """A pooler in transaction mode would hand our settings, cursors and prepared statements to others.

    It shows by serving one connection from two processes, or two connections from one.
    """

    def server_process(connection: Connection) -> int:
        return int(next(connection.execute("SELECT pg_backend_pid()", prepare=False))[0])

    with _log_in(url, "check") as first:
        if server_process(first) == first.info.backend_pid:  # a pooler makes up the id that it announces
            return
        with _log_in(url, "check") as second:
            ours, theirs = set(), set()
            for _ in range(5):
                ours |= {server_process(first), server_process(first)}
                theirs.add(server_process(second))
    if len(ours) > 1 or len(theirs) > 1 or ours == theirs:
        raise FailedPreconditionError(
            "ledger_url leads to a connection pooler in transaction or statement mode: "
            "connect to PostgreSQL itself, or set PgBouncer's pool_mode to session"
        )


def describe(fault: psycopg.Error) -> str:
    return str(fault).partition("\n")[0]


def unavailable(fault: psycopg.Error) -> UnavailableError:
    kind = DiskFullError if isinstance(fault, DiskFull) else UnavailableError
    return kind(f"the ledger: {describe(fault)}")


class Pool:
    """A fixed number of threads, each with a connection when it needs one. One thread keeps call order."""

    def __init__(self, url: str, purpose: str, watchdog: Watchdog, count: int = 1) -> None:
        self._url = url
        self._purpose = purpose
        self._watchdog = watchdog
        self._threads = ThreadPoolExecutor(count, "ledger")
        self._free: LifoQueue[Connection | None] = LifoQueue(count)
        # Our own duplicate of each socket, because libpq may close its descriptor at any moment.
        self._sockets: dict[Connection, socket.socket] = {}
        self._sockets_lock = threading.Lock()
        self._closing = self._interrupted = False
        for _ in range(count):
            self._free.put(None)

    async def transact(self, begin: bytes, work: Callable[[Connection], T], *, watched: bool = True) -> T:
        if self._closing:
            raise UnavailableError("the ledger is closed")
        try:
            if not watched:
                return await asyncio.wrap_future(self._threads.submit(self._transact, begin, work))
            async with self._watchdog.watch() as call:
                running = self._threads.submit(self._transact, begin, work, call.expired)
                return await asyncio.wrap_future(running)
        except _FAULTS as fault:
            raise unavailable(fault) from None

    def ping(self) -> Future[None]:
        return self._threads.submit(self._transact, READ, lambda _: None)

    def _transact(
        self, begin: bytes, work: Callable[[Connection], T], given_up: Callable[[], bool] = lambda: False
    ) -> T:
        connection = self._free.get()
        try:
            if not (connection and self._begin_again(connection, begin)):
                connection = self._begin_anew(begin, given_up)
            self._watchdog.note_answer()
            try:
                return self._attempt(connection, work)
            except LockNotAvailable:
                connection.execute(_END_STALLED)
                connection.execute(begin)
                return self._attempt(connection, work)
        finally:
            self._free.put(connection)

    def _begin_again(self, connection: Connection, begin: bytes) -> bool:
        """Closes the connection if, while it lay idle, its server has restarted or has been fenced."""
        with suppress(*_FAULTS):
            connection.execute(begin)
            # Reads leave a fenced server too, since it lacks what its successor has committed.
            if connection.info.parameter_status("default_transaction_read_only") != "on":
                return True
        self._discard(connection)
        return False

    def _begin_anew(self, begin: bytes, given_up: Callable[[], bool]) -> Connection:
        if self._interrupted:
            raise UnavailableError("the ledger is closed")
        connection = _log_in(self._url, self._purpose)
        with self._sockets_lock:
            self._sockets[connection] = socket.socket(fileno=os.dup(connection.fileno()))
        try:
            if self._interrupted or given_up():  # logging in can outlast a hang
                raise UnavailableError("the ledger did not answer in time")
            _set_up(connection, self._purpose).execute(begin)
        except BaseException:
            self._discard(connection)
            raise
        return connection

    def _attempt(self, connection: Connection, work: Callable[[Connection], T]) -> T:
        try:
            result = work(connection)
            connection.commit()
            return result
        except ReadOnlySqlTransaction:
            connection.close()  # the next one goes to a host that takes writes
            raise
        finally:
            if connection.info.transaction_status != TransactionStatus.IDLE:
                with suppress(*_FAULTS):
                    connection.rollback()

    def _discard(self, connection: Connection) -> None:
        with self._sockets_lock:
            if duplicate := self._sockets.pop(connection, None):
                duplicate.close()
        connection.close()

    def disconnect(self) -> None:
        """Breaks every connection, which wakes the threads that wait on them. It does not block."""
        with self._sockets_lock:
            for duplicate in self._sockets.values():
                with suppress(OSError):
                    duplicate.shutdown(socket.SHUT_RDWR)

    async def aclose(self, *, interrupt: bool = False) -> None:
        """Waits for the work in progress, unless `interrupt` is set or the server hangs."""
        self._closing = True
        if not interrupt:
            with suppress(UnavailableError):
                async with self._watchdog.watch():
                    await asyncio.to_thread(self._threads.shutdown)
        await asyncio.to_thread(self._close)

    def _close(self) -> None:
        self._interrupted = True
        for connection in list(self._sockets):
            with suppress(psycopg.Error):
                if connection.info.transaction_status == TransactionStatus.ACTIVE:
                    connection.cancel_safe(timeout=1)
        if not self._free.full():
            self.disconnect()  # or the work would go on to its next statement
        self._threads.shutdown()
        for connection in list(self._sockets):
            self._discard(connection)
