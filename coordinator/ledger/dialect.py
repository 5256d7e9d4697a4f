"""What differs between SQLite's SQL and PostgreSQL's, and the bulk statements that are built from it.

Many rows go in or out as one JSON value. In PostgreSQL that makes them one round trip. In SQLite it makes
them one step that runs without the GIL, where each single row would wait for the event loop to hand it back.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias, TypeVar

import msgspec

from coordinator.ledger.records import to_json
from sharding.changes import Changes

T = TypeVar("T")
Columns: TypeAlias = dict[str, str]
"""Each column's name and SQL type. A value of type `bytea` is given in hexadecimal."""
Rows: TypeAlias = Sequence[Sequence[Any]]

BY_PLAYER = {"board": "integer", "player": "text"}


class Dialect(ABC):
    """Runs the statements of one transaction. They mark their parameters with `?`."""

    connection: object
    lock = ""
    """Ends a SELECT whose rows must stay locked until the commit. It is empty where no lock is needed."""
    is_parallel_write = False
    """Whether this is a write that others may run beside, so that it must lock what it changes."""
    row_bytes: ClassVar[int]
    """How large a row can be before it wastes room."""
    now: ClassVar[str]
    """An expression for the Unix time on the database's clock, so that coordinators need not agree on it."""
    new_id: ClassVar[str]
    """An expression for the id of a new row of `boards`. The id may turn out to be taken."""
    one_in: ClassVar[str]
    """A condition that holds at random for one row in `?`."""
    given_list: ClassVar[str]
    """A table with the column `value`, made from a parameter that is a JSON array."""
    given_dict: ClassVar[str]
    """A table with the columns `key` and `value`, made from a parameter that is a JSON object."""
    json_tuple: ClassVar[str]
    """The function that makes a JSON array of its arguments."""

    @abstractmethod
    def rows(self, sql: str, *parameters: Any) -> list[Any]: ...

    @abstractmethod
    def execute(self, sql: str, *parameters: Any) -> int:
        """Returns the number of rows that it changed."""

    @abstractmethod
    def given_rows(self, columns: Columns) -> str:
        """A table named `given`, made from a parameter that lists its rows. Column `n` is their order."""

    @abstractmethod
    def json_list(self, value: str, order: str = "") -> str:
        """An aggregate that gives the text of a JSON array."""

    @abstractmethod
    def json_dict(self, key: str, value: str) -> str:
        """An aggregate that gives the text of a JSON object."""

    @abstractmethod
    def hex(self, column: str) -> str:
        """An expression for a column's bytes in hexadecimal, which is empty for NULL."""

    @abstractmethod
    def join_by_key(self, table: str, condition: str, lock: str = "") -> str:
        """A join that looks up one row of `table` for each row on its left, whatever the statistics say."""

    @abstractmethod
    def delete(self, table: str, key: Columns, keys: Rows) -> None: ...

    @abstractmethod
    def delete_first(self, table: str, key: str, selection: str, *parameters: Any) -> int:
        """Deletes the rows that a WHERE, ORDER BY and LIMIT select. `key` lists a unique key's columns."""

    @abstractmethod
    def update_board(self, board_id: int, name: str | None, state: str) -> None:
        """`name` is the one that the board has already, or None to free it."""

    @abstractmethod
    def hold(self, name: str, query: str, *, by_index: bool = False) -> None:
        """Sets a query's rows aside, in their order, for as long as the connection lasts.

        A transaction that stayed open for a slow reader would slow every commit. `by_index` forbids a plan
        that reads a whole table.
        """

    @abstractmethod
    def next_held(self, name: str, columns: str, done: int, limit: int, kind: type[T]) -> list[T]:
        """The held rows that follow the `done` that were read before, as tuples of all their `columns`."""

    @abstractmethod
    def clock(self) -> float:
        """The Unix time on the database's clock."""

    @property
    def seconds_ago(self) -> str:
        """An expression for the Unix time `?` seconds ago, rounded down."""
        return f"CAST(floor({self.now} - ?) AS bigint)"

    @property
    def given_numbers(self) -> str:
        """A query for the whole numbers in a parameter that is a JSON array."""
        return f"SELECT CAST(value AS bigint) AS value FROM {self.given_list}"

    def indexed_by(self, index: str) -> str:
        """Follows a table's name, for a planner that has to be told which index to use."""
        return ""

    def copy_newcomers(self, board_id: int, changes: Changes, keys: dict[str, int | None]) -> None:
        """May store new players' scores in a quicker way than INSERT, and then takes them out of `keys`."""
        return

    def locked_state(self, table: str, condition: str, value: object) -> str | None:
        """The `state` of one row. In a write, nobody else can change that row until the commit."""
        state: str | None = self.value(f"SELECT state FROM {table} WHERE {condition}", value)
        return state

    def locked_board(self, board_id: int) -> str | None:
        return self.locked_state("boards", "id = ?", board_id)

    def lock_all_players(self, board_id: int) -> None:
        """Waits for the transactions that share the board, and keeps new ones out until the commit."""
        return

    def share_board(self, board_id: int) -> None:
        """Keeps out `lock_all_players`. Until `resume_locking`, reading a board or a view locks nothing."""
        return

    def resume_locking(self) -> bool:
        """Returns whether `share_board` had turned locking off. The board stays shared until the commit."""
        return False

    def lock_partitions(self, board_id: int, partitions: list[int], *, wait: bool) -> set[int]:
        """Locks them in the order given, and returns those that it got."""
        return set(partitions)

    def value(self, sql: str, *parameters: Any) -> Any:
        """The first column of the first row, or None if there is no row."""
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def text_rows(self, columns: Sequence[str], query: str, *parameters: Any) -> list[list[str]]:
        """Expressions of type text for each row of a query, in no promised order."""
        row = f"{self.json_tuple}({', '.join(columns)})"
        sql = f"SELECT {self.json_list(row)} FROM ({query}) AS found"
        return msgspec.json.decode(self.value(sql, *parameters), type=list[list[str]])

    def query_each(self, query: str, columns: Columns, given: Rows, kind: type[T]) -> list[T | None]:
        """Runs a query of one value for each given row. As a subquery, it is one index lookup in any plan."""
        if not given:
            return []
        sql = f"SELECT {self.json_list(f'({query})', 'given.n')} FROM {self.given_rows(columns)}"
        return msgspec.json.decode(self.value(sql, to_json(given)), type=list[kind | None])  # type: ignore[valid-type]

    def get(self, table: str, key: Columns, keys: Rows, column: str, kind: type[T]) -> list[T | None]:
        return self.query_each(f"SELECT {column} FROM {table} WHERE {matching(table, key)}", key, keys, kind)

    def put(self, table: str, key: Columns, values: Columns, rows: Rows) -> None:
        """Each row is its key, then its values. A row whose first value is None is deleted."""
        if gone := [row[: len(key)] for row in rows if row[len(key)] is None]:
            self.delete(table, key, gone)
            rows = [row for row in rows if row[len(key)] is not None]
        if rows:
            names = ", ".join(key | values)
            updates = ", ".join(f"{name} = excluded.{name}" for name in values)
            # Without a WHERE, SQLite would take the ON for part of a join.
            sql = f"""INSERT INTO {table} ({names}) SELECT {names} FROM {self.given_rows(key | values)}
                      WHERE true ON CONFLICT ({", ".join(key)}) DO UPDATE SET {updates}"""
            self.execute(sql, to_json(rows))


def matching(table: str, key: Columns) -> str:
    return " AND ".join(f"{table}.{name} = given.{name}" for name in key)
