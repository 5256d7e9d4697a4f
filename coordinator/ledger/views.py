"""The ledger's rows for views: their records, their players, and the standings of archived ones.

A write that touches several views locks their board first, so no two such writes can deadlock.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import TypeAlias

import msgspec

from coordinator.ledger.dialect import BY_PLAYER, Dialect
from coordinator.ledger.packings import Packings
from coordinator.ledger.records import decode_ints, decode_state, decode_texts, to_json
from coordinator.model.state import BoardState
from coordinator.model.views import NOBODY, Member, view_name
from sharding.keys import Point

Place: TypeAlias = tuple[int, str]
"""(the id of a board or a view, player)."""

_BY_NAME = {"name": "text"}
_BY_BOUND = {"board": "integer", "first_key": "bigint", "first_player": "text"}
_decode_texts_by_player = msgspec.json.Decoder(dict[str, str]).decode
_decode_member = lru_cache(1_024)(msgspec.json.Decoder(Member).decode)


class ViewRows:
    def __init__(self, sql: Dialect, packings: Packings) -> None:
        self._sql = sql
        self._packings = packings

    def named(self, names: Sequence[str]) -> list[BoardState | None]:
        query = f"SELECT state FROM boards WHERE boards.name = given.name{self._sql.lock}"
        found = self._sql.query_each(query, _BY_NAME, [(name,) for name in names], str)
        return [self._packings.note(decode_state(text)) for text in found]

    def under(self, prefix: str, after: str = "", limit: int = 2**31 - 1) -> list[BoardState]:
        """The views whose names start with `prefix`, which ends in a slash, and sort after `after`."""
        where = "name > ? AND name < ? ORDER BY name LIMIT ?"
        return self._states(where + self._sql.lock, max(prefix, after), _end_of(prefix), limit)

    def under_with_players(self, prefix: str, players: Collection[str]) -> list[BoardState]:
        """Those of the views `under` it in which any of the players has a row."""
        has_row = " OR ".join(
            f"(SELECT true FROM {table} WHERE board = boards.id AND player = given.value)"
            for table in ("scores", "members", "league_seats")
        )
        where = f"""name > ? AND name < ? AND EXISTS (SELECT 1 FROM {self._sql.given_list} AS given
                    WHERE {has_row}) ORDER BY name"""
        return self._states(where + self._sql.lock, prefix, _end_of(prefix), to_json(list(players)))

    def tended(self, prefix: str) -> list[BoardState]:
        """Those of the views `under` a prefix that need upkeep while idle, as each sharded one does."""
        return self._states("tended = 1 AND substr(name, 1, ?) = ?", len(prefix), prefix)

    def due(self, now: int, limit: int) -> list[BoardState]:
        return self._states("due_at <= ? ORDER BY due_at LIMIT ?", now, limit)

    def _states(self, where: str, *parameters: object) -> list[BoardState]:
        found = f"SELECT name, state FROM boards WHERE {where}"
        sql = f"SELECT {self._sql.json_list('state', 'name')} FROM ({found}) AS found"
        states = self._sql.value(sql, *parameters)
        return [self._packings.note(s) for s in map(decode_state, decode_texts(states)) if s]

    def reserve(self, names: Sequence[str]) -> list[int]:
        """New ids for `save`. An id that turns out to be taken is drawn again."""
        given = [(name,) for name in names]
        sql = f"""INSERT INTO boards (id, name, state, tended) SELECT {self._sql.new_id}, name, '', 0
                  FROM {self._sql.given_rows(_BY_NAME)} WHERE true ON CONFLICT DO NOTHING"""
        ids: list[int | None] = [None] * len(names)
        while not all(ids):
            self._sql.execute(sql, to_json(given))
            ids = self._sql.get("boards", _BY_NAME, given, "id", int)
        self._packings.note_new(reserved := list(filter(None, ids)))
        return reserved

    def save(self, states: Iterable[BoardState]) -> None:
        rows = [
            (
                state.id,
                view_name(view.root, view.window, view.segment),
                to_json(self._packings.note(state)),
                int(state.needs_upkeep_when_idle),
                state.due_at,
            )
            for state in states
            if (view := state.view)
        ]
        values = {"name": "text", "state": "text", "tended": "integer", "due_at": "bigint"}
        self._sql.put("boards", {"id": "integer"}, values, rows)

    def keys(self, places: Sequence[Place]) -> list[int | None]:
        keys = self._sql.get("scores", BY_PLAYER, places, "sort_key", int)
        packings = self._packings.of_each({board for board, _ in places})
        return [
            key if key is None or board not in packings else packings[board].key(key)
            for (board, _), key in zip(places, keys, strict=True)
        ]

    def store_keys(self, rows: Sequence[tuple[int, str, int | None]]) -> None:
        """Stores keys of views, whose rows hold no events. None removes the player."""
        if packings := self._packings.of_each(set(map(itemgetter(0), rows))):
            rows = [(b, player, packings[b].stored_key(k) if b in packings else k) for b, player, k in rows]
        self._sql.put("scores", BY_PLAYER, {"sort_key": "bigint"}, rows)

    def members_of(self, view_id: int, players: Collection[str]) -> dict[str, Member]:
        """Those of the players who have a record."""
        join = self._sql.join_by_key("members", "board = ? AND player = given.value")
        sql = f"SELECT {self._sql.json_dict('player', 'record')} FROM {self._sql.given_list} AS given {join}"
        found = _decode_texts_by_player(self._sql.value(sql, to_json(list(players)), view_id))
        return self._members(view_id, found, found.values())

    def members_after(self, view_id: int, player: str, limit: int) -> dict[str, Member]:
        found = "SELECT player, record FROM members WHERE board = ? AND player > ? ORDER BY player LIMIT ?"
        columns = ", ".join(self._sql.json_list(column, "player") for column in ("player", "record"))
        ((players, records),) = self._sql.rows(
            f"SELECT {columns} FROM ({found}) AS found", view_id, player, limit
        )
        return self._members(view_id, decode_texts(players), decode_texts(records))

    def _members(self, view_id: int, players: Iterable[str], records: Iterable[str]) -> dict[str, Member]:
        members, packing = map(_decode_member, records), self._packings.of(view_id)
        return dict(zip(players, map(packing.member, members) if packing else members, strict=True))

    def store_members(self, members: Iterable[tuple[int, str, Member]]) -> None:
        given = list(members)
        if packings := self._packings.of_each(set(map(itemgetter(0), given))):
            given = [
                (b, player, packings[b].stored_member(m) if b in packings else m) for b, player, m in given
            ]
        rows = [(board, player, None if m == NOBODY else to_json(m)) for board, player, m in given]
        self._sql.put("members", BY_PLAYER, {"record": "text"}, rows)

    def chunk_sizes(self, chunks_id: int) -> tuple[list[Point], list[int]]:
        """The bound at which each chunk starts, in order, and how many players it has."""
        order = "first_key, first_player"
        columns = ", ".join(
            self._sql.json_list(name, order) for name in ("first_key", "first_player", "size")
        )
        ((keys, players, sizes),) = self._sql.rows(
            f"SELECT {columns} FROM standings WHERE board = ?", chunks_id
        )
        return list(zip(decode_ints(keys), decode_texts(players), strict=True)), decode_ints(sizes)

    def chunk_bounds(self, chunks_id: int, points: Sequence[Point]) -> list[Point | None]:
        """For each point, the last bound that is not after it."""
        query = """SELECT first_key || ' ' || first_player FROM standings AS s WHERE s.board = given.board
                   AND (s.first_key, s.first_player) <= (given.first_key, given.first_player)
                   ORDER BY s.first_key DESC, s.first_player DESC LIMIT 1"""
        found = self._sql.query_each(query, _BY_BOUND, [(chunks_id, *point) for point in points], str)
        parts = (None if text is None else text.partition(" ") for text in found)
        return [part and (int(part[0]), part[2]) for part in parts]

    def chunk_keys(self, chunks_id: int, bounds: Sequence[Point]) -> list[list[int]]:
        return list(map(decode_ints, self._chunk_column(chunks_id, bounds, "keys")))

    def chunks(self, chunks_id: int, bounds: Sequence[Point]) -> list[list[Point]]:
        players = map(decode_texts, self._chunk_column(chunks_id, bounds, "players"))
        return [
            list(zip(*pair, strict=True))
            for pair in zip(self.chunk_keys(chunks_id, bounds), players, strict=True)
        ]

    def _chunk_column(self, chunks_id: int, bounds: Sequence[Point], column: str) -> list[str]:
        found = self._sql.get("standings", _BY_BOUND, [(chunks_id, *bound) for bound in bounds], column, str)
        return [text or "[]" for text in found]

    def store_chunks(self, chunks_id: int, chunks: dict[Point, list[Point]]) -> None:
        """A chunk with no players is deleted."""
        rows = [
            (
                chunks_id,
                *bound,
                len(points) or None,
                to_json([k for k, _ in points]),
                to_json([p for _, p in points]),
            )
            for bound, points in chunks.items()
        ]
        self._sql.put("standings", _BY_BOUND, {"size": "integer", "keys": "text", "players": "text"}, rows)

    def drop_chunks(self, chunks_id: int, limit: int) -> int:
        sql = "SELECT board, first_key, first_player FROM standings WHERE board = ? LIMIT ?"
        if found := self._sql.rows(sql, chunks_id, limit):
            self._sql.delete("standings", _BY_BOUND, found)
        return len(found)


def _end_of(prefix: str) -> str:
    return prefix[:-1] + "0"  # the character that follows the slash
