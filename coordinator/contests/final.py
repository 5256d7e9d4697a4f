"""The standings of a settled match. They are read from its stored blobs, and not held in memory."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from coordinator.contests.arrays import position
from coordinator.contests.blobs import Blob
from coordinator.contests.lineups import Scorer, lineup_bytes
from coordinator.contests.settlement import CONTESTS, ROWS, TEAMS
from coordinator.contests.transitions import points_of
from coordinator.contests.views import Standings, TeamView
from coordinator.ledger import Ledger, Session
from coordinator.model.match import MatchState, existing
from shardboard.contests.columns import INT64, RESULT_COLUMNS, Bytes, Ints, placings
from shardboard.contests.types import ContestRank, Placing
from shardboard.errors import NotFoundError, ShardboardError

T = TypeVar("T")

_RANK_COLUMNS = ("contest_id", "rank", "total", "prize")


class _Reader:
    def __init__(self, session: Session, state: MatchState) -> None:
        self._session = session
        self._tables = session.contests
        self._state = existing(self._tables.match(state.id))

    def scorer(self) -> Scorer:
        return Scorer(self._state.rules, points_of(self._session, self._state, self._state.served))

    def contest(self, contest_id: int) -> tuple[int, int]:
        """Returns where the contest's rows start and stop."""
        if not (found := self._find(CONTESTS, contest_id)):
            raise NotFoundError(f"there is no contest {contest_id}", missing="contest")
        blob, at = found
        start, stop = blob["start"][at : at + 2].tolist()
        return start, stop

    def team(self, team_id: int) -> tuple[Bytes, Ints] | None:
        """Returns the team's line-up, and the numbers of its result rows in order."""
        if not (found := self._find(TEAMS, team_id)):
            return None
        blob, at = found
        start, stop = blob["start"][at : at + 2]
        lineup = blob["lineup"].reshape(-1, lineup_bytes(self._state.rules))[at]
        return lineup.astype(np.uint8), blob["row"][start:stop]

    def rows(self, rows: Ints, columns: tuple[str, ...]) -> Ints:
        """`rows` must be in order."""
        found, done = np.empty((len(rows), len(columns)), INT64), 0
        while done < len(rows):
            first, data = self._tables.blob_covering(self._state.id, ROWS, int(rows[done])) or (0, b"")
            blob = Blob(data)
            stored = [blob[name] for name in columns]
            stop = int(rows.searchsorted(first + len(stored[0])))
            if stop <= done:
                raise ShardboardError(f"the ledger lacks row {rows[done]} of match {self._state.name!r}")
            for at, column in enumerate(stored):
                found[done:stop, at] = column[rows[done:stop] - first]
            done = stop
        return found

    def _find(self, series: str, id_: int) -> tuple[Blob, int] | None:
        if not (found := self._tables.blob_covering(self._state.id, series, id_)):
            return None
        blob = Blob(found[1])
        at = position(blob["id"], id_)
        return None if at is None else (blob, at)


class FinalView:
    def __init__(self, ledger: Ledger, state: MatchState) -> None:
        self._ledger = ledger
        self._state = state

    async def read(self, work: Callable[[_Reader], T]) -> T:
        return await self._ledger.read(lambda session: work(_Reader(session, self._state)))

    async def results(self, start: int, stop: int) -> Ints:
        return await self.read(lambda reader: reader.rows(np.arange(start, stop), RESULT_COLUMNS))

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
