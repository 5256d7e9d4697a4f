"""The ledger's rows about one match's owners, seats and removals. A match that has none never reads them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import msgspec

from coordinator.ledger.dialect import Dialect, Rows, matching
from coordinator.ledger.records import to_json

Seat: TypeAlias = tuple[int, int, int]
"""A contest id, an owner id and a team id."""

_MATCH = {"match_id": "integer"}
_TEAM = _MATCH | {"team_id": "bigint"}
_CONTEST = _MATCH | {"contest_id": "bigint"}
_OWNER = _CONTEST | {"owner_id": "bigint"}
_SEAT = _OWNER | _TEAM
_KEYS = {"team_owners": _TEAM, "seats": _SEAT, "seat_counts": _CONTEST, "removals": _CONTEST | _TEAM}
_PURGE_ROWS = 20_000
_decode_removals = msgspec.json.Decoder(list[tuple[int, int]]).decode


class EntrantRows:
    def __init__(self, sql: Dialect, match_id: int) -> None:
        self._sql = sql
        self._match_id = match_id

    def owners(self, team_ids: Iterable[int]) -> dict[int, int]:
        """By team id, for those that have one."""
        return self._numbers("team_owners", "owner_id", team_ids)

    def add_owners(self, owners: Mapping[int, int]) -> None:
        self._sql.put("team_owners", _TEAM, {"owner_id": "bigint"}, self._keyed(sorted(owners.items())))

    def teams_of(self, owner_id: int, first_team: int, limit: int) -> list[int]:
        sql = f"""SELECT team_id FROM team_owners {self._sql.indexed_by("teams_by_owner")}
                  WHERE match_id = ? AND owner_id = ? AND team_id >= ? ORDER BY team_id LIMIT ?"""
        return [team for (team,) in self._sql.rows(sql, self._match_id, owner_id, first_team, limit)]

    def taken_among(self, seats: Sequence[Seat]) -> set[Seat]:
        found = self._sql.get("seats", _SEAT, self._keyed(seats), "1", int)
        return {seat for seat, is_taken in zip(seats, found, strict=True) if is_taken}

    def seats_taken(self, contest_ids: Iterable[int]) -> dict[int, int]:
        """By contest id. A contest that has never had an entry is left out."""
        return self._numbers("seat_counts", "taken", contest_ids)

    def seats_of_owners(self, pairs: Sequence[tuple[int, int]]) -> list[int]:
        """How many seats there are for each contest id and owner id."""
        query = f"SELECT count(*) FROM seats WHERE {matching('seats', _OWNER)}"
        return [count or 0 for count in self._sql.query_each(query, _OWNER, self._keyed(pairs), int)]

    def change_seats(self, taken: set[Seat], freed: set[Seat], counts: Mapping[int, int]) -> None:
        self._insert("seats", _SEAT, sorted(taken))
        if freed:
            self._sql.delete("seats", _SEAT, self._keyed(freed))
        self._sql.put("seat_counts", _CONTEST, {"taken": "bigint"}, self._keyed(counts.items()))

    def add_removals(self, removals: Iterable[tuple[int, int]], number: int) -> None:
        """Each is a contest id and a team id."""
        columns = _KEYS["removals"] | {"number": "bigint"}
        self._insert("removals", columns, [(*removal, number) for removal in removals])

    def removals(self, through: int, contest_ids: Sequence[int] | None) -> list[tuple[int, int]]:
        """Those up to a number: of some contests, or else all of them, oldest first."""
        sql, selection = self._sql, "FROM removals WHERE match_id = ? AND number <= ?"
        if contest_ids is None:
            rows = sql.json_list(f"{sql.json_tuple}(contest_id, team_id)", "number, contest_id")
            return _decode_removals(sql.value(f"SELECT {rows} {selection}", self._match_id, through))
        # With IN, PostgreSQL would read all the rows of a match that is newer than its statistics.
        teams = f"SELECT {sql.json_list('team_id')} {selection} AND contest_id = listed.value"
        query = f"""SELECT * FROM (SELECT value, ({teams}) AS teams FROM ({sql.given_numbers}) AS listed)
                    AS found WHERE teams <> '[]'"""
        found = sql.rows(query, self._match_id, through, to_json(contest_ids))
        return [(contest_id, team_id) for contest_id, ids in found for team_id in msgspec.json.decode(ids)]

    def purge_some(self) -> bool:
        """Returns whether there was anything left to delete."""
        for table, columns in _KEYS.items():
            key = ", ".join(columns)
            selection = f"WHERE match_id = ? ORDER BY {key} LIMIT {_PURGE_ROWS}"
            if self._sql.delete_first(table, key, selection, self._match_id):
                return True
        return False

    def _numbers(self, table: str, column: str, ids: Iterable[int]) -> dict[int, int]:
        keys = [(self._match_id, id_) for id_ in ids]
        found = self._sql.get(table, _KEYS[table], keys, column, int)
        return {key[1]: number for key, number in zip(keys, found, strict=True) if number is not None}

    def _insert(self, table: str, columns: dict[str, str], rows: Rows) -> None:
        if rows:
            names = ", ".join(columns)
            sql = f"INSERT INTO {table} ({names}) SELECT {names} FROM {self._sql.given_rows(columns)}"
            self._sql.execute(sql, to_json(self._keyed(rows)))

    def _keyed(self, rows: Iterable[Sequence[int]]) -> Rows:
        return [(self._match_id, *row) for row in rows]
