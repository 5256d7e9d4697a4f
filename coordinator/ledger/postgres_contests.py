"""What is particular to PostgreSQL in the contests' SQL."""

from coordinator.ledger.contests import ContestSession
from coordinator.ledger.postgres_schema import check_version
from coordinator.model.match import MatchState, decode_match


class PostgresContests(ContestSession):
    _LISTED = "SELECT value::bigint FROM json_array_elements_text(?::json)"

    def _match_where(self, condition: str, value: object) -> MatchState | None:
        sql = f"SELECT state, (SELECT version FROM format) FROM matches WHERE {condition}{self._sql.lock}"
        for state, version in self._sql.rows(sql, value):
            check_version(version)  # a newer coordinator may have migrated the ledger since we started
            return decode_match(state)
        return None

    def now(self) -> float:
        return float(self._sql.rows("SELECT date_part('epoch', clock_timestamp())")[0][0])
