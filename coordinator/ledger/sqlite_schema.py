"""The SQLite schema. A released step is never edited: a change is a new step at the end."""

import apsw

from coordinator.ledger.base import check_format_is_known
from coordinator.ledger.contest_schema import SQLITE_CONTESTS
from coordinator.ledger.view_schema import SQLITE_VIEWS
from shardboard.errors import FailedPreconditionError

_STEPS = (
    """
    CREATE TABLE boards (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT UNIQUE,  -- NULL once deleted
        state TEXT NOT NULL  -- BoardState as JSON
    );
    CREATE TABLE scores (
        board INTEGER NOT NULL,
        player TEXT NOT NULL,
        sort_key INTEGER NOT NULL,
        PRIMARY KEY (board, player)
    ) WITHOUT ROWID;
    CREATE TABLE events (
        board INTEGER NOT NULL,
        event_id TEXT NOT NULL,
        player TEXT NOT NULL,
        is_delta INTEGER NOT NULL,
        amount INTEGER NOT NULL,
        time INTEGER,
        subscore INTEGER,
        accepted_at INTEGER NOT NULL,
        PRIMARY KEY (board, event_id, player)
    ) WITHOUT ROWID;
    CREATE INDEX events_by_age ON events (accepted_at);
    CREATE TABLE log (
        board INTEGER NOT NULL,
        last INTEGER NOT NULL,  -- the position of the commit's last change
        written_at REAL NOT NULL,
        keys BLOB NOT NULL,  -- MessagePack: [old keys, new keys]
        players BLOB NOT NULL  -- MessagePack: [ids]
    );
    CREATE UNIQUE INDEX log_by_position ON log (board, last);
    CREATE TABLE histograms (
        board INTEGER PRIMARY KEY,
        position INTEGER NOT NULL,
        counted_at INTEGER NOT NULL,
        sketch BLOB NOT NULL
    );
    CREATE TABLE leases (
        board INTEGER NOT NULL,
        name TEXT NOT NULL,
        holder TEXT NOT NULL,
        job TEXT NOT NULL,
        pin INTEGER NOT NULL,
        done INTEGER NOT NULL,
        total INTEGER NOT NULL,
        expires_at REAL NOT NULL,
        PRIMARY KEY (board, name)
    ) WITHOUT ROWID;
    """,
    SQLITE_CONTESTS,
    SQLITE_VIEWS,
)

FORMAT = len(_STEPS)
_APPLICATION_ID = int.from_bytes(b"ShBd")
_MOVED_ID = int.from_bytes(b"ShBm")


def connect(path: str, *, create: bool = True) -> apsw.Connection:
    flags = apsw.SQLITE_OPEN_READWRITE | (apsw.SQLITE_OPEN_CREATE if create else 0)
    connection = apsw.Connection(path, flags=flags)
    # On macOS a plain fsync leaves the data in the drive's cache. This covers commits and checkpoints, and
    # every connection needs it, because the last one to close runs a checkpoint.
    connection.pragma("fullfsync", 1)
    return connection


def check_format(connection: apsw.Connection) -> int:
    """The file's format, 0 if it is empty. Raises if this version must not touch it."""
    found: int = connection.pragma("user_version")
    in_use = connection.execute("SELECT count(*) FROM sqlite_schema").get
    owner = connection.pragma("application_id")
    if owner == _MOVED_ID:
        raise FailedPreconditionError(f"the ledger {connection.filename} has been moved to PostgreSQL")
    if in_use and owner != _APPLICATION_ID:
        raise FailedPreconditionError(f"{connection.filename} is some other program's database")
    check_format_is_known(f"the ledger {connection.filename}", found, FORMAT)
    return found


def migrate(connection: apsw.Connection) -> None:
    """Call inside a write transaction."""
    for step in _STEPS[check_format(connection) :]:
        connection.execute(step)
    connection.pragma("application_id", _APPLICATION_ID)
    connection.pragma("user_version", FORMAT)


def mark_moved(connection: apsw.Connection) -> None:
    """Two ledgers that wrote to the same shards would each undo the other."""
    connection.pragma("application_id", _MOVED_ID)
