"""The PostgreSQL schema. A released step is never edited: a change is a new step at the end."""

from psycopg import Connection

from coordinator.ledger.base import check_format_is_known
from coordinator.ledger.contest_schema import POSTGRES_CONTESTS
from coordinator.ledger.view_schema import POSTGRES_VIEWS
from shardboard.errors import FailedPreconditionError

# The tables and columns are those of sqlite_schema.py. "C" orders ids bytewise, as Redis does.
STEPS = (
    b"""
    CREATE TABLE format (version integer NOT NULL);
    INSERT INTO format VALUES (0);
    CREATE TABLE boards (
        id integer PRIMARY KEY,
        name text COLLATE "C" UNIQUE,
        state text NOT NULL
    );
    CREATE TABLE scores (
        board integer NOT NULL,
        player text COLLATE "C" NOT NULL,
        sort_key bigint NOT NULL,
        PRIMARY KEY (board, player)
    ) WITH (fillfactor = 90);  -- room for a new key on the same page, which spares the index
    CREATE TABLE events (
        board integer NOT NULL,
        event_id text COLLATE "C" NOT NULL,
        player text COLLATE "C" NOT NULL,
        is_delta smallint NOT NULL,
        amount bigint NOT NULL,
        time bigint,
        subscore bigint,
        accepted_at bigint NOT NULL,
        PRIMARY KEY (board, event_id, player)
    );
    CREATE INDEX events_by_age ON events (accepted_at);
    CREATE TABLE log (
        board integer NOT NULL,
        last bigint NOT NULL,
        written_at double precision NOT NULL,
        keys bytea NOT NULL,
        players bytea NOT NULL,
        PRIMARY KEY (board, last)
    );
    -- Rows live for minutes, so compressing them would cost more than it saves.
    ALTER TABLE log ALTER keys SET STORAGE EXTERNAL, ALTER players SET STORAGE EXTERNAL;
    CREATE TABLE histograms (
        board integer PRIMARY KEY,
        position bigint NOT NULL,
        counted_at bigint NOT NULL,
        sketch bytea NOT NULL
    );
    CREATE TABLE leases (
        board integer NOT NULL,
        name text NOT NULL,
        holder text NOT NULL,
        job text NOT NULL,
        pin bigint NOT NULL,
        done bigint NOT NULL,
        total bigint NOT NULL,
        expires_at double precision NOT NULL,
        PRIMARY KEY (board, name)
    );
    """,
    POSTGRES_CONTESTS,
    POSTGRES_VIEWS,
)

_MIGRATION_LOCK = int.from_bytes(b"ShBd")


def migrate(connection: Connection) -> None:
    """Call inside a write transaction. A ledger that is up to date needs no right to create anything."""
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        raise FailedPreconditionError(f"the ledger's database must have the encoding UTF8, not {encoding}")
    if _format(connection) == len(STEPS):
        return
    connection.execute("SET LOCAL lock_timeout = 0")
    connection.execute("SELECT pg_advisory_xact_lock(%s)", (_MIGRATION_LOCK,))
    if found := _format(connection):
        # Running coordinators wait, and then see the new version.
        connection.execute("LOCK boards, matches" if found > 1 else "LOCK boards")
    elif not connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'shardboard'").rowcount:
        connection.execute("CREATE SCHEMA shardboard")
    for step in STEPS[found:]:
        connection.execute(step)
    connection.execute("UPDATE shardboard.format SET version = %s", (len(STEPS),))


def check_version(found: int) -> int:
    check_format_is_known("the PostgreSQL ledger", found, len(STEPS))
    return found


def _format(connection: Connection) -> int:
    rows = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'shardboard'")
    tables = {name for (name,) in rows}
    if not tables:
        return 0
    if "format" not in tables:
        raise FailedPreconditionError("the schema `shardboard` holds some other program's tables")
    return check_version(next(connection.execute("SELECT version FROM shardboard.format"))[0])
