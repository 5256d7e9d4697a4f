"""Finds a board's row by its physical address, which stays quick while an old snapshot is open.

Each commit leaves a dead version of the board's row, and PostgreSQL must keep those that are newer than the
oldest snapshot. A lookup by id steps through all of them. A lookup by address (`ctid`) does not.
"""

from psycopg import Connection

from coordinator.ledger.postgres_schema import check_version
from coordinator.ledger.postgres_session import PostgresSession
from coordinator.ledger.records import decode_state, to_json
from coordinator.model.state import BoardState

_NOWHERE = "(0,0)"
_MAX_ADDRESSES = 10_000


class AddressedSession(PostgresSession):
    def __init__(self, connection: Connection, addresses: dict[int, str], *, writing: bool) -> None:
        """`addresses` has where this process last wrote each board. A stale one costs a lookup by id."""
        super().__init__(connection, writing=writing)
        self._addresses = addresses

    def board(self, board_id: int) -> BoardState | None:
        by_id, lock = "SELECT ctid AS address, state FROM boards WHERE id = ?", self._batches.lock
        sql = f"""SELECT address::text, state, (SELECT version FROM format) FROM (
                      SELECT * FROM ({by_id} AND ctid = ?::tid{lock}) AS quick
                      UNION ALL SELECT * FROM ({by_id}{lock}) AS slow LIMIT 1) AS found"""
        guess = self._addresses.get(board_id, _NOWHERE)
        for address, state, version in self._batches.rows(sql, board_id, guess, board_id):
            check_version(version)  # a newer coordinator may have migrated the ledger since we started
            if lock:
                self._remember(board_id, address)
            return decode_state(state)
        return None

    def save_board(self, state: BoardState) -> None:
        if not state.view:
            sql = "UPDATE boards SET name = ?, state = ? WHERE id = ? AND ctid = ?::tid RETURNING ctid::text"
            name, guess = None if state.deleted else state.name, self._addresses.get(state.id, _NOWHERE)
            if address := self._value(sql, name, to_json(state), state.id, guess):
                return self._remember(state.id, address)
        return super().save_board(state)

    def _remember(self, board_id: int, address: str) -> None:
        if len(self._addresses) >= _MAX_ADDRESSES:
            self._addresses.clear()
        self._addresses[board_id] = address
