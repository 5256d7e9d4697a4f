"""A settlement's lists of players. Each chunk is stored under the point of its first player."""

import zlib
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple, TypeAlias

import msgspec

from coordinator.ledger.dialect import Dialect, matching
from coordinator.ledger.packings import Packings
from coordinator.ledger.settlements import BY_SETTLEMENT, OF_SETTLEMENT
from coordinator.model.settlements import Chunk, Order, SettlementKey, empty_chunk
from coordinator.model.state import BoardState
from sharding.keys import Point, just_after

Row: TypeAlias = tuple[object, ...]

_BY_LIST = BY_SETTLEMENT | {"ordered_by": "text"}
_BY_BOUND = _BY_LIST | {"first_key": "bigint", "first_player": "text"}
_CHUNKS_AT_ONCE = 200
_TYPICAL_PLAYERS = 400

_decode_chunk = msgspec.msgpack.Decoder(Chunk).decode
_decode_part = msgspec.json.Decoder(tuple[list[int], list[str]]).decode


class Place(NamedTuple):
    """A point in one of a settlement's lists."""

    key: SettlementKey
    order: Order
    point: Point

    @property
    def row(self) -> Row:
        return *self.key, self.order, *self.point


def packed(key: SettlementKey, chunk: Chunk) -> Row:
    """Its row, for `add`. A smaller row shortens the transaction that live writes wait for."""
    return *Place(key, chunk.order, chunk.point(0)).row, zlib.compress(msgspec.msgpack.encode(chunk), 1)


def unpacked(data: bytes) -> Chunk:
    return _decode_chunk(zlib.decompress(data))


class SettledChunks:
    def __init__(self, sql: Dialect, packings: Packings) -> None:
        self._sql = sql
        self._packings = packings

    def hold_archive(self, view: BoardState, chunk_players: int) -> None:
        """Sets aside an archived view by rank and by player, for `next_held`. Neither needs a sort."""
        sql, view_id = self._sql, view.id
        sql.hold(
            "by_rank",
            f"""SELECT '[' || keys || ',' || players || ']' AS part FROM standings
                WHERE board = {view.chunks_id:d} ORDER BY first_key, first_player""",
            by_index=True,
        )
        from_start = f"""FROM scores AS s WHERE s.board = {view_id:d} AND s.player >= starts.player
                         ORDER BY s.player LIMIT"""
        keys = sql.json_list(self._packings.key_sql(view_id))
        part = f"'[' || {keys} || ',' || {sql.json_list('player')} || ']'"
        sql.hold(
            "by_player",
            f"""WITH RECURSIVE starts (player) AS (
                    SELECT min(player) FROM scores WHERE board = {view_id:d}
                    UNION ALL SELECT (SELECT s.player {from_start} 1 OFFSET {chunk_players:d})
                    FROM starts WHERE starts.player IS NOT NULL)
                SELECT (SELECT {part} FROM (SELECT * {from_start} {chunk_players:d}) AS found) AS part
                FROM starts WHERE starts.player IS NOT NULL""",
            by_index=True,
        )

    def next_held(self, order: Order, done: int, limit: int) -> list[Chunk]:
        """The chunks that follow the first `done`. Their only column is the sort keys."""
        rows = self._sql.next_held(f"by_{order}", "part", done, limit, tuple[str])
        return [Chunk(order, players, [keys]) for keys, players in (_decode_part(part) for (part,) in rows)]

    def add(self, rows: Sequence[Row]) -> None:
        for at in range(0, len(rows), _CHUNKS_AT_ONCE):
            some = rows[at : at + _CHUNKS_AT_ONCE]
            marks = ", ".join(["(?, ?, ?, ?, ?, ?, ?)"] * len(some))
            self._sql.execute(f"INSERT INTO settled_chunks VALUES {marks}", *chain.from_iterable(some))

    def drop(self, key: SettlementKey, limit: int) -> int:
        selection = f"WHERE {OF_SETTLEMENT} ORDER BY ordered_by, first_key, first_player LIMIT ?"
        return self._sql.delete_first("settled_chunks", ", ".join(_BY_BOUND), selection, *key, limit)

    def covering(self, places: Sequence[Place]) -> Iterator[Chunk]:
        """For each place, the only chunk that can have it. That is empty if the list starts later."""
        query = f"""SELECT {self._sql.hex("chunk")} FROM settled_chunks AS s WHERE {matching("s", _BY_LIST)}
                    AND (s.first_key, s.first_player) <= (given.first_key, given.first_player)
                    ORDER BY s.first_key DESC, s.first_player DESC LIMIT 1"""
        for at in range(0, len(places), _CHUNKS_AT_ONCE):
            some = places[at : at + _CHUNKS_AT_ONCE]
            found = self._sql.query_each(query, _BY_BOUND, [place.row for place in some], str)
            for place, data in zip(some, found, strict=True):
                yield unpacked(bytes.fromhex(data)) if data else empty_chunk(place.order)

    def after(self, place: Place, limit: int) -> Chunk:
        """The next `limit` players of a list, or all that are left."""
        (chunk,) = self.covering([place])
        listed = chunk[chunk.rows_before(just_after(place.point)) :]
        found = f"""SELECT * FROM settled_chunks WHERE {OF_SETTLEMENT} AND ordered_by = ?
                    AND (first_key, first_player) > (?, ?) ORDER BY first_key, first_player LIMIT ?"""
        chunks = self._sql.json_list(self._sql.hex("chunk"), "first_key, first_player")
        while (wanted := limit - len(listed)) > 0:
            count = wanted // _TYPICAL_PLAYERS + 1
            text = self._sql.value(f"SELECT {chunks} FROM ({found}) AS found", *place.row, count)
            for data in (following := msgspec.json.decode(text, type=list[str])):
                listed.extend(unpacked(bytes.fromhex(data)))
            if len(following) < count:
                break
            place = place._replace(point=listed.point(-1))
        return listed[:limit]

    def remove(self, places: Sequence[Place]) -> None:
        """Takes players out of lists. Ranks are stored, so nobody else's changes."""
        for at in range(0, len(places), _CHUNKS_AT_ONCE):
            some, edited = places[at : at + _CHUNKS_AT_ONCE], dict[Place, Chunk]()
            for place, stored in zip(some, self.covering(some), strict=True):
                if stored:
                    chunk = edited.setdefault(place._replace(point=stored.point(0)), stored)
                    if (row := chunk.find(place.point)) is not None:
                        del chunk[row]
            self._sql.delete("settled_chunks", _BY_BOUND, [bound.row for bound in edited])
            self.add([packed(bound.key, chunk) for bound, chunk in edited.items() if chunk])
