"""The ledger's rows about players: profiles, one player's events, and what admins have done."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from coordinator.ledger.dialect import BY_PLAYER, Dialect
from coordinator.ledger.records import to_json
from shardboard.columns import time_from_unix
from shardboard.player_types import Action
from shardboard.types import Profile

_decode_profile = msgspec.json.Decoder(Profile).decode


class EventRow(NamedTuple):
    accepted_at: int
    """Unix time, rounded up to a second."""
    event_id: str
    is_delta: int
    amount: int
    time: int | None
    subscore: int | None
    missed: str | None


class PlayerRows:
    def __init__(self, sql: Dialect) -> None:
        self._sql = sql
        by_age = sql.indexed_by("events_by_age")
        self._one_second = f"events {by_age} WHERE accepted_at = ? AND board = ? AND player = ?"

    def profiles(self, board_id: int, players: Sequence[str]) -> dict[str, Profile]:
        records = self._sql.get("profiles", BY_PLAYER, [(board_id, p) for p in players], "record", str)
        return {p: _decode_profile(record) for p, record in zip(players, records, strict=True) if record}

    def store_profiles(self, board_id: int, profiles: Mapping[str, Profile]) -> None:
        """An empty profile deletes the player's."""
        rows = [(board_id, player, None if p == Profile() else to_json(p)) for player, p in profiles.items()]
        self._sql.put("profiles", BY_PLAYER, {"record": "text"}, rows)

    def last_event_second(self) -> int:
        return self._sql.value("SELECT max(accepted_at) FROM events") or 0

    def event_seconds(self, board_id: int, player: str, since: int = 0, limit: int = 2**31 - 1) -> list[int]:
        """The seconds in which the player had an event accepted, latest first.

        No index starts with the player. So this steps back through the seconds that have any event, and
        looks the player up in each.
        """
        sql = """WITH RECURSIVE seconds (at) AS (
                     SELECT max(accepted_at) FROM events UNION ALL
                     SELECT (SELECT max(accepted_at) FROM events WHERE accepted_at < at)
                     FROM seconds WHERE at > ?)
                 SELECT at FROM seconds
                 WHERE (SELECT 1 FROM events WHERE accepted_at = at AND board = ? AND player = ? LIMIT 1) = 1
                 LIMIT ?"""
        return [second for (second,) in self._sql.rows(sql, since, board_id, player, limit)]

    def events(self, board_id: int, player: str, second: int) -> list[EventRow]:
        sql = f"SELECT {', '.join(EventRow._fields)} FROM {self._one_second}"
        return [EventRow(*row) for row in self._sql.rows(sql, second, board_id, player)]

    def set_missed(self, board_id: int, event_id: str, player: str, missed: str | None) -> None:
        sql = "UPDATE events SET missed = ? WHERE board = ? AND event_id = ? AND player = ?"
        self._sql.execute(sql, missed, board_id, event_id, player)

    def delete_events(self, board_id: int, player: str, second: int) -> int:
        return self._sql.execute(f"DELETE FROM {self._one_second}", second, board_id, player)

    def add_action(
        self,
        board: str,
        time: int,
        action: str,
        actor: str | None,
        player: str | None,
        detail: str,
        reason: str,
    ) -> None:
        """Call it with the board locked."""
        last = self._sql.value("SELECT max(number) FROM actions WHERE board_name = ?", board)
        row = board, (last or 0) + 1, time, action, actor, player, detail, reason
        self._sql.execute("INSERT INTO actions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)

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
