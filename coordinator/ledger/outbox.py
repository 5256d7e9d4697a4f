"""The webhooks that have yet to be delivered.

A webhook is added in the transaction that it tells of, so it exists if and only if that transaction commits.
"""

import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

import msgspec

from coordinator.base import clock
from coordinator.ledger.dialect import Dialect
from coordinator.ledger.records import to_json
from coordinator.model.state import BoardState
from shardboard.columns import time_from_unix

WebhookType: TypeAlias = Literal["window.closed", "settlement.made", "flag.raised"]

_encode = msgspec.json.Encoder(decimal_format="number").encode


class Webhook(NamedTuple):
    id: str
    body: str


class Outbox:
    def __init__(self, sql: Dialect) -> None:
        self._sql = sql

    def add(self, board: BoardState, kind: WebhookType, data: Mapping[str, object]) -> None:
        """The board's name is added to `data`. Erasing its `player_id`, if any, drops the webhook."""
        now = clock.now()
        body = _encode(
            {"type": kind, "timestamp": time_from_unix(now), "data": {"board": board.name, **data}}
        )
        due_at = now if kind == "flag.raised" else 0  # A flood of flags must not hold up a payout.
        row = f"msg_{secrets.token_hex(16)}", board.id, data.get("player_id"), body.decode(), now, due_at
        self._sql.execute("INSERT INTO outbox VALUES (?, ?, ?, ?, ?, 0, ?)", *row)

    def earliest_times(self) -> tuple[int, int] | None:
        """When the oldest webhook was added, and when the next is due. None if there is no webhook."""
        ((created_at, due_at),) = self._sql.rows(
            "SELECT (SELECT min(created_at) FROM outbox), (SELECT min(due_at) FROM outbox)"
        )
        return None if created_at is None else (created_at, due_at)

    def claim(self, now: int, limit: int, delay_s: Callable[[int], int]) -> list[Webhook]:
        """Takes webhooks that are due, and puts each off by `delay_s(its attempts so far)`.

        So a failed attempt needs no second write, and is the same as one whose coordinator died.
        """
        lock = self._sql.lock and f"{self._sql.lock} SKIP LOCKED"
        sql = f"SELECT id, body, attempts FROM outbox WHERE due_at <= ? ORDER BY due_at LIMIT ?{lock}"
        rows = self._sql.rows(sql, now, limit)
        for webhook_id, _, attempts in rows:
            sql = "UPDATE outbox SET attempts = ?, due_at = ? WHERE id = ?"
            self._sql.execute(sql, attempts + 1, now + delay_s(attempts), webhook_id)
        return [Webhook(webhook_id, body) for webhook_id, body, _ in rows]

    def delete(self, ids: Sequence[str]) -> None:
        """It skips the rows that are locked, so it cannot deadlock with an erasure."""
        selection = f"WHERE id IN (SELECT value FROM {self._sql.given_list})"
        self._sql.delete_first("outbox", "id", selection, to_json(ids))

    def expire(self, added_by: int, limit: int) -> int:
        selection = "WHERE created_at <= ? ORDER BY created_at LIMIT ?"
        return self._sql.delete_first("outbox", "id", selection, added_by, limit)

    def erase(self, board_id: int, player: str) -> int:
        return self._sql.execute("DELETE FROM outbox WHERE board = ? AND player = ?", board_id, player)

    def purge(self, board_id: int, limit: int) -> int:
        return self._sql.delete_first(
            "outbox", "id", "WHERE board = ? ORDER BY player LIMIT ?", board_id, limit
        )
