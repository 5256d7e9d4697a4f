"""The events that do not fit beside a player's score, in small chunks in the order of their ids.

An id belongs to one chunk, so finding or adding an event costs the same however many the player has.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import TypeAlias

from coordinator.ledger.dialect import BY_PLAYER, Dialect, matching
from coordinator.ledger.event_records import StoredEvent, decode_chunk, encode

ChunkKey: TypeAlias = tuple[str, bytes]
"""(player, the packed id from which the chunk starts)."""

_KEY = BY_PLAYER | {"from_id": "bytea"}
_OF_PLAYER = f"FROM event_chunks WHERE {matching('event_chunks', BY_PLAYER)}"
_LAST = "ORDER BY event_chunks.from_id DESC LIMIT 1"
_PAGE = 1_000
_ADDED_AT_ONCE = 5_000
_EMPTY = encode([])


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

    def find(self, ids: Sequence[ChunkKey]) -> list[StoredEvent | None]:
        """For each player and packed id, the event if it is there."""
        homes = self._homes(ids)
        chunks = self._read(homes)
        return [_search(chunks[home], packed) for home, (_, packed) in zip(homes, ids, strict=True)]

    def add(self, events: Mapping[str, Sequence[StoredEvent]]) -> None:
        """An event replaces a stored one with the same id."""
        arrivals = [(player, event) for player, its_events in events.items() for event in its_events]
        for first in range(0, len(arrivals), _ADDED_AT_ONCE):
            some = arrivals[first : first + _ADDED_AT_ONCE]
            homes = self._homes([(player, event.packed_id) for player, event in some])
            merged = {
                home: {event.packed_id: event for event in decode_chunk(encoded)}
                for home, encoded in self._read(homes).items()
            }
            for home, (_, event) in zip(homes, some, strict=True):
                merged[home][event.packed_id] = event
            self.store({home: [chunk[packed] for packed in sorted(chunk)] for home, chunk in merged.items()})

    def _homes(self, ids: Sequence[ChunkKey]) -> list[ChunkKey]:
        """For each player and packed id, the chunk where it belongs, which may not exist yet."""
        start = self._sql.hex("event_chunks.from_id")
        query = f"SELECT {start} {_OF_PLAYER} AND event_chunks.from_id <= given.from_id {_LAST}"
        found = self._sql.query_each(query, _KEY, self._given(ids), str)
        return [(player, bytes.fromhex(text or "")) for (player, _), text in zip(ids, found, strict=True)]

    def _read(self, keys: Sequence[ChunkKey]) -> dict[ChunkKey, bytes]:
        distinct = list(dict.fromkeys(keys))
        found = self._sql.get("event_chunks", _KEY, self._given(distinct), self._sql.hex("events"), str)
        return dict(zip(distinct, (bytes.fromhex(text) if text else _EMPTY for text in found), strict=True))

    def _given(self, keys: Sequence[ChunkKey]) -> list[tuple[int, str, str]]:
        return [(self._board_id, player, packed.hex()) for player, packed in keys]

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

    def pages_of(self, player: str) -> Iterator[list[StoredEvent]]:
        start = b""
        while page := self._select("player = ? AND from_id >= ?", player, start, limit=_PAGE):
            yield list(chain.from_iterable(page.values()))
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


def _search(chunk: bytes, packed_id: bytes) -> StoredEvent | None:
    if packed_id not in chunk:  # This spares decoding the chunk for nearly every new id.
        return None
    return next((event for event in decode_chunk(chunk) if event.packed_id == packed_id), None)


def _pieces(from_id: bytes, events: list[StoredEvent], room: int) -> Iterator[tuple[bytes, bytes | None]]:
    encoded = encode(events) if events else None
    if not encoded or len(events) == 1 or len(from_id) + len(encoded) <= room:
        yield from_id, encoded
    else:
        half = len(events) // 2
        yield from _pieces(from_id, events[:half], room)
        yield from _pieces(events[half].packed_id, events[half:], room)
