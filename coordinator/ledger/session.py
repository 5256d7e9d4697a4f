"""One transaction of the ledger, and its statements about boards, scores, the log and leases."""

from collections.abc import Collection, Iterable

import msgspec

from coordinator.ledger import claims, event_sweep, records
from coordinator.ledger.contests import ContestRows
from coordinator.ledger.dialect import BY_PLAYER, Dialect
from coordinator.ledger.events import EventMemory, PlayerEvents
from coordinator.ledger.leagues import LeagueRows
from coordinator.ledger.old_events import OldEvents
from coordinator.ledger.outbox import Outbox
from coordinator.ledger.packings import Packings
from coordinator.ledger.players import PlayerRows
from coordinator.ledger.records import Checkpoint, LeaseRecord, decode_state, to_json
from coordinator.ledger.review import ReviewRows
from coordinator.ledger.settled_chunks import SettledChunks
from coordinator.ledger.settlements import SettlementRows
from coordinator.ledger.views import ViewRows
from coordinator.model.rules import Rules
from coordinator.model.state import BoardState, Revision
from sharding.changes import Changes
from sharding.keys import Point

_NEXT_SCORES = "SELECT player, sort_key FROM scores WHERE board = ? AND player > ? ORDER BY player LIMIT ?"
_LOG_END = 2**62


