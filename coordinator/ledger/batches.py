"""Statements on many rows at once, written once for both databases. Rows go in and out as one JSON value."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias, TypeVar

import msgspec

from coordinator.ledger.records import to_json

T = TypeVar("T")
Columns: TypeAlias = dict[str, str]
"""Each column's name and SQL type."""

BY_PLAYER = {"board": "integer", "player": "text"}


class Batches(ABC):
    """Statements mark their parameters with `?`."""

    new_id: ClassVar[str]
    """An expression for the id of a new row of `boards`. It may collide."""
    lock = ""
    """What makes a SELECT in a write lock its rows."""

    @abstractmethod
    def rows(self, sql: str, *parameters: Any) -> list[Any]: ...

    @abstractmethod
    def change(self, sql: str, *parameters: Any) -> int: ...

    @abstractmethod
    def each(self, columns: Columns) -> str:
        """A table named `given`, made from a parameter that lists its rows. Column `n` is their order."""

    @abstractmethod
    def array(self, value: str, order: str) -> str:
        """The aggregate that gives a column as JSON text."""

    @abstractmethod
    def delete(self, table: str, key: Columns, keys: Sequence[Sequence[Any]]) -> None: ...

    def indexed_by(self, index: str) -> str:
        """Follows a table's name, where the planner needs telling."""
        return ""

    def ask(
        self, query: str, columns: Columns, given: Sequence[Sequence[Any]], kind: type[T]
    ) -> list[T | None]:
        """A query of one value, for each given row. As a subquery, it is one index probe in any plan."""
        if not given:
            return []
        sql = f"SELECT {self.array(f'({query})', 'given.n')} FROM {self.each(columns)}"
        return msgspec.json.decode(self.rows(sql, to_json(given))[0][0], type=list[kind | None])  # type: ignore[valid-type]

    def get(
        self, table: str, key: Columns, keys: Sequence[Sequence[Any]], column: str, kind: type[T]
    ) -> list[T | None]:
        return self.ask(f"SELECT {column} FROM {table} WHERE {matching(table, key)}", key, keys, kind)

    def put(self, table: str, key: Columns, values: Columns, rows: Sequence[Sequence[Any]]) -> None:
        """Each row is its key, then its values. One whose first value is None is deleted."""
        if gone := [row[: len(key)] for row in rows if row[len(key)] is None]:
            self.delete(table, key, gone)
            rows = [row for row in rows if row[len(key)] is not None]
        if rows:
            names = ", ".join(key | values)
            updates = ", ".join(f"{name} = excluded.{name}" for name in values)
            sql = f"""INSERT INTO {table} ({names}) SELECT {names} FROM {self.each(key | values)} WHERE true
                      ON CONFLICT ({", ".join(key)}) DO UPDATE SET {updates}"""
            self.change(sql, to_json(rows))


def matching(table: str, key: Columns) -> str:
    return " AND ".join(f"{table}.{name} = given.{name}" for name in key)
