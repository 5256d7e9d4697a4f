"""The ledger's rows about players: profiles, and what admins have done."""

from collections.abc import Mapping, Sequence

import msgspec

from coordinator.ledger.dialect import BY_PLAYER, Dialect
from coordinator.ledger.records import to_json
from shardboard.columns import time_from_unix
from shardboard.player_types import Action
from shardboard.types import Profile

_decode_profile = msgspec.json.Decoder(Profile).decode


class PlayerRows:
    def __init__(self, sql: Dialect) -> None:
        self._sql = sql

    def profiles(self, board_id: int, players: Sequence[str]) -> dict[str, Profile]:
        records = self._sql.get("profiles", BY_PLAYER, [(board_id, p) for p in players], "record", str)
        return {p: _decode_profile(record) for p, record in zip(players, records, strict=True) if record}

    def store_profiles(self, board_id: int, profiles: Mapping[str, Profile]) -> None:
        """An empty profile deletes the player's."""
        rows = [(board_id, player, None if p == Profile() else to_json(p)) for player, p in profiles.items()]
        self._sql.put("profiles", BY_PLAYER, {"record": "text"}, rows)

    def add_action(
        self,
        board: str,
        time: int,
        action: str,
        actor: str | None,
        player: str | None,
        detail: str,
        reason: str,
    ) -> int:
        """Call it with the board locked. Returns the action's number."""
        last = self._sql.value("SELECT max(number) FROM actions WHERE board_name = ?", board)
        number: int = (last or 0) + 1
        row = board, number, time, action, actor, player, detail, reason
        self._sql.execute("INSERT INTO actions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)
        return number

    def actions(self, board: str, player: str | None, before: int, limit: int) -> list[Action]:
        about, given = ("", []) if player is None else ("AND player = ?", [player])
        sql = f"""SELECT number, time, action, actor, player, detail, reason FROM actions
                  WHERE board_name = ? {about} AND number < ? ORDER BY number DESC LIMIT ?"""
        return [
            Action(
                number=number,
                time=time_from_unix(time),
                action=action,
                actor=actor,
                player_id=who,
                detail=detail,
                reason=reason,
            )
            for number, time, action, actor, who, detail, reason in self._sql.rows(
                sql, board, *given, before, limit
            )
        ]

    def anonymise_actions(self, board: str, player: str) -> int:
        sql = "UPDATE actions SET player = NULL, detail = '', reason = '' WHERE board_name = ? AND player = ?"
        return self._sql.execute(sql, board, player)
