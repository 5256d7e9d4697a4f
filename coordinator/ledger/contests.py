"""The ledger's rows for fantasy contests.

Teams, entries and results are too many for a row each. They are packed into blobs. The blobs of one kind form
a series, in which each is stored under the first key that it covers.
"""

from collections.abc import Iterable, Sequence

import msgspec

from coordinator.ledger.dialect import Dialect
from coordinator.ledger.entrants import EntrantRows
from coordinator.ledger.records import to_json
from coordinator.model.match import FORMAT, MatchState, Terms, decode_match
from shardboard.contests.types import Prize

_PURGE_STEPS = (
    ("contests", "id", 50_000),
    ("prize_tables", "digest", 10_000),
    ("match_points", "version", 10_000),
    ("match_blobs", "series, first_key", 32),
)
# Teams that come one at a time are a blob each, and fetching millions of rows would stall the event loop.
_BLOBS_PER_READ = 10_000
_TERMS = ", ".join(Terms._fields)
_PRIZES = msgspec.json.Decoder(tuple[Prize, ...])


class ContestRows:
    def __init__(self, sql: Dialect) -> None:
        self._sql = sql

    def entrants(self, match_id: int) -> EntrantRows:
        return EntrantRows(self._sql, match_id)

    def now(self) -> float:
        """Unix seconds on the one clock that all coordinators of this ledger share."""
        return self._sql.clock()

    def _match_where(self, condition: str, value: object) -> MatchState | None:
        """In a write, nobody else can change the match or its rows from here until the commit."""
        state = self._sql.locked_state("matches", condition, value)
        return decode_match(state) if state else None

    def match(self, match_id: int) -> MatchState | None:
        return self._match_where("id = ?", match_id)

    def match_named(self, name: str) -> MatchState | None:
        return self._match_where("name = ?", name)

    def match_of_contest(self, contest_id: int) -> MatchState | None:
        return self._match_where("id = (SELECT match_id FROM contests WHERE id = ?)", contest_id)

    def matches(self) -> list[MatchState]:
        rows = self._sql.rows("SELECT state FROM matches WHERE name IS NOT NULL ORDER BY name")
        return [decode_match(state) for (state,) in rows]

    def add_match(self, state: MatchState) -> bool:
        """False if its name or its id is taken."""
        sql = "INSERT INTO matches VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        return bool(self._sql.execute(sql, state.id, state.name, to_json(state)))

    def save_match(self, state: MatchState) -> MatchState:
        """Returns it with the next revision. Saving a deleted match frees its name and its contest ids."""
        state = msgspec.structs.replace(state, revision=state.revision + 1, format=max(state.format, FORMAT))
        name = None if state.deleted else state.name
        self._sql.execute(
            "UPDATE matches SET name = ?, state = ? WHERE id = ?", name, to_json(state), state.id
        )
        return state

    def deleted_matches(self) -> list[int]:
        return [match_id for (match_id,) in self._sql.rows("SELECT id FROM matches WHERE name IS NULL")]

    def purge_match(self, match_id: int) -> bool:
        """Deletes some rows of a deleted match, and returns whether the match itself is gone now."""
        if not (state := self.match(match_id)) or not state.deleted:
            return True
        if self.entrants(match_id).purge_some():
            return False
        for table, key, limit in _PURGE_STEPS:
            some = f"SELECT * FROM (SELECT {key} FROM {table} WHERE match_id = ? LIMIT {limit}) AS doomed"
            if self._sql.execute(
                f"DELETE FROM {table} WHERE match_id = ? AND ({key}) IN ({some})", match_id, match_id
            ):
                return False
        self._sql.execute("DELETE FROM matches WHERE id = ?", match_id)
        return True

    def add_contests(self, match_id: int, contest_ids: Sequence[int], terms: Terms) -> int:
        """Adds the ids that are unused or belong to a deleted match, and counts them. No id may repeat."""
        return self._sql.execute(
            f"""INSERT INTO contests (id, match_id, {_TERMS})
                SELECT value, ?, ?, CAST(? AS bigint), CAST(? AS bigint)
                FROM ({self._sql.given_numbers}) AS listed WHERE true
                ON CONFLICT (id) DO UPDATE SET match_id = excluded.match_id,
                prize_table = excluded.prize_table, capacity = excluded.capacity,
                per_owner = excluded.per_owner
                WHERE contests.match_id IN (SELECT id FROM matches WHERE name IS NULL)""",
            match_id,
            *terms,
            to_json(contest_ids),
        )

    def differing_contest(
        self, match_id: int, contest_ids: Sequence[int], terms: Terms
    ) -> tuple[int, int, int] | None:
        """The id, the match and the prize table of one of these contests that has another match or terms."""
        sql = f"""SELECT id, match_id, prize_table FROM contests WHERE id IN ({self._sql.given_numbers})
                  AND (match_id, prize_table, coalesce(capacity, 0), coalesce(per_owner, 0)) <> (?, ?, ?, ?)
                  LIMIT 1"""
        given = match_id, terms.prize_table, terms.capacity or 0, terms.per_owner or 0
        return next(iter(self._sql.rows(sql, to_json(contest_ids), *given)), None)

    def contests_after(self, match_id: int, after: int, limit: int) -> dict[int, Terms]:
        sql = f"SELECT id, {_TERMS} FROM contests WHERE match_id = ? AND id > ? ORDER BY id LIMIT ?"
        return {id_: Terms(*terms) for id_, *terms in self._sql.rows(sql, match_id, after, limit)}

    def terms(self, match_id: int, contest_ids: Sequence[int]) -> dict[int, Terms]:
        """For those of the contests that the match has."""
        rows = self._sql.json_list(f"{self._sql.json_tuple}(contests.id, {_TERMS})")
        sql = f"SELECT {rows} FROM {self._looked_up('contests', 'id')}"
        found = msgspec.json.decode(self._sql.value(sql, to_json(contest_ids), match_id))
        return {id_: Terms(*terms) for id_, *terms in found}

    def add_prize_table(self, match_id: int, digest: int, prizes: tuple[Prize, ...]) -> None:
        sql = "INSERT INTO prize_tables VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        self._sql.execute(sql, match_id, digest, to_json(prizes))

    def prize_tables(self, match_id: int, digests: Iterable[int]) -> dict[int, tuple[Prize, ...]]:
        sql = f"SELECT digest, prizes FROM {self._looked_up('prize_tables', 'digest')}"
        rows = self._sql.rows(sql, to_json(list(digests)), match_id)
        return {digest: _PRIZES.decode(prizes) for digest, prizes in rows}

    def _looked_up(self, table: str, key: str) -> str:
        """The rows for a JSON array of keys, and a match id.

        With IN, PostgreSQL would read all the rows of a match that is newer than its statistics.
        """
        join = self._sql.join_by_key(table, f"{table}.{key} = listed.value AND {table}.match_id = ?")
        return f"({self._sql.given_numbers}) AS listed {join}"

    def add_points(self, match_id: int, version: int, points: bytes) -> None:
        self._sql.execute("INSERT INTO match_points VALUES (?, ?, ?)", match_id, version, points)

    def points(self, match_id: int, version: int) -> bytes | None:
        sql = "SELECT points FROM match_points WHERE match_id = ? AND version = ?"
        points: bytes | None = self._sql.value(sql, match_id, version)
        return points

    def points_before(self, match_id: int, version: int) -> bytes | None:
        sql = (
            "SELECT points FROM match_points WHERE match_id = ? AND version < ? ORDER BY version DESC LIMIT 1"
        )
        points: bytes | None = self._sql.value(sql, match_id, version)
        return points

    def add_blob(self, match_id: int, series: str, first_key: int, data: bytes) -> bool:
        """False if there is one under that key. A blob is never changed."""
        sql = "INSERT INTO match_blobs VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
        return bool(self._sql.execute(sql, match_id, series, first_key, data))

    def blob_covering(self, match_id: int, series: str, key: int) -> tuple[int, bytes] | None:
        """The last blob whose first key is at most `key`, with that first key."""
        sql = """SELECT first_key, data FROM match_blobs WHERE match_id = ? AND series = ? AND first_key <= ?
                 ORDER BY first_key DESC LIMIT 1"""
        return next(iter(self._sql.rows(sql, match_id, series, key)), None)

    def blobs(self, match_id: int, series: str, start: int, stop: int) -> list[bytes]:
        """The blobs whose first key is in `range(start, stop)`, in order, up to a limit on their number."""
        sql = """SELECT data FROM match_blobs
                 WHERE match_id = ? AND series = ? AND first_key >= ? AND first_key < ?
                 ORDER BY first_key LIMIT ?"""
        return [data for (data,) in self._sql.rows(sql, match_id, series, start, stop, _BLOBS_PER_READ)]

    def matches_with_blobs(self, prefix: str) -> list[int]:
        """Those that have a series whose name starts with `prefix`."""
        sql = """SELECT id FROM matches WHERE (
                     SELECT 1 FROM match_blobs
                     WHERE match_id = matches.id AND series >= ? AND series < ? LIMIT 1
                 ) IS NOT NULL"""
        return [match_id for (match_id,) in self._sql.rows(sql, prefix, f"{prefix}~")]

    def drop_some_blobs(self, match_id: int, prefix: str, kept_series: str) -> bool:
        """Deletes from the other series whose names start with `prefix`. Returns whether there were any."""
        selection = "WHERE match_id = ? AND series >= ? AND series < ? AND series <> ? LIMIT 8"
        given = match_id, prefix, f"{prefix}~", kept_series
        return bool(self._sql.delete_first("match_blobs", "match_id, series, first_key", selection, *given))
