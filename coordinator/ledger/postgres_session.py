"""The ledger's SQL for PostgreSQL.

A batch goes in and out as one JSON value, which is one round trip and no loop in Python. Ages are
measured on the database's clock, so coordinators need not agree on the time.
"""

import secrets
from collections.abc import Collection, Iterable
from typing import Any

import msgspec
from psycopg import Connection

from coordinator.ledger.base import Checkpoint, EventKey, LeaseRecord, Payload, Session
from coordinator.ledger.postgres_batches import PostgresBatches
from coordinator.ledger.postgres_contests import PostgresContests
from coordinator.ledger.postgres_schema import check_version
from coordinator.ledger.records import decode_changes, decode_state, encode_changes, to_json
from coordinator.model.state import BoardState
from sharding.changes import Changes
from sharding.keys import Point

_NOW = "date_part('epoch', statement_timestamp())"
_NEXT_SCORES = "SELECT player, sort_key FROM scores WHERE board = %s AND player > %s ORDER BY player LIMIT %s"
_MIN_COPY_ROWS = 1_000
_LOG_END = 2**62


class PostgresSession(Session):
    def __init__(self, connection: Connection, *, writing: bool) -> None:
        self.connection = self._connection = connection
        self._batches = PostgresBatches(connection, " FOR UPDATE" if writing else "")

    @property
    def contests(self) -> PostgresContests:
        return PostgresContests(self._batches)

    def _value(self, sql: str, *parameters: Any) -> Any:
        """None for no row."""
        rows = self._batches.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def _delete_some(self, table: str, where: str, order: str, value: float, limit: int) -> int:
        some = f"SELECT ctid FROM {table} WHERE {where} ORDER BY {order} LIMIT %s FOR UPDATE SKIP LOCKED"
        return self._batches.change(f"DELETE FROM {table} WHERE ctid = ANY (ARRAY({some}))", value, limit)

    def board(self, board_id: int) -> BoardState | None:
        return self._board_where("id", board_id)

    def board_named(self, name: str) -> BoardState | None:
        return self._board_where("name", name)

    def _board_where(self, column: str, value: object) -> BoardState | None:
        sql = (
            f"SELECT state, (SELECT version FROM format) FROM boards WHERE {column} = %s{self._batches.lock}"
        )
        for state, version in self._batches.rows(sql, value):
            check_version(version)  # a newer coordinator may have migrated the ledger since we started
            return decode_state(state)
        return None

    def boards(self) -> list[BoardState]:
        sql = "SELECT '[' || coalesce(string_agg(state, ','), '') || ']' FROM boards WHERE tended = 1"
        states = self._value(sql)
        return msgspec.json.decode(states, type=list[BoardState])

    def reserve_board(self, name: str) -> int | None:
        # A sequence would go back with a restore, and hand out an id that a coordinator still has open.
        while not self._value("SELECT true FROM boards WHERE name = %s", name):
            board_id = 1 + secrets.randbelow(2**31 - 1)
            if self._batches.change(
                "INSERT INTO boards VALUES (%s, %s, '') ON CONFLICT DO NOTHING", board_id, name
            ):
                return board_id
        return None

    def save_board(self, state: BoardState) -> None:
        if state.view:
            self.views.save([state])
            return
        name = None if state.deleted else state.name
        self._batches.change(
            "UPDATE boards SET name = %s, state = %s WHERE id = %s", name, to_json(state), state.id
        )

    def purge_board(self, board_id: int, limit: int) -> bool:
        for table, order, count in (
            ("scores", "player", limit),
            ("members", "player", limit),
            ("profiles", "player", limit),
            ("events", "event_id", limit),
            ("log", "last", limit // 100 + 1),
        ):
            if self._delete_some(table, "board = %s", order, board_id, count):
                return False
        if self.views.drop_chunks(board_id, limit // 100 + 1):
            return False
        for table, column in (("histograms", "board"), ("leases", "board"), ("boards", "id")):
            self._batches.change(f"DELETE FROM {table} WHERE {column} = %s", board_id)
        return True

    def keys(self, board_id: int, players: Collection[str]) -> dict[str, int]:
        # LIMIT pins the plan to one index probe for each player, whatever the statistics say.
        found = self._value(
            """SELECT json_object_agg(wanted, sort_key)::text
               FROM json_array_elements_text(%s::json) AS wanted,
               LATERAL (SELECT sort_key FROM scores WHERE board = %s AND player = wanted LIMIT 1) AS found""",
            to_json(list(players)),
            board_id,
        )
        return msgspec.json.decode(found or "{}", type=dict[str, int])

    def keys_after(self, board_id: int, player: str, limit: int) -> tuple[list[str], list[int]]:
        sql = f"SELECT json_agg(player)::text, json_agg(sort_key)::text FROM ({_NEXT_SCORES}) AS next"
        ((players, keys),) = self._batches.rows(sql, board_id, player, limit)
        decode = msgspec.json.decode
        return decode(players or "[]", type=list[str]), decode(keys or "[]", type=list[int])

    def bare_keys_after(self, board_id: int, player: str, limit: int) -> tuple[list[int], str]:
        sql = f"SELECT json_agg(sort_key)::text, max(player) FROM ({_NEXT_SCORES}) AS next"
        ((keys, last),) = self._batches.rows(sql, board_id, player, limit)
        return msgspec.json.decode(keys or "[]", type=list[int]), last or player

    def sample(self, board_id: int, one_in: int) -> list[Point]:
        sql = "SELECT sort_key, player FROM scores WHERE board = %s AND random() * %s < 1"
        return self._batches.rows(sql, board_id, one_in)

    def record(self, board_id: int, changes: Changes) -> None:
        if changes.old_keys != changes.new_keys:  # otherwise a move between bands
            self._store_keys(board_id, changes)
        sql = f"INSERT INTO log VALUES (%s, %s, {_NOW}, %s, %s)"
        self._batches.change(sql, board_id, changes.end, *encode_changes(changes))

    def _store_keys(self, board_id: int, changes: Changes) -> None:
        keys = dict(zip(changes.players, changes.new_keys, strict=True))
        if changes.old_keys.count(None) >= _MIN_COPY_ROWS:
            # The board is locked, so newcomers cannot conflict, and can take the quicker way in.
            sql = "COPY scores FROM STDIN (FORMAT binary)"
            with self._connection.cursor().copy(sql) as copy:
                copy.set_types(["int4", "text", "int8"])
                for player, old in zip(changes.players, changes.old_keys, strict=True):
                    if old is None:
                        copy.write_row((board_id, player, keys.pop(player)))
        if keys:
            self._batches.change(
                """INSERT INTO scores SELECT %s, key, value::bigint FROM json_each_text(%s::json)
                   WHERE value IS NOT NULL
                   ON CONFLICT (board, player) DO UPDATE SET sort_key = excluded.sort_key""",
                board_id,
                to_json(keys),
            )
        if None in changes.new_keys:
            gone = [player for player, key in keys.items() if key is None]
            self._batches.change("DELETE FROM scores WHERE board = %s AND player = ANY (%s)", board_id, gone)

    def changes(self, board_id: int, after: int, through: int, limit: int) -> Changes:
        return self._read_log("players", board_id, after, through, limit)

    def changed_keys(self, board_id: int, after: int, limit: int) -> Changes:
        return self._read_log("NULL::bytea", board_id, after, _LOG_END, limit)

    def _read_log(self, players: str, board_id: int, after: int, through: int, limit: int) -> Changes:
        enough = "SELECT min(last) FROM log WHERE board = %s AND last >= %s"
        sql = f"""SELECT last, keys, {players} FROM log
                  WHERE board = %s AND last > %s AND last <= least(%s, ({enough})) ORDER BY last"""
        rows = self._batches.rows(sql, board_id, after, through, board_id, after + limit)
        return decode_changes(rows, after, limit)

    def last_position_before(self, board_id: int, age_s: float) -> int:
        young = f"SELECT last FROM log WHERE board = %s AND written_at > {_NOW} - %s ORDER BY last LIMIT 1"
        sql = f"SELECT max(last) FROM log WHERE board = %s AND last < coalesce(({young}), {_LOG_END})"
        return self._value(sql, board_id, board_id, age_s) or 0

    def trim_log(self, board_id: int, through: int) -> None:
        self._batches.change("DELETE FROM log WHERE board = %s AND last <= %s", board_id, through)

    def seen_events(self, board_id: int, events: Collection[EventKey]) -> dict[EventKey, Payload]:
        found = self._value(
            """SELECT json_agg(
                   json_build_array(wanted, json_build_array(is_delta, amount, time, subscore, missed)))::text
               FROM jsonb_array_elements(%s::jsonb) AS wanted,
               LATERAL (SELECT * FROM events
                        WHERE board = %s AND event_id = wanted ->> 0 AND player = wanted ->> 1
                        LIMIT 1) AS found""",
            to_json(list(events)),
            board_id,
        )
        return dict(msgspec.json.decode(found or "[]", type=list[tuple[EventKey, Payload]]))

    def remember_events(self, board_id: int, events: Iterable[tuple[EventKey, Payload]]) -> None:
        self._batches.change(
            f"""INSERT INTO events
                SELECT %s, e ->> 0, e ->> 1, (e ->> 2)::smallint, (e ->> 3)::bigint, (e ->> 4)::bigint,
                       (e ->> 5)::bigint, ceil({_NOW}), e ->> 6
                FROM jsonb_array_elements(%s::jsonb) AS e""",
            board_id,
            to_json([key + payload for key, payload in events]),
        )

    def forget_events(self, age_s: float, limit: int) -> int:
        due = f"accepted_at < floor({_NOW} - %s)::bigint"
        return self._delete_some("events", due, "accepted_at", age_s, limit)

    def checkpoint(self, board_id: int) -> Checkpoint | None:
        rows = self._batches.rows(
            "SELECT position, counted_at, sketch FROM histograms WHERE board = %s", board_id
        )
        return Checkpoint(*rows[0]) if rows else None

    def checkpoint_positions(self, board_id: int) -> tuple[int, int]:
        rows = self._batches.rows("SELECT position, counted_at FROM histograms WHERE board = %s", board_id)
        return rows[0] if rows else (0, 0)

    def save_checkpoint(self, board_id: int, checkpoint: Checkpoint) -> None:
        self._batches.change("DELETE FROM histograms WHERE board = %s", board_id)
        self._batches.change("INSERT INTO histograms VALUES (%s, %s, %s, %s)", board_id, *checkpoint)

    def leases(self, board_id: int) -> list[LeaseRecord]:
        sql = (
            f"SELECT name, holder, job, pin, done, total FROM leases WHERE board = %s AND expires_at > {_NOW}"
        )
        return [LeaseRecord(*row) for row in self._batches.rows(sql, board_id)]

    def take_lease(self, board_id: int, lease: LeaseRecord, duration_s: float) -> bool:
        self._batches.change(f"DELETE FROM leases WHERE board = %s AND expires_at <= {_NOW}", board_id)
        sql = f"INSERT INTO leases VALUES (%s, %s, %s, %s, %s, %s, %s, {_NOW} + %s) ON CONFLICT DO NOTHING"
        return bool(self._batches.change(sql, board_id, *lease, duration_s))

    def renew_lease(self, board_id: int, lease: LeaseRecord, duration_s: float) -> bool:
        sql = f"""UPDATE leases SET job = %s, pin = %s, done = %s, total = %s, expires_at = {_NOW} + %s
                  WHERE board = %s AND name = %s AND holder = %s"""
        return bool(self._batches.change(sql, *lease[2:], duration_s, board_id, lease.name, lease.holder))

    def release_lease(self, board_id: int, lease: LeaseRecord) -> None:
        sql = "DELETE FROM leases WHERE board = %s AND name = %s AND holder = %s"
        self._batches.change(sql, board_id, lease.name, lease.holder)
