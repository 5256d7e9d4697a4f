"""What can be wrong with a PostgreSQL server that answers."""

from psycopg import Connection

from coordinator.ledger.disk import PROBE_BYTES

_OLD_SNAPSHOT_TRANSACTIONS = 10_000

# Any role may read these columns, while the start time of another role's transaction is hidden.
# A transaction that has written holds back the snapshots of all databases, so on a tie it is the cause.
_OLDEST_SNAPSHOT = """
    WITH sessions AS (
        SELECT format('process %s (%s, role %s)', pid, coalesce(nullif(application_name, ''), 'unnamed'),
                      usename) AS holder, *
        FROM pg_stat_activity WHERE usename IS NOT NULL)
    SELECT holder, age(backend_xid), 1 FROM sessions WHERE backend_xid IS NOT NULL
    UNION ALL SELECT format('the prepared transaction %L', gid), age(transaction), 1 FROM pg_prepared_xacts
    UNION ALL SELECT format('the replication slot %s', slot_name), age(xmin), 2 FROM pg_replication_slots
    UNION ALL SELECT holder, age(backend_xmin), 2 FROM sessions
              WHERE datname = current_database() OR datname IS NULL
    ORDER BY 2 DESC NULLS LAST, 3 LIMIT 1
"""


def old_snapshot(connection: Connection) -> str | None:
    holder, age, _ = next(connection.execute(_OLDEST_SNAPSHOT))
    if age < _OLD_SNAPSHOT_TRANSACTIONS:
        return None
    return f"{holder} holds a snapshot of the ledger that is {age:,} transactions old"


def take_disk_space(connection: Connection) -> None:
    """Spills a query to a temporary file beside the tables.

    Writing a row would prove nothing, since it may fit in space that vacuum has freed.
    """
    connection.execute("SET LOCAL temp_tablespaces = ''; SET LOCAL work_mem = '64kB'")
    connection.execute("SELECT count(*) FROM generate_series(1, %s)", (PROBE_BYTES // 14,))  # bytes in a row
