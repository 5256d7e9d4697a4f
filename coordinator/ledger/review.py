"""The ledger's rows for review. Whoever changes any of them must have locked the board's record."""

from typing import NamedTuple

import msgspec

from coordinator.ledger.dialect import Dialect
from coordinator.ledger.records import to_json
from coordinator.model.review import FlagRecord, SampleRecord

_decode_flag = msgspec.json.Decoder(FlagRecord).decode
_decode_sample = msgspec.msgpack.Decoder(SampleRecord).decode


class OpenFlag(NamedTuple):
    number: int
    player: str
    record: FlagRecord


class ReviewRows:
    def __init__(self, sql: Dialect) -> None:
        self._sql = sql

    def sample(self, board_id: int, of_deltas: bool) -> SampleRecord:
        sql = "SELECT record FROM review_samples WHERE board = ? AND of_deltas = ?"
        stored = self._sql.value(sql, board_id, int(of_deltas))
        return _decode_sample(stored) if stored else SampleRecord()

    def store_sample(self, board_id: int, of_deltas: bool, sample: SampleRecord) -> None:
        sql = """INSERT INTO review_samples VALUES (?, ?, ?)
                 ON CONFLICT (board, of_deltas) DO UPDATE SET record = excluded.record"""
        self._sql.execute(sql, board_id, int(of_deltas), msgspec.msgpack.encode(sample))

    def forget_samples(self, board_id: int) -> None:
        self._sql.execute("DELETE FROM review_samples WHERE board = ?", board_id)

    def add_flag(self, board_id: int, flag: OpenFlag) -> None:
        row = board_id, flag.number, flag.player, to_json(flag.record)
        self._sql.execute("INSERT INTO flags VALUES (?, ?, ?, ?)", *row)

    def flags(self, board_id: int, player: str | None, after: int, limit: int) -> list[OpenFlag]:
        """Oldest first."""
        source, given = "flags WHERE", []
        if player is not None:
            source, given = f"flags {self._sql.indexed_by('flags_by_player')} WHERE player = ? AND", [player]
        sql = f"SELECT number, player, record FROM {source} board = ? AND number > ? ORDER BY number LIMIT ?"
        rows = self._sql.rows(sql, *given, board_id, after, limit)
        return [OpenFlag(number, who, _decode_flag(text)) for number, who, text in rows]

    def close_flags(self, board_id: int, player: str) -> list[FlagRecord]:
        sql = "DELETE FROM flags WHERE board = ? AND player = ? RETURNING record"
        return [_decode_flag(text) for (text,) in self._sql.rows(sql, board_id, player)]
