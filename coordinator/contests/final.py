"""The standings of a settled match. They are read from its stored blobs, and not held in memory."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from coordinator.contests.arrays import position, steps
from coordinator.contests.blobs import Blob
from coordinator.contests.lineups import Scorer, lineup_bytes
from coordinator.contests.removals import read_removals
from coordinator.contests.transitions import points_of
from coordinator.contests.views import Standings, TeamView
from coordinator.ledger import Ledger, Session
from coordinator.model.match import MatchState, existing
from shardboard.contests.columns import INT64, RESULT_COLUMNS, Bytes, Ints, placings
from shardboard.contests.limits import MAX_ID
from shardboard.contests.types import ContestRank, Placing, Settlement
from shardboard.errors import NotFoundError, ShardboardError

T = TypeVar("T")

ROWS, CONTESTS, TEAMS, CHANGES = "final_rows", "final_contests", "final_teams", "prize_changes"
CHANGE_COLUMNS = ("contest_id", "team_id", "previous_prize", "prize")

_RANK_COLUMNS = ("contest_id", "rank", "total", "prize")
_WINNER_COLUMNS = ("contest_id", "team_id", "prize")
_READ_ROWS = 2**17


def series_of(kind: str, revision: int) -> str:
    return kind if revision == 1 else f"{kind}.{revision}"


class _Reader:
    def __init__(self, session: Session, state: MatchState, settlement: Settlement) -> None:
        existing(session.contests.match(state.id))
        self._session = session
        self._state = state
        self._settlement = settlement

    def scorer(self) -> Scorer:
        return Scorer(self._state.rules, points_of(self._session, self._state, self._settlement.version))

    def contest(self, contest_id: int) -> tuple[int, int]:
        """Returns where the contest's rows start and stop."""
        if not (found := self._find(CONTESTS, contest_id)):
            raise NotFoundError(f"there is no contest {contest_id}", missing="contest")
        blob, at = found
        start, stop = blob["start"][at : at + 2].tolist()
        if start == stop:
            read_removals(self._session, self._state, [contest_id]).check_not_cancelled(contest_id)
        return start, stop

    def sizes(self, contest_ids: Ints) -> Ints:
        """`contest_ids` must be in order, and in the match."""
        sizes = np.empty(0, np.int64)
        while len(sizes) < len(contest_ids):
            rest = contest_ids[len(sizes) :]
            blob = self._covering(CONTESTS, int(rest[0]))[1]
            ids = blob["id"]
            here = rest[: max(rest.searchsorted(ids[-1], "right"), 1)]
            sizes = np.append(sizes, np.diff(blob["start"])[ids.searchsorted(here)])
        return sizes

    def contest_starts(self) -> Ints:
        """Where each contest's rows start, and then where the last one's stop."""
        parts, contest_id = [np.array([self._settlement.entries])], MAX_ID
        while found := self._blob(CONTESTS, contest_id):
            parts.append(found[1]["start"][:-1])
            contest_id = found[0] - 1
        return np.concatenate(parts[::-1])

    def changes(self, offset: int, limit: int) -> tuple[Ints, int]:
        """Rows of `CHANGE_COLUMNS`, and how many there are in all."""
        last = self._blob(CHANGES, MAX_ID)
        total = last[0] + len(last[1]["prize"]) if last else 0
        return self.rows(
            np.arange(min(offset, total), min(offset + limit, total)), CHANGE_COLUMNS, CHANGES
        ), total

    def team(self, team_id: int) -> tuple[Bytes, Ints] | None:
        """Returns the team's line-up, and the numbers of its result rows in order."""
        if not (found := self._find(TEAMS, team_id)):
            return None
        blob, at = found
        start, stop = blob["start"][at : at + 2]
        lineup = blob["lineup"].reshape(-1, lineup_bytes(self._state.rules))[at]
        return lineup.astype(np.uint8), blob["row"][start:stop]

    def rows(self, rows: Ints, columns: tuple[str, ...], kind: str = ROWS) -> Ints:
        """`rows` must be in order."""
        found, done = np.empty((len(rows), len(columns)), INT64), 0
        while done < len(rows):
            first, blob = self._covering(kind, int(rows[done]))
            stored = [blob[name] for name in columns]
            stop = int(rows.searchsorted(first + len(stored[0])))
            if stop <= done:
                raise ShardboardError(f"the ledger lacks row {rows[done]} of match {self._state.name!r}")
            for at, column in enumerate(stored):
                found[done:stop, at] = column[rows[done:stop] - first]
            done = stop
        return found

    def _find(self, kind: str, id_: int) -> tuple[Blob, int] | None:
        if not (found := self._blob(kind, id_)):
            return None
        at = position(found[1]["id"], id_)
        return None if at is None else (found[1], at)

    def _covering(self, kind: str, key: int) -> tuple[int, Blob]:
        if not (found := self._blob(kind, key)):
            raise ShardboardError(f"the ledger lacks {kind} of match {self._state.name!r}")
        return found

    def _blob(self, kind: str, key: int) -> tuple[int, Blob] | None:
        """The last blob whose first key is at most `key`, with that first key."""
        series = series_of(kind, self._settlement.revision)
        found = self._session.contests.blob_covering(self._state.id, series, key)
        return (found[0], Blob(found[1])) if found else None


