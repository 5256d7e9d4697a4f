"""The ledger's rows for leagues. Whoever changes any of them must have locked the board's record."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

import msgspec

from coordinator.ledger.dialect import BY_PLAYER, Columns, Dialect, Rows
from coordinator.ledger.records import to_json
from coordinator.model.leagues import Career, GroupKey, LeagueGroup

Key = TypeVar("Key")
Record = TypeVar("Record")

_BY_GROUP = {"board": "integer", "division": "text", "number": "integer"}
_RECORD = {"record": "text"}
_GROUP, _SEAT, _CAREER = (
    msgspec.json.Decoder(LeagueGroup),
    msgspec.json.Decoder(GroupKey),
    msgspec.json.Decoder(Career),
)


class LeagueRows:
    def __init__(self, sql: Dialect) -> None:
        self._sql = sql

    def groups(self, keys: Collection[GroupKey]) -> dict[GroupKey, LeagueGroup]:
        return self._found("league_groups", _BY_GROUP, keys, list(keys), _GROUP)

    def groups_after(self, after: GroupKey, limit: int) -> dict[GroupKey, LeagueGroup]:
        """The next groups of the same window."""
        where = "(division, number) > (?, ?) ORDER BY division, number LIMIT ?"
        return self._listed(after.view, where, after.division, after.number, limit)

    def last_group(self, view_id: int, division: str) -> tuple[GroupKey, LeagueGroup]:
        """If the division has none yet, it is the first, with no players."""
        found = self._listed(view_id, "division = ? ORDER BY number DESC LIMIT 1", division)
        return found.popitem() if found else (GroupKey(view_id, division, 1), LeagueGroup())

    def store_groups(self, groups: Mapping[GroupKey, LeagueGroup]) -> None:
        rows = [(*key, to_json(group)) for key, group in groups.items()]
        self._sql.put("league_groups", _BY_GROUP, _RECORD, rows)

    def seats(self, view_id: int, players: Collection[str]) -> dict[str, GroupKey]:
        return self._found("league_seats", BY_PLAYER, players, [(view_id, p) for p in players], _SEAT)

    def store_seats(self, seats: Mapping[str, GroupKey]) -> None:
        rows = [(key.view, player, to_json(key)) for player, key in seats.items()]
        self._sql.put("league_seats", BY_PLAYER, _RECORD, rows)

    def careers(self, board_id: int, players: Collection[str]) -> dict[str, Career]:
        return self._found("league_careers", BY_PLAYER, players, [(board_id, p) for p in players], _CAREER)

    def store_careers(self, board_id: int, careers: Mapping[str, Career]) -> None:
        rows = [(board_id, player, to_json(career)) for player, career in careers.items()]
        self._sql.put("league_careers", BY_PLAYER, _RECORD, rows)

    def erase(self, board_id: int, view_ids: Sequence[int], player: str) -> int:
        """Returns 0 if the player has never been in a group."""
        places = [(view_id, player) for view_id in view_ids]
        if seats := self._found("league_seats", BY_PLAYER, places, places, _SEAT):
            self.store_groups({key: g.without(player) for key, g in self.groups(seats.values()).items()})
            self._sql.delete("league_seats", BY_PLAYER, list(seats))
        return self._sql.execute(
            "DELETE FROM league_careers WHERE board = ? AND player = ?", board_id, player
        )

    def _found(
        self,
        table: str,
        columns: Columns,
        keys: Collection[Key],
        rows: Rows,
        decoder: msgspec.json.Decoder[Record],
    ) -> dict[Key, Record]:
        """`rows` has the values of `columns` for each of `keys`."""
        texts = self._sql.get(table, columns, rows, "record", str)
        return {key: decoder.decode(text) for key, text in zip(keys, texts, strict=True) if text}

    def _listed(self, view_id: int, where: str, *parameters: object) -> dict[GroupKey, LeagueGroup]:
        sql = f"SELECT division, number, record FROM league_groups WHERE board = ? AND {where}"
        rows = self._sql.rows(sql, view_id, *parameters)
        return {GroupKey(view_id, division, number): _GROUP.decode(text) for division, number, text in rows}
