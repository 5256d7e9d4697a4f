"""The ledger's records of settlements. A write locks the board first, if at all, and a lease last."""

import msgspec

from coordinator.ledger.dialect import Dialect
from coordinator.ledger.records import decode_texts, to_json
from coordinator.model.settlements import SettlementKey, SettlementRecord

BY_SETTLEMENT = {"board": "integer", "window_name": "text", "revision": "integer"}
OF_SETTLEMENT = "board = ? AND window_name = ? AND revision = ?"

_decode = msgspec.json.Decoder(SettlementRecord).decode


class SettlementRows:
    def __init__(self, sql: Dialect) -> None:
        self._sql = sql

    def get(self, key: SettlementKey) -> SettlementRecord | None:
        """In a write, nobody else can change the record until the commit."""
        record = self._sql.value(
            f"SELECT record FROM settlements WHERE {OF_SETTLEMENT}{self._sql.lock}", *key
        )
        return _decode(record) if record else None

    def latest(self, board_id: int, window: str) -> SettlementRecord | None:
        """The window's highest revision, whether or not it is made."""
        where = f"board = ? AND window_name = ? ORDER BY revision DESC LIMIT 1{self._sql.lock}"
        return next(iter(self._records(where, "revision", board_id, window)), None)

    def revisions(self, board_id: int, window: str, before: int, limit: int) -> list[SettlementRecord]:
        """Those that are made, from the one below revision `before` down."""
        where = """board = ? AND window_name = ? AND revision < ? AND due_at IS NULL
                   ORDER BY revision DESC LIMIT ?"""
        return self._records(where, "revision DESC", board_id, window, before, limit)

    def made(self, board_id: int, before: int, limit: int) -> list[SettlementRecord]:
        """From the one below number `before` down."""
        where = "board = ? AND number < ? ORDER BY number DESC LIMIT ?"
        return self._records(where, "number DESC", board_id, before, limit)

    def made_after(self, board_id: int, number: int) -> list[SettlementKey]:
        row = f"{self._sql.json_tuple}(board, window_name, revision)"
        sql = f"SELECT {self._sql.json_list(row)} FROM settlements WHERE board = ? AND number > ?"
        return msgspec.json.decode(self._sql.value(sql, board_id, number), type=list[SettlementKey])

    def last_number(self, board_id: int) -> int:
        return self._sql.value("SELECT max(number) FROM settlements WHERE board = ?", board_id) or 0

    def unmade(self, board_id: int) -> list[SettlementRecord]:
        return self._records(f"board = ? AND number IS NULL{self._sql.lock}", "", board_id)

    def due(self, now: int, limit: int) -> list[SettlementRecord]:
        return self._records("due_at <= ? ORDER BY due_at LIMIT ?", "due_at", now, limit)

    def _records(self, where: str, order: str, *parameters: object) -> list[SettlementRecord]:
        found = f"SELECT * FROM settlements WHERE {where}"
        sql = f"SELECT {self._sql.json_list('record', order)} FROM ({found}) AS found"
        return list(map(_decode, decode_texts(self._sql.value(sql, *parameters))))

    def save(self, record: SettlementRecord) -> None:
        row = *record.key, to_json(record), record.outcome and record.outcome.number, record.due_at
        values = {"record": "text", "number": "bigint", "due_at": "bigint"}
        self._sql.put("settlements", BY_SETTLEMENT, values, [row])

    def delete(self, key: SettlementKey) -> None:
        self._sql.execute(f"DELETE FROM settlements WHERE {OF_SETTLEMENT}", *key)

    def purge(self, board_id: int, limit: int) -> int:
        """Deletes some of a board's records, or else some of their chunks.

        It waits for the lock of a job that is storing chunks, and that job stops when its record has gone.
        """
        key = ", ".join(BY_SETTLEMENT)
        sql = f"SELECT {key} FROM settlements WHERE board = ? ORDER BY {key} LIMIT ?"
        if found := self._sql.rows(sql, board_id, limit):
            self._sql.delete("settlements", BY_SETTLEMENT, found)
            return len(found)
        key += ", ordered_by, first_key, first_player"
        return self._sql.delete_first(
            "settled_chunks", key, f"WHERE board = ? ORDER BY {key} LIMIT ?", board_id, limit
        )
