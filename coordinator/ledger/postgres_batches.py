"""`Batches` in PostgreSQL's dialect."""

from collections.abc import Sequence
from typing import Any

from psycopg import Connection

from coordinator.ledger.batches import Batches, Columns, matching
from coordinator.ledger.records import to_json


class PostgresBatches(Batches):
    new_id = "1 + floor(random() * 2147483646)::integer"

    def __init__(self, connection: Connection, lock: str) -> None:
        self._connection = connection
        self.lock = lock

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        return self._connection.execute(sql.replace("?", "%s").encode(), parameters, binary=True).fetchall()

    def change(self, sql: str, *parameters: Any) -> int:
        return self._connection.execute(sql.replace("?", "%s").encode(), parameters).rowcount

    def each(self, columns: Columns) -> str:
        fields = ", ".join(
            f"(e ->> {at})::{kind} AS {name}" for at, (name, kind) in enumerate(columns.items())
        )
        return (
            f"(SELECT n, {fields} FROM jsonb_array_elements(?::jsonb) WITH ORDINALITY AS t (e, n)) AS given"
        )

    def array(self, value: str, order: str) -> str:
        return f"coalesce(json_agg({value} ORDER BY {order})::text, '[]')"

    def delete(self, table: str, key: Columns, keys: Sequence[Sequence[Any]]) -> None:
        found = f"SELECT (SELECT ctid FROM {table} WHERE {matching(table, key)}) FROM {self.each(key)}"
        self.change(f"DELETE FROM {table} WHERE ctid = ANY (ARRAY({found}))", to_json(keys))
