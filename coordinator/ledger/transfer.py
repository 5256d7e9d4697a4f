"""Moves a SQLite ledger into an empty PostgreSQL one, all or nothing."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import apsw
import psycopg

from coordinator.base.urls import check_credentials_are_quoted
from coordinator.ledger import POSTGRES_SCHEMES, migrations
from coordinator.ledger.postgres import schema as postgres_schema
from coordinator.ledger.postgres.pool import connect, describe
from coordinator.ledger.sqlite import schema as sqlite_schema
from shardboard.errors import FailedPreconditionError, InvalidArgumentError

# Work in progress is left behind: whoever was doing it has stopped.
_TABLES = [table for table in migrations.TABLES if table not in ("leases", "event_sweep")]
_REPORT_ROWS = 50_000


def move_to_postgres(path: Path, url: str, report: Callable[[int, int], None]) -> dict[str, int]:
    """Returns the rows in each table. The file keeps its data, but is marked so that nobody serves it."""
    if not url.startswith(POSTGRES_SCHEMES):
        raise InvalidArgumentError("SHARDBOARD_LEDGER_URL must name the PostgreSQL ledger to move to")
    check_credentials_are_quoted("ledger_url", url)
    try:
        with closing(_alone_with(path)) as source, connect(url, "scan") as target:
            counts = {table: source.execute(f"SELECT count(*) FROM {table}").get for table in _TABLES}
            boards = source.execute("SELECT count(*) FROM boards WHERE name NOT LIKE '%/%'").get  # not views
            with target.transaction():
                postgres_schema.migrate(target)
                _copy(source, target, counts, report)
            sqlite_schema.mark_moved(source)
            source.execute("COMMIT")
            target.execute(f"ANALYZE {', '.join(_TABLES)}".encode())
    except apsw.BusyError:
        raise FailedPreconditionError(f"{path} is in use: stop every coordinator first") from None
    except apsw.Error as fault:
        raise FailedPreconditionError(f"cannot read the ledger {path}: {fault}") from None
    except psycopg.Error as fault:
        raise FailedPreconditionError(f"cannot write to PostgreSQL: {describe(fault)}") from None
    return counts | {"boards": boards}


def _alone_with(path: Path) -> apsw.Connection:
    """The exclusive lock cannot be had while any coordinator has the file open, even an idle one."""
    source = sqlite_schema.connect(str(path), create=False)
    try:
        source.pragma("locking_mode", "exclusive")
        source.execute("BEGIN EXCLUSIVE")
        if not sqlite_schema.check_format(source):
            raise FailedPreconditionError(f"{path} is empty, and not a ledger")
        sqlite_schema.migrate(source)
    except BaseException:
        source.close()
        raise
    return source


def _copy(
    source: apsw.Connection,
    target: psycopg.Connection,
    counts: dict[str, int],
    report: Callable[[int, int], None],
) -> None:
    for table in ("boards", "matches"):
        target.execute(f"LOCK {table} IN EXCLUSIVE MODE".encode())
        if target.execute(f"SELECT 1 FROM {table} LIMIT 1".encode()).rowcount:
            raise FailedPreconditionError(
                f"the PostgreSQL ledger has {table} already: move into an empty one"
            )
    done, total = 0, sum(counts.values())
    for table in _TABLES:
        columns = target.execute(f"SELECT * FROM {table} LIMIT 0".encode()).description or []
        names, cursor = ", ".join(column.name for column in columns), target.cursor()
        with cursor.copy(f"COPY {table} FROM STDIN (FORMAT binary)".encode()) as copy:
            copy.set_types([column.type_code for column in columns])
            for row in source.execute(f"SELECT {names} FROM {table}"):
                copy.write_row(row)
                if (done := done + 1) % _REPORT_ROWS == 0:
                    report(done, total)
        if cursor.rowcount != counts[table]:
            raise FailedPreconditionError(
                f"copied {cursor.rowcount:,} of the {counts[table]:,} rows of {table}"
            )
