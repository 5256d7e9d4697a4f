"""The events that do not fit beside a player's score, in small chunks in the order of their ids.

An id belongs to one chunk, so finding or adding an event costs the same however many the player has.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import TypeAlias

from coordinator.ledger.dialect import BY_PLAYER, Dialect, matching
from coordinator.ledger.event_records import StoredEvent, decode_chunk, encode

ChunkKey: TypeAlias = tuple[str, bytes]
"""(player, the packed id from which the chunk starts)."""

_KEY = BY_PLAYER | {"from_id": "bytea"}
_OF_PLAYER = f"FROM event_chunks WHERE {matching('event_chunks', BY_PLAYER)}"
_LAST = "ORDER BY event_chunks.from_id DESC LIMIT 1"
_PAGE = 1_000


class EventChunks:
    """Whoever changes a player's chunks must have locked that player."""

    def __init__(self, sql: Dialect, board_id: int) -> None:
        self._sql = sql
        self._board_id = board_id

    def last_ids(self, players: Sequence[str]) -> list[bytes]:
        """Each player's highest packed id, or no bytes if they have no chunk."""
        query = f"SELECT {self._sql.hex('events')} {_OF_PLAYER} {_LAST}"
        found = self._sql.query_each(query, BY_PLAYER, [(self._board_id, p) for p in players], str)
        return [decode_chunk(bytes.fromhex(chunk))[-1].packed_id if chunk else b"" for chunk in found]

    def holding(self, ids: Sequence[ChunkKey]) -> list[tuple[bytes, list[StoredEvent]]]:
        """For each player and packed id, the start and the events of the chunk where it belongs."""
        both = f"{self._sql.hex('event_chunks.from_id')} || ' ' || {self._sql.hex('events')}"
        query = f"SELECT {both} {_OF_PLAYER} AND event_chunks.from_id <= given.from_id {_LAST}"
        given = [(self._board_id, player, packed.hex()) for player, packed in ids]
        found = (text.split(" ") if text else None for text in self._sql.query_each(query, _KEY, given, str))
        return [(bytes.fromhex(f[0]), decode_chunk(bytes.fromhex(f[1]))) if f else (b"", []) for f in found]

    def add(self, events: Mapping[str, Sequence[StoredEvent]]) -> None:
        """An event replaces a stored one with the same id."""
        arrivals = [(player, event) for player, its_events in events.items() for event in its_events]
        homes = self.holding([(player, event.packed_id) for player, event in arrivals])
        merged: dict[ChunkKey, dict[bytes, StoredEvent]] = defaultdict(dict)
        for (player, event), (from_id, stored) in zip(arrivals, homes, strict=True):
            chunk = merged[player, from_id]
            if not chunk:
                chunk.update((old.packed_id, old) for old in stored)
            chunk[event.packed_id] = event
        self.store(
            {key: sorted(chunk.values(), key=attrgetter("packed_id")) for key, chunk in merged.items()}
        )

    def store(self, chunks: Mapping[ChunkKey, list[StoredEvent]]) -> None:
        """A chunk that is too large is split, and one with no events is deleted."""
        rows = [
            (self._board_id, player, start.hex(), encoded and encoded.hex())
            for (player, from_id), events in chunks.items()
            for start, encoded in _pieces(from_id, events, self._sql.row_bytes - len(player.encode()))
        ]
        self._sql.put("event_chunks", _KEY, {"events": "bytea"}, rows)

    def after(self, key: ChunkKey, limit: int) -> dict[ChunkKey, list[StoredEvent]]:
        """The board's next chunks, whoever's they are."""
        return self._select("(player, from_id) > (?, ?)", *key, limit=limit)

    def of_player(self, player: str) -> Iterator[StoredEvent]:
        start = b""
        while page := self._select("player = ? AND from_id >= ?", player, start, limit=_PAGE):
            for events in page.values():
                yield from events
            start = max(page)[1] + b"\0"

    def delete_player(self, player: str) -> int:
        return self._sql.execute(
            "DELETE FROM event_chunks WHERE board = ? AND player = ?", self._board_id, player
        )

    def _select(self, where: str, *parameters: object, limit: int) -> dict[ChunkKey, list[StoredEvent]]:
        columns = "player", self._sql.hex("from_id"), self._sql.hex("events")
        found = f"SELECT * FROM event_chunks WHERE board = ? AND {where} ORDER BY player, from_id LIMIT ?"
        rows = self._sql.text_rows(columns, found, self._board_id, *parameters, limit)
        return {
            (player, bytes.fromhex(from_id)): decode_chunk(bytes.fromhex(events))
            for player, from_id, events in rows
        }


def _pieces(from_id: bytes, events: list[StoredEvent], room: int) -> Iterator[tuple[bytes, bytes | None]]:
    encoded = encode(events) if events else None
    if not encoded or len(events) == 1 or len(from_id) + len(encoded) <= room:
        yield from_id, encoded
    else:
        half = len(events) // 2
        yield from _pieces(from_id, events[:half], room)
        yield from _pieces(events[half].packed_id, events[half:], room)
