"""Checks that a PostgreSQL database can hold the ledger, and brings its schema to the newest format."""

from psycopg import Connection

from coordinator.ledger.migrations import POSTGRES_STEPS, check_format_is_known
from shardboard.errors import FailedPreconditionError

_MIGRATION_LOCK = int.from_bytes(b"ShBd")


def migrate(connection: Connection) -> None:
    """Call inside a write transaction. A ledger that is up to date needs no right to create anything."""
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        raise FailedPreconditionError(f"the ledger's database must have the encoding UTF8, not {encoding}")
    if _format(connection) == len(POSTGRES_STEPS):
        return
    connection.execute("SET LOCAL lock_timeout = 0")
    connection.execute("SELECT pg_advisory_xact_lock(%s)", (_MIGRATION_LOCK,))
    if found := _format(connection):
        # Running coordinators wait, and then see the new version.
        connection.execute("LOCK boards, matches" if found > 1 else "LOCK boards")
    elif not connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'shardboard'").rowcount:
        connection.execute("CREATE SCHEMA shardboard")
    for step in POSTGRES_STEPS[found:]:
        connection.execute(step)
    connection.execute("UPDATE shardboard.format SET version = %s", (len(POSTGRES_STEPS),))


def check_version(found: int) -> int:
    check_format_is_known("the PostgreSQL ledger", found, len(POSTGRES_STEPS))
    return found


def _format(connection: Connection) -> int:
    rows = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'shardboard'")
    tables = {name for (name,) in rows}
    if not tables:
        return 0
    if "format" not in tables:
        raise FailedPreconditionError("the schema `shardboard` holds some other program's tables")
    return check_version(next(connection.execute("SELECT version FROM shardboard.format"))[0])
