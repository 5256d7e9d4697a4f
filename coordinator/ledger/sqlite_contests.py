"""What is particular to SQLite in the contests' SQL."""

from time import time
from typing import Any

import apsw

from coordinator.contests.state import MatchState, decode_match
from coordinator.ledger.contests import ContestSession


class SqliteContests(ContestSession):
    _LISTED = "SELECT value FROM json_each(?)"

    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection

    def _rows(self, sql: str, *values: Any) -> list[Any]:
        return self._connection.execute(sql, values).fetchall()

    def _change(self, sql: str, *values: Any) -> int:
        self._connection.execute(sql, values)
        return self._connection.changes()

    def _match_where(self, condition: str, value: object) -> MatchState | None:
        rows = self._rows(f"SELECT state FROM matches WHERE {condition}", value)
        return decode_match(rows[0][0]) if rows else None

    def now(self) -> float:
        return time()