class FinalView:
    """One revision."""

    def __init__(self, ledger: Ledger, state: MatchState, settlement: Settlement) -> None:
        self._ledger = ledger
        self._state = state
        self._settlement = settlement

    async def read(self, work: Callable[[_Reader], T]) -> T:
        return await self._ledger.read(lambda session: work(_Reader(session, self._state, self._settlement)))

    async def results(self, start: int, stop: int, columns: tuple[str, ...] = RESULT_COLUMNS) -> Ints:
        return await self.read(lambda reader: reader.rows(np.arange(start, stop), columns))

    async def winners(self, start: int, stop: int) -> Ints:
        """The contest id, team id and prize of those of these rows that have a prize."""
        found = [np.empty((0, len(_WINNER_COLUMNS)), INT64)]
        for step in steps(stop - start, _READ_ROWS):
            rows = await self.results(start + step.start, start + step.stop, _WINNER_COLUMNS)
            found.append(rows[rows[:, -1] > 0])
        return np.concatenate(found)

    async def contest_starts(self) -> Ints:
        return await self.read(_Reader.contest_starts)

    async def sizes(self, contest_ids: Ints) -> Ints:
        return await self.read(lambda reader: reader.sizes(contest_ids))

    async def changes(self, offset: int, limit: int) -> tuple[Ints, int]:
        return await self.read(lambda reader: reader.changes(offset, limit))

    async def standings(self, contest_id: int) -> Standings:
        return _FinalStandings(self, *await self.read(lambda reader: reader.contest(contest_id)))

    async def team(self, team_id: int, contests: slice) -> TeamView | None:
        def look_up(reader: _Reader) -> TeamView | None:
            if not (found := reader.team(team_id)):
                return None
            lineup, rows = found
            ranks = [ContestRank(*row) for row in reader.rows(rows[contests], _RANK_COLUMNS).tolist()]
            return TeamView(lineup, reader.scorer().score(lineup), len(rows), ranks)

        return await self.read(look_up)


class _FinalStandings:
    def __init__(self, view: FinalView, start: int, stop: int) -> None:
        self._view = view
        self._start = start
        self.total = stop - start

    async def rows(self, start: int, stop: int) -> list[Placing]:
        return placings(await self._view.results(self._start + start, self._start + stop))

    async def row_of(self, team_id: int) -> int | None:
        if not (found := await self._view.read(lambda reader: reader.team(team_id))):
            return None
        rows = found[1] - self._start
        return next(iter(rows[(rows >= 0) & (rows < self.total)].tolist()), None)
