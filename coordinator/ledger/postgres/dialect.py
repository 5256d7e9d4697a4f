"""PostgreSQL's dialect.

Each commit leaves a dead version of its board's row, and PostgreSQL must keep those that are newer than the
oldest open snapshot. A lookup by id steps through all of them. So a board is first looked for at the
physical address (`ctid`) where this process last wrote it.

A board's partitions, and the lock on all its players, are advisory locks on the board's id and a number.
"""

from time import perf_counter
from typing import Any

from psycopg import Connection
from psycopg.errors import InvalidCursorName

from coordinator.ledger.dialect import Columns, Dialect, Rows, T, matching
from coordinator.ledger.postgres.schema import check_version
from coordinator.ledger.records import to_json
from shardboard.errors import UnavailableError
from sharding.changes import Changes

# A newer coordinator may have migrated the ledger since this one started.
_VERSION = "(SELECT version FROM format)"
_MIN_COPY_ROWS = 1_000
_MAX_ADDRESSES = 10_000
_NOWHERE = "(0,0)"
_ALL_PLAYERS = -1
_FOR_UPDATE = " FOR UPDATE"


class PostgresDialect(Dialect):
    connection: Connection
    row_bytes = 1_000  # A row and its index entry cost over 100 bytes, but each change copies the whole row.
    now = "date_part('epoch', statement_timestamp())"
    # A sequence would go back with a restore, and hand out an id that a coordinator still has open.
    new_id = "1 + floor(random() * 2147483646)::integer"
    one_in = "random() * ? < 1"
    given_list = "json_array_elements_text(?::json)"
    given_dict = "json_each_text(?::json)"
    json_tuple = "json_build_array"

    def __init__(self, connection: Connection, addresses: dict[int, str], *, writing: bool) -> None:
        """All transactions share `addresses`. One that is out of date only costs the lookup by id."""
        self.connection = connection
        self.is_parallel_write = writing
        self.lock = _FOR_UPDATE if writing else ""
        self.scored_at: float | None = None
        self.locked_at: float | None = None
        """When the transaction had scored its events, and when it then got the lock of the board's record."""
        self._addresses = addresses

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        return self.connection.execute(sql.replace("?", "%s").encode(), parameters, binary=True).fetchall()

    def execute(self, sql: str, *parameters: Any) -> int:
        return self.connection.execute(sql.replace("?", "%s").encode(), parameters).rowcount

    def given_rows(self, columns: Columns) -> str:
        fields = (
            f"decode(e ->> {at}, 'hex') AS {name}" if kind == "bytea" else f"(e ->> {at})::{kind} AS {name}"
            for at, (name, kind) in enumerate(columns.items())
        )
        elements = "jsonb_array_elements(?::jsonb) WITH ORDINALITY AS t (e, n)"
        return f"(SELECT n, {', '.join(fields)} FROM {elements}) AS given"

    def json_list(self, value: str, order: str = "") -> str:
        return f"coalesce(json_agg({value}{order and f' ORDER BY {order}'})::text, '[]')"

    def json_dict(self, key: str, value: str) -> str:
        return f"coalesce(json_object_agg({key}, {value})::text, '{{}}')"

    def hex(self, column: str) -> str:
        return f"coalesce(encode({column}, 'hex'), '')"

    def join_by_key(self, table: str, condition: str, lock: str = "") -> str:
        # The LIMIT keeps the planner from choosing a join that reads the whole board.
        return f"CROSS JOIN LATERAL (SELECT * FROM {table} WHERE {condition} LIMIT 1{lock}) AS {table}"

    def delete(self, table: str, key: Columns, keys: Rows) -> None:
        found = f"SELECT (SELECT ctid FROM {table} WHERE {matching(table, key)}) FROM {self.given_rows(key)}"
        self.execute(f"DELETE FROM {table} WHERE ctid = ANY (ARRAY({found}))", to_json(keys))

    def delete_first(self, table: str, key: str, selection: str, *parameters: Any) -> int:
        found = f"SELECT ctid FROM {table} {selection} FOR UPDATE SKIP LOCKED"
        return self.execute(f"DELETE FROM {table} WHERE ctid = ANY (ARRAY({found}))", *parameters)

    def hold(self, name: str, query: str, *, by_index: bool = False) -> None:
        if by_index:
            self.connection.execute("SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off")
        # WITH HOLD copies the rows at the commit.
        self.connection.execute(f"DECLARE {name} NO SCROLL CURSOR WITH HOLD FOR {query}".encode())

    def next_held(self, name: str, columns: str, done: int, limit: int, kind: type[T]) -> list[T]:
        try:
            rows: Any = self.connection.execute(f"FETCH {limit:d} FROM {name}".encode(), prepare=False)
        except InvalidCursorName:  # the pool has connected anew, and the rows went with the old session
            raise UnavailableError("the ledger's connection was lost part-way: start again") from None
        return list(rows.fetchall())

    def clock(self) -> float:
        return float(self.value("SELECT date_part('epoch', clock_timestamp())"))

    def copy_newcomers(self, board_id: int, changes: Changes, keys: dict[str, int | None]) -> None:
        """COPY cannot handle a conflict, but the players are locked, so there is none."""
        if changes.old_keys.count(None) >= _MIN_COPY_ROWS:
            sql = "COPY scores (board, player, sort_key) FROM STDIN (FORMAT binary)"
            with self.connection.cursor().copy(sql) as copy:
                copy.set_types(["int4", "text", "int8"])
                for player, old in zip(changes.players, changes.old_keys, strict=True):
                    if old is None:
                        copy.write_row((board_id, player, keys.pop(player)))

    def locked_state(self, table: str, condition: str, value: object) -> str | None:
        sql = f"SELECT state, {_VERSION} FROM {table} WHERE {condition}{self.lock}"
        for state, version in self.rows(sql, value):
            check_version(version)
            return str(state)
        return None

    def locked_board(self, board_id: int) -> str | None:
        by_id = "SELECT ctid AS address, state FROM boards WHERE id = ?"
        sql = f"""SELECT address::text, state, {_VERSION} FROM (
                      SELECT * FROM ({by_id} AND ctid = ?::tid{self.lock}) AS quick
                      UNION ALL SELECT * FROM ({by_id}{self.lock}) AS slow LIMIT 1) AS found"""
        guess = self._addresses.get(board_id, _NOWHERE)
        for address, state, version in self.rows(sql, board_id, guess, board_id):
            check_version(version)
            if self.is_parallel_write:  # a read may see an older version than the last write left
                self._remember(board_id, address)
            if self.scored_at and not self.locked_at:
                self.locked_at = perf_counter()
            return str(state)
        return None

    def lock_all_players(self, board_id: int) -> None:
        """A view has no such lock: its players are locked through its board."""
        if self.lock:
            sql = f"""SELECT pg_advisory_xact_lock(id, {_ALL_PLAYERS}) FROM boards
                      WHERE id = ? AND strpos(coalesce(name, ''), '/') = 0"""
            self.rows(sql, board_id)

    def share_board(self, board_id: int) -> None:
        # A migration locks `boards` first. Naming that table makes this transaction lock it first too.
        sql = f"""SELECT {_VERSION}, pg_advisory_xact_lock_shared(?::integer, {_ALL_PLAYERS})::text,
                  EXISTS (SELECT FROM boards WHERE false)"""
        check_version(self.value(sql, board_id))
        self.lock = ""

    def resume_locking(self) -> bool:
        if was_shared := self.is_parallel_write and not self.lock:
            self.lock, self.scored_at = _FOR_UPDATE, perf_counter()
        return was_shared

    def lock_partitions(self, board_id: int, partitions: list[int], *, wait: bool) -> set[int]:
        lock = "advisory_xact_lock(?::integer, value::integer)"
        got = f"pg_{lock}::text = ''" if wait else f"pg_try_{lock}"
        sql = f"SELECT ARRAY(SELECT value::integer FROM {self.given_list} WHERE {got})"
        return set(self.value(sql, to_json(partitions), board_id))

    def update_board(self, board_id: int, name: str | None, state: str) -> None:
        by_id = "UPDATE boards SET name = ?, state = ? WHERE id = ?"
        guess = self._addresses.get(board_id, _NOWHERE)
        if address := self.value(
            f"{by_id} AND ctid = ?::tid RETURNING ctid::text", name, state, board_id, guess
        ):
            self._remember(board_id, address)
        else:
            self.execute(by_id, name, state, board_id)

    def _remember(self, board_id: int, address: str) -> None:
        if len(self._addresses) >= _MAX_ADDRESSES:
            self._addresses.clear()
        self._addresses[board_id] = address
