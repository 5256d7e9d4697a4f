"""What is particular to PostgreSQL in the contests' SQL."""

from typing import Any

from psycopg import Connection, Cursor

from coordinator.contests.state import MatchState, decode_match
from coordinator.ledger.contests import ContestSession
from coordinator.ledger.postgres_schema import check_version


class PostgresContests(ContestSession):
    _LISTED = "SELECT value::bigint FROM json_array_elements_text(?::json)"

    def __init__(self, connection: Connection, lock: str) -> None:
        self._connection = connection
        self._lock = lock

    def _execute(self, sql: str, values: tuple[Any, ...]) -> Cursor[Any]:
        return self._connection.execute(sql.replace("?", "%s").encode(), values, binary=True)

    def _rows(self, sql: str, *values: Any) -> list[Any]:
        return self._execute(sql, values).fetchall()

    def _change(self, sql: str, *values: Any) -> int:
        return self._execute(sql, values).rowcount

    def _match_where(self, condition: str, value: object) -> MatchState | None:
        sql = f"SELECT state, (SELECT version FROM format) FROM matches WHERE {condition}{self._lock}"
        for state, version in self._rows(sql, value):
            check_version(version)  # a newer coordinator may have migrated the ledger since we started
            return decode_match(state)
        return None

    def now(self) -> float:
        return float(self._rows("SELECT date_part('epoch', clock_timestamp())")[0][0])
