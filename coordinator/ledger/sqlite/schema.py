"""Opens a SQLite file, checks that it is a ledger, and brings it to the newest format."""

import apsw

from coordinator.ledger.migrations import SQLITE_STEPS, check_format_is_known
from shardboard.errors import FailedPreconditionError

FORMAT = len(SQLITE_STEPS)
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
    for step in SQLITE_STEPS[check_format(connection) :]:
        connection.execute(step)
    connection.pragma("application_id", _APPLICATION_ID)
    connection.pragma("user_version", FORMAT)


def mark_moved(connection: apsw.Connection) -> None:
    """Keeps coordinators off the file, because two ledgers that wrote to the same shards would clash."""
    connection.pragma("application_id", _MOVED_ID)
