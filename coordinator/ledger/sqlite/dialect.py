"""SQLite's dialect. A write holds the lock of the whole file, so no row needs one."""

from time import time
from typing import Any

import apsw
import msgspec

from coordinator.ledger.dialect import Columns, Dialect, Rows, T
from coordinator.ledger.records import to_json


class SqliteDialect(Dialect):
    connection: apsw.Connection
    row_bytes = 470  # An index entry of more than a quarter of a page takes a whole page for the rest.
    now = "unixepoch('subsec')"
    new_id = "NULL"
    one_in = "random() % ? = 0"
    given_list = given_dict = "json_each(?)"
    json_tuple = "json_array"

    def __init__(self, connection: apsw.Connection) -> None:
        self.connection = connection

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        return self.connection.execute(sql, parameters).fetchall()

    def execute(self, sql: str, *parameters: Any) -> int:
        self.connection.execute(sql, parameters)
        return self.connection.changes()

    def given_rows(self, columns: Columns) -> str:
        fields = ", ".join(
            f"unhex(value ->> {at}) AS {name}" if kind == "bytea" else f"value ->> {at} AS {name}"
            for at, (name, kind) in enumerate(columns.items())
        )
        return f"(SELECT key AS n, {fields} FROM jsonb_each(?)) AS given"

    def json_list(self, value: str, order: str = "") -> str:
        return f"json_group_array({value}{order and f' ORDER BY {order}'})"

    def json_dict(self, key: str, value: str) -> str:
        return f"json_group_object({key}, {value})"

    def hex(self, column: str) -> str:
        return f"hex({column})"

    def join_by_key(self, table: str, condition: str, lock: str = "") -> str:
        return f"CROSS JOIN {table} ON {condition}"  # SQLite never reorders a CROSS JOIN

    def indexed_by(self, index: str) -> str:
        return f"INDEXED BY {index}"

    def delete(self, table: str, key: Columns, keys: Rows) -> None:
        # The casts give the values the affinity without which SQLite would use only part of the index.
        values = ", ".join(f"CAST({name} AS {kind.replace('bytea', 'blob')})" for name, kind in key.items())
        found = f"SELECT {values} FROM {self.given_rows(key)}"
        self.execute(f"DELETE FROM {table} WHERE ({', '.join(key)}) IN ({found})", to_json(keys))

    def delete_first(self, table: str, key: str, selection: str, *parameters: Any) -> int:
        # Without the outer SELECT, SQLite scans the whole table to find the rows that the inner one named.
        found = f"SELECT * FROM (SELECT {key} FROM {table} {selection})"
        return self.execute(f"DELETE FROM {table} WHERE ({key}) IN ({found})", *parameters)

    def update_board(self, board_id: int, name: str | None, state: str) -> None:
        self.execute("UPDATE boards SET state = ? WHERE id = ?", state, board_id)
        if name is None:  # setting an unchanged name would still rewrite its index
            self.execute("UPDATE boards SET name = NULL WHERE id = ?", board_id)

    def hold(self, name: str, query: str, *, by_index: bool = False) -> None:
        self.execute(f"CREATE TEMP TABLE {name} AS {query}")

    def next_held(self, name: str, columns: str, done: int, limit: int, kind: type[T]) -> list[T]:
        sql = f"""SELECT json_group_array(json_array({columns}) ORDER BY rowid)
                  FROM temp.{name} WHERE rowid > ?1 AND rowid <= ?1 + ?2"""
        return msgspec.json.decode(self.value(sql, done, limit), type=list[kind])  # type: ignore[valid-type]

    def clock(self) -> float:
        return time()
