"""Removes expired events, in passes through every board in the order of its players.

An index by age would cost each event a write and a deletion at random places. A pass writes each page once
for all its expired events. It only frees disk space: an expired event counts as absent wherever it lies.
"""

from typing import NamedTuple

from coordinator.ledger.claims import claim
from coordinator.ledger.dialect import BY_PLAYER, Dialect
from coordinator.ledger.event_chunks import ChunkKey, EventChunks
from coordinator.ledger.event_records import StoredEvent, decode_recent, encode

# An event stays on disk for an eighth longer than it is retained, on average.
_PASSES_PER_RETENTION = 4
_STEP_SCORES = 10_000
_STEP_ROWS_WITH_EVENTS = 500


class _Place(NamedTuple):
    board: int | None
    player: str = ""
    from_id: bytes | None = None


def sweep_step(sql: Dialect, retention_s: float) -> bool:
    """Takes the next step of a pass, if one is under way or due. Returns whether more steps remain."""
    now, unless_taken = sql.seconds_ago, " FOR UPDATE SKIP LOCKED" if sql.is_parallel_write else ""
    query = f"""SELECT {sql.seconds_ago}, board, player, from_id FROM event_sweep
                WHERE board IS NOT NULL OR started_at <= {sql.seconds_ago}{unless_taken}"""
    for oldest, *stored in sql.rows(query, retention_s, retention_s / _PASSES_PER_RETENTION):
        board, player, from_id = stored
        if board is None:
            sql.execute(f"UPDATE event_sweep SET started_at = {now}", 0.0)
            place = _board_after(sql, 0)
        elif from_id is None:
            place = _sweep_scores(sql, board, player, oldest)
        else:
            place = _sweep_chunks(sql, board, (player, from_id), oldest)
        sql.execute("UPDATE event_sweep SET board = ?, player = ?, from_id = ?", *place)
        return place.board is not None
    return False


def _board_after(sql: Dialect, board: int) -> _Place:
    """Views have no events, and a deleted board is purged whole."""
    return _Place(sql.value("SELECT min(id) FROM boards WHERE id > ? AND name NOT LIKE ?", board, "%/%"))


def _sweep_scores(sql: Dialect, board: int, after: str, oldest: int) -> _Place:
    page = "SELECT * FROM scores WHERE board = ? AND player > ? ORDER BY player LIMIT ?"
    some = f"SELECT * FROM ({page}) AS page WHERE events IS NOT NULL ORDER BY player LIMIT ?"
    columns = "player", sql.hex("events")
    rows = sql.text_rows(columns, some, board, after, _STEP_SCORES, _STEP_ROWS_WITH_EVENTS)
    beside = {player: decode_recent(bytes.fromhex(text)).events for player, text in rows}
    # A row with no events still holds the last id in the chunks, which must not stay for ever.
    due = [player for player, events in beside.items() if not events or _has_expired(events, oldest)]
    if due:
        claimed, pruned = claim(sql, board, due, wait=False, with_events=True), []
        for player, text in claimed.recent.items():
            if text:
                recent = decode_recent(bytes.fromhex(text))
                recent.events = _live(recent.events, oldest)
                left = encode(recent).hex() if recent.events else None
                pruned.append((board, player, claimed.keys[player], left))
        sql.put("scores", BY_PLAYER, {"sort_key": "bigint", "events": "bytea"}, pruned)
    if len(rows) == _STEP_ROWS_WITH_EVENTS:
        return _Place(board, max(player for player, _ in rows))
    last = sql.value(f"SELECT max(player) FROM ({page}) AS page", board, after, _STEP_SCORES)
    return _Place(board, "", b"") if last is None else _Place(board, last)


def _sweep_chunks(sql: Dialect, board: int, after: ChunkKey, oldest: int) -> _Place:
    chunks = EventChunks(sql, board)
    if not (page := chunks.after(after, _STEP_ROWS_WITH_EVENTS)):
        return _board_after(sql, board)
    if due := {player for (player, _), events in page.items() if _has_expired(events, oldest)}:
        locked = due - claim(sql, board, due, wait=False, with_events=False).busy
        if sql.is_parallel_write:  # The chunks may have changed before their players were locked.
            page = chunks.after(after, _STEP_ROWS_WITH_EVENTS)
        chunks.store(
            {
                key: _live(events, oldest)
                for key, events in page.items()
                if key[0] in locked and _has_expired(events, oldest)
            }
        )
    return _Place(board, *max(page, default=after))


def _has_expired(events: list[StoredEvent], oldest: int) -> bool:
    return any(event.accepted_at < oldest for event in events)


def _live(events: list[StoredEvent], oldest: int) -> list[StoredEvent]:
    return [event for event in events if event.accepted_at >= oldest]
