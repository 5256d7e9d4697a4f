"""The events that the ledger retains, so that a repeat counts once.

A player's latest events lie in their row of `scores`, so an event usually changes one page of the database.
When that row is full, or is deleted, its events move to the player's chunks.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from heapq import nlargest

from coordinator.ledger.dialect import BY_PLAYER, Dialect
from coordinator.ledger.event_chunks import EventChunks
from coordinator.ledger.event_records import (
    EventKey,
    EventRow,
    Payload,
    RecentEvents,
    StoredEvent,
    decode_recent,
    encode,
    pack_id,
)
from coordinator.ledger.old_events import OldEvents
from coordinator.ledger.packings import Packing

# More would slow every scan of the scores, and less would have writes touch a chunk more often.
_RECENT_BYTES = 200


class EventMemory:
    """Tells repeats from new events, and stores the new. The transaction must have locked the players."""

    def __init__(
        self,
        sql: Dialect,
        board_id: int,
        retention_s: float,
        recent: Mapping[str, str],
        packing: Packing | None,
    ) -> None:
        """`recent` has the players' column `events`, in hexadecimal."""
        self._sql = sql
        self._board_id = board_id
        self._chunks = EventChunks(sql, board_id)
        self._packing = packing
        self._recent = {p: decode_recent(bytes.fromhex(text)) for p, text in recent.items() if text}
        self._packed: dict[str, bytes] = {}
        self._accepted_at: dict[EventKey, int] = {}
        newest_old = f"SELECT max(accepted_at) FROM events WHERE accepted_at >= {sql.seconds_ago}"
        query = f"SELECT {sql.seconds_ago}, {sql.seconds_ago}, ({newest_old})"
        ((self._now, self._oldest, self._newest_old_event),) = sql.rows(query, 0.0, retention_s, retention_s)

    def seen(self, events: Collection[EventKey]) -> dict[EventKey, Payload]:
        """Those of the events that have been accepted before, and have not expired."""
        recent, found, deeper = self._recent, dict[EventKey, StoredEvent | EventRow](), list[EventKey]()
        unknown = list({player for _, player in events if player not in recent})
        for player, last in zip(unknown, self._chunks.last_ids(unknown), strict=True):
            recent[player] = RecentEvents(last, [])
        if self._newest_old_event:
            found |= OldEvents(self._sql).find(self._board_id, events)
        for key in events:
            packed = self._packed[key[0]] = pack_id(key[0])
            of_player = recent[key[1]]
            for event in of_player.events:
                if event.packed_id == packed:
                    found[key] = event
                    break
            else:
                if packed <= of_player.last_in_chunks:
                    deeper.append(key)
        in_chunks = self._chunks.find([(player, self._packed[event_id]) for event_id, player in deeper])
        found.update((key, event) for key, event in zip(deeper, in_chunks, strict=True) if event)
        live = {key: e for key, e in found.items() if e.accepted_at >= self._oldest}
        self._accepted_at = {key: e.accepted_at for key, e in live.items()}
        units = self._packing.amount if self._packing else int
        return {
            key: (e.is_delta, units(e.amount), e.time, e.subscore, e.missed, e.version, e.stale)
            for key, e in live.items()
        }

    def store(self, events: Mapping[EventKey, Payload], ranked_key: Callable[[str], int | None]) -> None:
        """Stores events that `seen` was asked about, and with them each player's key, unless that is None."""
        by_player: dict[str, dict[bytes, StoredEvent]] = {}
        oldest, now = self._oldest, self._now + 1  # rounded up, so that no event is forgotten early
        for key, payload in events.items():
            event_id, player = key
            if (kept := by_player.get(player)) is None:
                earlier = self._recent[player].events
                kept = by_player[player] = {e.packed_id: e for e in earlier if e.accepted_at >= oldest}
            packed = self._packed[event_id]
            kept[packed] = StoredEvent(packed, self._accepted_at.get(key, now), *payload)

        recent = {
            player: RecentEvents(self._recent[player].last_in_chunks, list(kept.values()))
            for player, kept in by_player.items()
        }
        if packing := self._packing:
            for event_id, player in events:
                new = by_player[player][self._packed[event_id]]
                new.amount = packing.stored_amount(int(new.amount))
            store_recent(self._sql, self._board_id, recent, lambda p: packing.stored_key(ranked_key(p)))
        else:
            store_recent(self._sql, self._board_id, recent, ranked_key)


def store_recent(
    sql: Dialect, board_id: int, recent: Mapping[str, RecentEvents], ranked_key: Callable[[str], int | None]
) -> None:
    """The events go to the player's chunks if there are too many, or no score for them to lie beside."""
    rows, overflow = [], {}
    for player, of_player in recent.items():
        sort_key, encoded = ranked_key(player), encode(of_player)
        if sort_key is None or len(encoded) > _RECENT_BYTES:
            overflow[player] = of_player.events
            last = max(of_player.last_in_chunks, *(event.packed_id for event in of_player.events))
            encoded = encode(RecentEvents(last, []))
        if sort_key is not None:
            rows.append((board_id, player, sort_key, encoded.hex()))
    sql.put("scores", BY_PLAYER, {"sort_key": "bigint", "events": "bytea"}, rows)
    EventChunks(sql, board_id).add(overflow)


class PlayerEvents:
    """The retained events of one board, player by player."""

    def __init__(self, sql: Dialect, board_id: int) -> None:
        self._sql = sql
        self._board_id = board_id
        self._chunks = EventChunks(sql, board_id)

    def latest(self, player: str, retention_s: float, limit: int) -> list[EventRow]:
        oldest = self._sql.value(f"SELECT {self._sql.seconds_ago}", retention_s)
        candidates = [  # A later one overrules an earlier one with the same id.
            *OldEvents(self._sql).latest(self._board_id, player, limit),
            *self._latest_in_chunks(player, limit),
            *map(StoredEvent.as_row, self._beside_scores([player]).get(player, ())),
        ]
        events = {event.event_id: event for event in candidates if event.accepted_at >= oldest}
        return nlargest(limit, events.values(), key=_age_order)

    def _latest_in_chunks(self, player: str, limit: int) -> list[EventRow]:
        latest: list[EventRow] = []
        for page in self._chunks.pages_of(player):
            since = nlargest(limit, (event.accepted_at for event in page))[-1]
            rows = (event.as_row() for event in page if event.accepted_at >= since)
            latest = nlargest(limit, [*latest, *rows], key=_age_order)
        return latest

    def move_to_chunks(self, players: Sequence[str]) -> None:
        """Call it before their scores are deleted, because a player's events outlive their score."""
        self._chunks.add(self._beside_scores(players))

    def erase(self, player: str) -> int:
        """Returns 0 if there was nothing to erase."""
        sql = "UPDATE scores SET events = NULL WHERE board = ? AND player = ? AND events IS NOT NULL"
        return self._sql.execute(sql, self._board_id, player) + self._chunks.delete_player(player)

    def _beside_scores(self, players: Sequence[str]) -> dict[str, list[StoredEvent]]:
        keys = [(self._board_id, player) for player in players]
        found = self._sql.get("scores", BY_PLAYER, keys, self._sql.hex("events"), str)
        pairs = zip(players, found, strict=True)
        return {player: decode_recent(bytes.fromhex(text)).events for player, text in pairs if text}


def _age_order(event: EventRow) -> tuple[int, int, str]:
    return event.accepted_at, event.time or 0, event.event_id
