"""The table `events`, which ledger formats 1 to 3 filled. Nothing is added to it, so it empties with time."""

from collections.abc import Collection

import msgspec

from coordinator.ledger.dialect import Dialect, matching
from coordinator.ledger.event_records import EventKey, EventRow
from coordinator.ledger.records import to_json

_KEY = {"event_id": "text", "player": "text"}
# The fields with defaults came after this table.
_COLUMNS = ", ".join(f"events.{name}" for name in EventRow._fields if name not in EventRow._field_defaults)


class OldEvents:
    def __init__(self, sql: Dialect) -> None:
        self._sql = sql
        by_age = sql.indexed_by("events_by_age")
        self._one_second = f"events {by_age} WHERE accepted_at = ? AND board = ? AND player = ?"

    def find(self, board_id: int, events: Collection[EventKey]) -> dict[EventKey, EventRow]:
        pack = self._sql.json_tuple
        sql = f"""SELECT {self._sql.json_list(f"{pack}(events.player, {pack}({_COLUMNS}))")}
                  FROM {self._sql.given_rows(_KEY)}
                  {self._sql.join_by_key("events", f"board = ? AND {matching('events', _KEY)}")}"""
        found = self._sql.value(sql, to_json(list(events)), board_id)
        rows = msgspec.json.decode(found, type=list[tuple[str, EventRow]])
        return {(row.event_id, player): row for player, row in rows}

    def seconds(self, board_id: int, player: str, limit: int = 2**31 - 1) -> list[int]:
        """The seconds in which the player had an event accepted, latest first.

        No index starts with the player. So this steps back through the seconds that have any event, and
        looks the player up in each.
        """
        sql = """WITH RECURSIVE seconds (at) AS (
                     SELECT max(accepted_at) FROM events UNION ALL
                     SELECT (SELECT max(accepted_at) FROM events WHERE accepted_at < at)
                     FROM seconds WHERE at > 0)
                 SELECT at FROM seconds
                 WHERE (SELECT 1 FROM events WHERE accepted_at = at AND board = ? AND player = ? LIMIT 1) = 1
                 LIMIT ?"""
        return [second for (second,) in self._sql.rows(sql, board_id, player, limit)]

    def latest(self, board_id: int, player: str, limit: int) -> list[EventRow]:
        """The player's events of whole seconds, until there are `limit` or more."""
        sql, events = f"SELECT {_COLUMNS} FROM {self._one_second}", list[EventRow]()
        for second in self.seconds(board_id, player, limit):
            if len(events) < limit:
                events += (EventRow(*row) for row in self._sql.rows(sql, second, board_id, player))
        return events

    def delete(self, board_id: int, player: str, seconds: Collection[int]) -> int:
        sql = f"DELETE FROM {self._one_second}"
        return sum(self._sql.execute(sql, second, board_id, player) for second in seconds)

    def forget(self, retention_s: float, limit: int) -> int:
        """Deletes up to `limit` expired events, of any board. Returns how many."""
        selection = f"WHERE accepted_at < {self._sql.seconds_ago} ORDER BY accepted_at LIMIT ?"
        return self._sql.delete_first("events", "board, event_id, player", selection, retention_s, limit)
