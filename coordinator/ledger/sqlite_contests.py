"""What is particular to SQLite in the contests' SQL."""

from time import time

from coordinator.ledger.contests import ContestSession
from coordinator.model.match import MatchState, decode_match


class SqliteContests(ContestSession):
    _LISTED = "SELECT value FROM json_each(?)"

    def _match_where(self, condition: str, value: object) -> MatchState | None:
        rows = self._sql.rows(f"SELECT state FROM matches WHERE {condition}", value)
        return decode_match(rows[0][0]) if rows else None

    def now(self) -> float:
        return time()
