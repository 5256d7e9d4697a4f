"""`Batches` in SQLite's dialect."""

from collections.abc import Sequence
from typing import Any

import apsw

from coordinator.ledger.batches import Batches, Columns
from coordinator.ledger.records import to_json


class SqliteBatches(Batches):
    new_id = "NULL"

    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        return self._connection.execute(sql, parameters).fetchall()

    def change(self, sql: str, *parameters: Any) -> int:
        self._connection.execute(sql, parameters)
        return self._connection.changes()

    def each(self, columns: Columns) -> str:
        fields = ", ".join(f"value ->> {at} AS {name}" for at, name in enumerate(columns))
        return f"(SELECT key AS n, {fields} FROM jsonb_each(?)) AS given"

    def array(self, value: str, order: str) -> str:
        return f"json_group_array({value} ORDER BY {order})"

    def indexed_by(self, index: str) -> str:
        return f"INDEXED BY {index}"

    def delete(self, table: str, key: Columns, keys: Sequence[Sequence[Any]]) -> None:
        # The casts give the values the affinity without which SQLite would use only part of the index.
        names, values = ", ".join(key), ", ".join(f"CAST({name} AS {kind})" for name, kind in key.items())
        self.change(
            f"DELETE FROM {table} WHERE ({names}) IN (SELECT {values} FROM {self.each(key)})", to_json(keys)
        )
