"""The contests' SQL for PostgreSQL."""

from psycopg import Connection

from coordinator.ledger.contests import ContestSession


class PostgresContests(ContestSession):
    def __init__(self, connection: Connection, lock: str) -> None:
        self._connection = connection
        self._lock = lock