class Session:
    """Its methods block. All that a read transaction sees is from one instant."""

    def __init__(self, sql: Dialect) -> None:
        self._sql = sql
        self._packings = Packings(sql)
        self.connection = sql.connection
        """Only to compare. Behind a new connection there may be another copy of the ledger."""

    @property
    def views(self) -> ViewRows:
        return ViewRows(self._sql, self._packings)

    @property
    def players(self) -> PlayerRows:
        return PlayerRows(self._sql)

    @property
    def contests(self) -> ContestRows:
        return ContestRows(self._sql)

    @property
    def settlements(self) -> SettlementRows:
        return SettlementRows(self._sql)

    @property
    def settled_chunks(self) -> SettledChunks:
        return SettledChunks(self._sql, self._packings)

    @property
    def leagues(self) -> LeagueRows:
        return LeagueRows(self._sql)

    @property
    def review(self) -> ReviewRows:
        return ReviewRows(self._sql)

    @property
    def outbox(self) -> Outbox:
        return Outbox(self._sql)

    @property
    def old_events(self) -> OldEvents:
        return OldEvents(self._sql)

    def events(self, board_id: int) -> PlayerEvents:
        return PlayerEvents(self._sql, board_id)

    def event_memory(self, board_id: int, retention_s: float, claim: claims.Claim) -> EventMemory:
        return EventMemory(self._sql, board_id, retention_s, claim.recent, self._packings.of(board_id))

    def sweep_events(self, retention_s: float) -> bool:
        return event_sweep.sweep_step(self._sql, retention_s)

    def board(self, board_id: int) -> BoardState | None:
        """In a write, nobody else can change the board or its rows from here until the commit."""
        self._sql.lock_all_players(board_id)
        return self.board_record(board_id)

    def board_record(self, board_id: int) -> BoardState | None:
        """Like `board`, but others may go on scoring. So change nothing that bears on their scores.

        Between `claim` and `lock_record` it only reads the record, and locks nothing.
        """
        return self._packings.note(decode_state(self._sql.locked_board(board_id)))

    def claim(
        self, board_id: int, players: Collection[str], *, wait: bool, with_events: bool
    ) -> claims.Claim:
        """Locks these players alone. Until `lock_record`, others' commits may change the board's record."""
        return claims.claim(self._sql, board_id, players, wait=wait, with_events=with_events)

    def claimed_keys(self, board_id: int, claim: claims.Claim) -> dict[str, int]:
        packing = self._packings.of(board_id)
        return packing.keys_by_player(claim.keys) if packing else claim.keys

    def lock_record(self, state: BoardState) -> BoardState | None:
        """Locks the board's record after a `claim`. Returns `state` itself if it cannot have changed."""
        return self.board_record(state.id) if self._sql.resume_locking() else state

    def board_named(self, name: str) -> BoardState | None:
        return self._packings.note(decode_state(self._sql.locked_state("boards", "name = ?", name)))

    def boards(self) -> list[BoardState]:
        """Those that need upkeep: every board, even one that is deleted but not purged, and some views."""
        states = self._sql.value("SELECT string_agg(state, ',') FROM boards WHERE tended = 1")
        return msgspec.json.decode(f"[{states or ''}]", type=list[BoardState])

    def revisions(self, board_ids: Iterable[int]) -> set[Revision]:
        """The records come as one text, of which only three fields are decoded, so thousands cost little."""
        state = "(SELECT state FROM boards WHERE boards.id = given.id)"
        sql = f"SELECT string_agg({state}, ',') FROM {self._sql.given_rows({'id': 'integer'})}"
        states = self._sql.value(sql, to_json([(board_id,) for board_id in board_ids]))
        return records.decode_revisions(f"[{states or ''}]")

    def reserve_board(self, name: str) -> int | None:
        """A new id for `save_board`, or None if the name is taken."""
        sql = f"""INSERT INTO boards (id, name, state) VALUES ({self._sql.new_id}, ?, '')
                  ON CONFLICT DO NOTHING RETURNING id"""
        while not (board_id := self._sql.value(sql, name)):
            if self._sql.value("SELECT true FROM boards WHERE name = ?", name):
                return None
        return int(board_id)

    def save_board(self, state: BoardState) -> None:
        """Saving a deleted board frees its name."""
        if state.view:
            self.views.save([state])
        else:
            self._sql.update_board(
                state.id, None if state.deleted else state.name, to_json(self._packings.note(state))
            )

    def purge_board(self, board_id: int, limit: int) -> bool:
        """Deletes some of a board's rows, and returns whether the board itself is gone now."""
        large_rows = limit // 100 + 1
        for table, key, count in (
            ("scores", "player", limit),
            ("members", "player", limit),
            ("profiles", "player", limit),
            ("events", "event_id, player", limit),
            ("event_chunks", "player, from_id", limit // 10 + 1),
            ("league_seats", "player", limit),
            ("league_careers", "player", limit),
            ("league_groups", "division, number", limit // 10 + 1),
            ("flags", "number", limit),
            ("log", "last", large_rows),
        ):
            selection = f"WHERE board = ? ORDER BY {key} LIMIT ?"
            if self._sql.delete_first(table, f"board, {key}", selection, board_id, count):
                return False
        if any(
            self.views.drop_chunks(chunks_id, large_rows) for chunks_id in (board_id, -board_id)
        ) or self.outbox.purge(board_id, limit):
            return False
        if self.settlements.purge(board_id, large_rows):
            return False
        self.review.forget_samples(board_id)
        for table, column in (("histograms", "board"), ("leases", "board"), ("boards", "id")):
            self._sql.execute(f"DELETE FROM {table} WHERE {column} = ?", board_id)
        return True

    def keys(self, board_id: int, players: Collection[str]) -> dict[str, int]:
        """The sort keys of those players who are on the board."""
        return self.claimed_keys(board_id, claims.read(self._sql, board_id, players))

    def keys_after(self, board_id: int, player: str, limit: int) -> tuple[list[str], list[int]]:
        """The next players in the order of their ids, and their keys."""
        columns = ", ".join(map(self._sql.json_list, ("player", self._packings.key_sql(board_id))))
        sql = f"SELECT {columns} FROM ({_NEXT_SCORES}) AS page"
        ((players, keys),) = self._sql.rows(sql, board_id, player, limit)
        return records.decode_texts(players), records.decode_ints(keys)

    def bare_keys_after(self, board_id: int, player: str, limit: int) -> tuple[list[int], str]:
        """The same keys as `keys_after`, with only the last of the ids."""
        key_list = self._sql.json_list(self._packings.key_sql(board_id))
        sql = f"SELECT {key_list}, max(player) FROM ({_NEXT_SCORES}) AS page"
        ((keys, last),) = self._sql.rows(sql, board_id, player, limit)
        return records.decode_ints(keys), last or player

    def hold_standings(self, board_id: int, rules: Rules | None) -> BoardState | None:
        if (state := self.board(board_id)) and rules:
            state = self._packings.note(state.with_rules(rules))
        key = self._packings.key_sql(board_id)
        sql = f"SELECT {key} AS sort_key, player FROM scores WHERE board = {board_id:d} ORDER BY 1, 2"
        self._sql.hold("standings", sql)
        return state

    def next_held_standings(self, done: int, limit: int) -> list[Point]:
        return self._sql.next_held("standings", "sort_key, player", done, limit, tuple[int, str])

    def sample(self, board_id: int, one_in: int) -> list[Point]:
        points = self._sql.json_list(f"{self._sql.json_tuple}({self._packings.key_sql(board_id)}, player)")
        sql = f"SELECT {points} FROM scores WHERE board = ? AND {self._sql.one_in}"
        return msgspec.json.decode(self._sql.value(sql, board_id, one_in), type=list[Point])

    def append_log(self, board_id: int, changes: Changes) -> None:
        sql = f"INSERT INTO log VALUES (?, ?, {self._sql.now}, ?, ?)"
        self._sql.execute(sql, board_id, changes.end, *records.encode_changes(changes))

    def store_keys(self, board_id: int, changes: Changes) -> None:
        """Each player may appear once. The changes' positions do not matter here."""
        packing = self._packings.of(board_id)
        stored = map(packing.stored_key, changes.new_keys) if packing else changes.new_keys
        keys = dict(zip(changes.players, stored, strict=True))
        self._sql.copy_newcomers(board_id, changes, keys)
        if keys:
            sql = f"""INSERT INTO scores (board, player, sort_key)
                      SELECT ?, key, CAST(value AS bigint) FROM {self._sql.given_dict} WHERE value IS NOT NULL
                      ON CONFLICT (board, player) DO UPDATE SET sort_key = excluded.sort_key"""
            self._sql.execute(sql, board_id, to_json(keys))
        if None in changes.new_keys:
            gone = [player for player, key in keys.items() if key is None]
            self.events(board_id).move_to_chunks(gone)
            self._sql.delete("scores", BY_PLAYER, [(board_id, player) for player in gone])

    def changes(self, board_id: int, after: int, through: int, limit: int) -> Changes:
        """Whole commits from the one that follows `after`, until there are `limit` changes or more."""
        return self._read_log("players", board_id, after, through, limit)

    def changed_keys(self, board_id: int, after: int, limit: int) -> Changes:
        """Like `changes`, up to the end of the log, and with "" in place of each player."""
        return self._read_log("NULL", board_id, after, _LOG_END, limit)

    def _read_log(self, players: str, board_id: int, after: int, through: int, limit: int) -> Changes:
        enough = "SELECT last FROM log WHERE board = ? AND last >= ? AND last <= ? ORDER BY last LIMIT 1"
        sql = f"""SELECT last, keys, {players} FROM log
                  WHERE board = ? AND last > ? AND last <= coalesce(({enough}), ?) ORDER BY last"""
        rows = self._sql.rows(sql, board_id, after, board_id, after + limit, through, through)
        changes, packing = records.decode_changes(rows, after, limit), self._packings.of(board_id)
        return packing.changes(changes) if packing else changes

    def last_position_before(self, board_id: int, age_s: float) -> int:
        """The end of the newest commit that is at least this old and still in the log, or 0."""
        young = f"SELECT last FROM log WHERE board = ? AND written_at > {self._sql.now} - ?"
        sql = f"""SELECT max(last) FROM log
                  WHERE board = ? AND last < coalesce(({young} ORDER BY last LIMIT 1), {_LOG_END})"""
        return self._sql.value(sql, board_id, board_id, age_s) or 0

    def trim_log(self, board_id: int, through: int) -> None:
        self._sql.execute("DELETE FROM log WHERE board = ? AND last <= ?", board_id, through)

    def checkpoint(self, board_id: int) -> Checkpoint | None:
        rows = self._sql.rows("SELECT position, counted_at, sketch FROM histograms WHERE board = ?", board_id)
        return Checkpoint(*rows[0]) if rows else None

    def checkpoint_positions(self, board_id: int) -> tuple[int, int]:
        """The checkpoint's `position` and `counted_at`, or zeros if there is none."""
        rows = self._sql.rows("SELECT position, counted_at FROM histograms WHERE board = ?", board_id)
        return rows[0] if rows else (0, 0)

    def save_checkpoint(self, board_id: int, checkpoint: Checkpoint) -> None:
        self._sql.execute("DELETE FROM histograms WHERE board = ?", board_id)
        self._sql.execute("INSERT INTO histograms VALUES (?, ?, ?, ?)", board_id, *checkpoint)

    def leases(self, board_id: int) -> list[LeaseRecord]:
        """The board's leases that have not expired."""
        names = ", ".join(LeaseRecord._fields)
        sql = f"SELECT {names} FROM leases WHERE board = ? AND expires_at > {self._sql.now}"
        return [LeaseRecord(*row) for row in self._sql.rows(sql, board_id)]

    def take_lease(self, board_id: int, lease: LeaseRecord, duration_s: float) -> bool:
        """Succeeds if nobody else has an unexpired lease of that name."""
        self._sql.execute(f"DELETE FROM leases WHERE board = ? AND expires_at <= {self._sql.now}", board_id)
        sql = f"INSERT INTO leases VALUES (?, ?, ?, ?, ?, ?, ?, {self._sql.now} + ?) ON CONFLICT DO NOTHING"
        return bool(self._sql.execute(sql, board_id, *lease, duration_s))

    def renew_lease(self, board_id: int, lease: LeaseRecord, duration_s: float) -> bool:
        """Succeeds if nobody else has taken the lease since its holder did."""
        name, holder, *progress = lease
        sql = f"""UPDATE leases SET job = ?, pin = ?, done = ?, total = ?, expires_at = {self._sql.now} + ?
                  WHERE board = ? AND name = ? AND holder = ?"""
        return bool(self._sql.execute(sql, *progress, duration_s, board_id, name, holder))

    def release_lease(self, board_id: int, lease: LeaseRecord) -> None:
        sql = "DELETE FROM leases WHERE board = ? AND name = ? AND holder = ?"
        self._sql.execute(sql, board_id, lease.name, lease.holder)
