"""PostgreSQL's dialect.

Each commit leaves a dead version of its board's row, and PostgreSQL must keep those that are newer than the
oldest open snapshot. A lookup by id steps through all of them. So a board is first looked for at the
physical address (`ctid`) where this process last wrote it.
"""

from typing import Any

from psycopg import Connection

from coordinator.ledger.dialect import Columns, Dialect, Rows, matching
from coordinator.ledger.postgres.schema import check_version
from coordinator.ledger.records import to_json
from sharding.changes import Changes

# A newer coordinator may have migrated the ledger since this one started.
_VERSION = "(SELECT version FROM format)"
_MIN_COPY_ROWS = 1_000
_MAX_ADDRESSES = 10_000
_NOWHERE = "(0,0)"


class PostgresDialect(Dialect):
    connection: Connection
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
        self.lock = " FOR UPDATE" if writing else ""
        self._addresses = addresses

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        return self.connection.execute(sql.replace("?", "%s").encode(), parameters, binary=True).fetchall()

    def execute(self, sql: str, *parameters: Any) -> int:
        return self.connection.execute(sql.replace("?", "%s").encode(), parameters).rowcount

    def given_rows(self, columns: Columns) -> str:
        fields = (f"(e ->> {at})::{kind} AS {name}" for at, (name, kind) in enumerate(columns.items()))
        elements = "jsonb_array_elements(?::jsonb) WITH ORDINALITY AS t (e, n)"
        return f"(SELECT n, {', '.join(fields)} FROM {elements}) AS given"

    def json_list(self, value: str, order: str = "") -> str:
        return f"coalesce(json_agg({value}{order and f' ORDER BY {order}'})::text, '[]')"

    def json_dict(self, key: str, value: str) -> str:
        return f"coalesce(json_object_agg({key}, {value})::text, '{{}}')"

    def join_by_key(self, table: str, condition: str) -> str:
        # The LIMIT keeps the planner from choosing a join that reads the whole board.
        return f"CROSS JOIN LATERAL (SELECT * FROM {table} WHERE {condition} LIMIT 1) AS {table}"

    def delete(self, table: str, key: Columns, keys: Rows) -> None:
        found = f"SELECT (SELECT ctid FROM {table} WHERE {matching(table, key)}) FROM {self.given_rows(key)}"
        self.execute(f"DELETE FROM {table} WHERE ctid = ANY (ARRAY({found}))", to_json(keys))

    def delete_first(self, table: str, key: str, selection: str, *parameters: Any) -> int:
        found = f"SELECT ctid FROM {table} {selection} FOR UPDATE SKIP LOCKED"
        return self.execute(f"DELETE FROM {table} WHERE ctid = ANY (ARRAY({found}))", *parameters)

    def clock(self) -> float:
        return float(self.value("SELECT date_part('epoch', clock_timestamp())"))

    def copy_newcomers(self, board_id: int, changes: Changes, keys: dict[str, int | None]) -> None:
        """COPY cannot handle a conflict, but the board is locked, so there is none."""
        if changes.old_keys.count(None) >= _MIN_COPY_ROWS:
            with self.connection.cursor().copy("COPY scores FROM STDIN (FORMAT binary)") as copy:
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
            if self.lock:  # a read may see an older version than the last write left
                self._remember(board_id, address)
            return str(state)
        return None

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
