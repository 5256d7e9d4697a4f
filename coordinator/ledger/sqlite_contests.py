"""The contests' SQL for SQLite."""

import apsw

from coordinator.ledger.contests import ContestSession


class SqliteContests(ContestSession):
    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection
