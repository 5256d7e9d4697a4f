"""The ledger's SQL for SQLite.

A batch goes in and out as one JSON value. That makes it one statement, which runs without the GIL;
row by row, each step would wait for the event loop to hand the GIL back.
"""

from collections.abc import Collection, Iterable
from contextlib import closing
from time import time
from typing import Any

import apsw
import msgspec

from coordinator.ledger.base import Checkpoint, EventKey, LeaseRecord, Payload, Session
from coordinator.ledger.records import decode_changes, decode_state, encode_changes, to_json
from coordinator.ledger.sqlite_batches import SqliteBatches
from coordinator.ledger.sqlite_contests import SqliteContests
from coordinator.model.state import BoardState
from sharding.changes import Changes
from sharding.keys import Point

_NEXT_SCORES = "SELECT player, sort_key FROM scores WHERE board = ? AND player > ? ORDER BY player LIMIT ?"


class SqliteSession(Session):
    def __init__(self, connection: apsw.Connection) -> None:
        self.connection = self._connection = connection
        self._batches = SqliteBatches(connection)

    @property
    def contests(self) -> SqliteContests:
        return SqliteContests(self._batches)

    def _get(self, sql: str, *bindings: Any) -> Any:
        """None for no row, a value for one column, a tuple for several."""
        return self._connection.execute(sql, bindings).get

    def _delete_some(self, table: str, key: str, where: str, value: float, limit: int) -> int:
        # Without the outer SELECT, SQLite scans the whole table to find the rows that the inner one named.
        some = f"SELECT * FROM (SELECT board, {key} FROM {table} WHERE {where} LIMIT ?)"
        return self._batches.change(f"DELETE FROM {table} WHERE (board, {key}) IN ({some})", value, limit)

    def board(self, board_id: int) -> BoardState | None:
        return decode_state(self._get("SELECT state FROM boards WHERE id = ?", board_id))

    def board_named(self, name: str) -> BoardState | None:
        return decode_state(self._get("SELECT state FROM boards WHERE name = ?", name))

    def boards(self) -> list[BoardState]:
        states = self._get(
            "SELECT '[' || coalesce(group_concat(state), '') || ']' FROM boards WHERE tended = 1"
        )
        return msgspec.json.decode(states, type=list[BoardState])

    def reserve_board(self, name: str) -> int | None:
        added = self._batches.change(
            "INSERT INTO boards (name, state) VALUES (?, '') ON CONFLICT DO NOTHING", name
        )
        return self._connection.last_insert_rowid() if added else None

    def save_board(self, state: BoardState) -> None:
        if state.view:
            self.views.save([state])
            return
        self._batches.change("UPDATE boards SET state = ? WHERE id = ?", to_json(state), state.id)
        if state.deleted:
            self._batches.change("UPDATE boards SET name = NULL WHERE id = ?", state.id)

    def purge_board(self, board_id: int, limit: int) -> bool:
        for table, key, count in (
            ("scores", "player", limit),
            ("members", "player", limit),
            ("profiles", "player", limit),
            ("events", "event_id, player", limit),
            ("log", "last", limit // 100 + 1),
        ):
            if self._delete_some(table, key, "board = ?", board_id, count):
                return False
        if self.views.drop_chunks(board_id, limit // 100 + 1):
            return False
        for table, column in (("histograms", "board"), ("leases", "board"), ("boards", "id")):
            self._batches.change(f"DELETE FROM {table} WHERE {column} = ?", board_id)
        return True

    def keys(self, board_id: int, players: Collection[str]) -> dict[str, int]:
        found = self._get(
            """SELECT json_group_object(player, sort_key)
               FROM json_each(?) AS wanted CROSS JOIN scores ON board = ? AND player = wanted.value""",
            to_json(list(players)),
            board_id,
        )
        return msgspec.json.decode(found, type=dict[str, int])

    def keys_after(self, board_id: int, player: str, limit: int) -> tuple[list[str], list[int]]:
        sql = f"SELECT json_group_array(player), json_group_array(sort_key) FROM ({_NEXT_SCORES})"
        players, keys = self._get(sql, board_id, player, limit)
        return msgspec.json.decode(players, type=list[str]), msgspec.json.decode(keys, type=list[int])

    def bare_keys_after(self, board_id: int, player: str, limit: int) -> tuple[list[int], str]:
        sql = f"SELECT json_group_array(sort_key), max(player) FROM ({_NEXT_SCORES})"
        found, last = self._get(sql, board_id, player, limit)
        return msgspec.json.decode(found, type=list[int]), last or player

    def sample(self, board_id: int, one_in: int) -> list[Point]:
        found = self._get(
            """SELECT json_group_array(json_array(sort_key, player))
               FROM scores WHERE board = ? AND random() % ? = 0""",
            board_id,
            one_in,
        )
        return msgspec.json.decode(found, type=list[Point])

    def record(self, board_id: int, changes: Changes) -> None:
        keys = dict(zip(changes.players, changes.new_keys, strict=True))
        if changes.old_keys != changes.new_keys:  # otherwise a move between bands
            self._batches.change(
                """INSERT INTO scores SELECT ?, key, value FROM json_each(?) WHERE value IS NOT NULL
                   ON CONFLICT DO UPDATE SET sort_key = excluded.sort_key""",
                board_id,
                to_json(keys),
            )
        if None in changes.new_keys:
            self._batches.change(
                "DELETE FROM scores WHERE board = ? AND player IN (SELECT value FROM json_each(?))",
                board_id,
                to_json([player for player, key in keys.items() if key is None]),
            )
        sql = "INSERT INTO log VALUES (?, ?, ?, ?, ?)"
        self._batches.change(sql, board_id, changes.end, time(), *encode_changes(changes))

    def changes(self, board_id: int, after: int, through: int, limit: int) -> Changes:
        return self._read_log("players", board_id, after, through, limit)

    def changed_keys(self, board_id: int, after: int, limit: int) -> Changes:
        return self._read_log("NULL", board_id, after, 2**62, limit)

    def _read_log(self, players: str, board_id: int, after: int, through: int, limit: int) -> Changes:
        sql = f"SELECT last, keys, {players} FROM log WHERE board = ? AND last > ? AND last <= ? ORDER BY 1"
        rows: Any = self._connection.execute(sql, (board_id, after, through))
        with closing(rows):
            return decode_changes(rows, after, limit)

    def last_position_before(self, board_id: int, age_s: float) -> int:
        young = self._get(
            "SELECT last FROM log WHERE board = ? AND written_at > ? ORDER BY last LIMIT 1",
            board_id,
            time() - age_s,
        )
        return (
            self._get("SELECT max(last) FROM log WHERE board = ? AND last < ?", board_id, young or 2**62) or 0
        )

    def trim_log(self, board_id: int, through: int) -> None:
        self._batches.change("DELETE FROM log WHERE board = ? AND last <= ?", board_id, through)

    def seen_events(self, board_id: int, events: Collection[EventKey]) -> dict[EventKey, Payload]:
        found = self._get(
            """SELECT json_group_array(json_array(json_array(event_id, player),
                                                  json_array(is_delta, amount, time, subscore, missed)))
               FROM jsonb_each(?) AS wanted CROSS JOIN events
               ON board = ? AND event_id = wanted.value ->> 0 AND player = wanted.value ->> 1""",
            to_json(list(events)),
            board_id,
        )
        return dict(msgspec.json.decode(found, type=list[tuple[EventKey, Payload]]))

    def remember_events(self, board_id: int, events: Iterable[tuple[EventKey, Payload]]) -> None:
        self._batches.change(
            """INSERT INTO events
               SELECT ?, value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5,
                      ?, value ->> 6
               FROM jsonb_each(?)""",
            board_id,
            int(time()) + 1,
            to_json([key + payload for key, payload in events]),
        )

    def forget_events(self, age_s: float, limit: int) -> int:
        return self._delete_some("events", "event_id, player", "accepted_at < ?", time() - age_s, limit)

    def checkpoint(self, board_id: int) -> Checkpoint | None:
        row = self._get("SELECT position, counted_at, sketch FROM histograms WHERE board = ?", board_id)
        return Checkpoint(*row) if row else None

    def checkpoint_positions(self, board_id: int) -> tuple[int, int]:
        return self._get("SELECT position, counted_at FROM histograms WHERE board = ?", board_id) or (0, 0)

    def save_checkpoint(self, board_id: int, checkpoint: Checkpoint) -> None:
        self._batches.change("INSERT OR REPLACE INTO histograms VALUES (?, ?, ?, ?)", board_id, *checkpoint)

    def leases(self, board_id: int) -> list[LeaseRecord]:
        sql = "SELECT name, holder, job, pin, done, total FROM leases WHERE board = ? AND expires_at > ?"
        return [LeaseRecord(*row) for row in self._batches.rows(sql, board_id, time())]

    def take_lease(self, board_id: int, lease: LeaseRecord, duration_s: float) -> bool:
        self._batches.change("DELETE FROM leases WHERE board = ? AND expires_at <= ?", board_id, time())
        sql = "INSERT INTO leases VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
        return bool(self._batches.change(sql, board_id, *lease, time() + duration_s))

    def renew_lease(self, board_id: int, lease: LeaseRecord, duration_s: float) -> bool:
        sql = """UPDATE leases SET job = ?4, pin = ?5, done = ?6, total = ?7, expires_at = ?8
                 WHERE board = ?1 AND name = ?2 AND holder = ?3"""
        return bool(self._batches.change(sql, board_id, *lease, time() + duration_s))

    def release_lease(self, board_id: int, lease: LeaseRecord) -> None:
        sql = "DELETE FROM leases WHERE board = ? AND name = ? AND holder = ?"
        self._batches.change(sql, board_id, lease.name, lease.holder)
