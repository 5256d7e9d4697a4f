"""The standings of a match in play. A version is only its points: ranks follow from them and the field."""

import asyncio
from collections import OrderedDict
from functools import partial
from typing import TypeAlias

import numpy as np

from coordinator.base.tasks import Task, Tasks
from coordinator.contests.arrays import position
from coordinator.contests.field import Field
from coordinator.contests.lineups import Scorer
from coordinator.contests.ranking import Ranking, rank_contests
from coordinator.contests.views import Standings, TeamView
from coordinator.model.match import MatchRules
from shardboard.contests.columns import Bytes, placings
from shardboard.contests.types import ContestRank, Placing
from shardboard.errors import NotFoundError

MAX_SMALL_CONTEST = 4_096
"""Up to this size a contest is ranked when it is read, which takes well under a millisecond."""

_CACHED_ROWS = 2**27
_MIN_CACHED_VERSIONS = 3

_Key: TypeAlias = tuple[bytes, int]
"""Points, and a contest. So a ball that changes no points costs nothing."""


class Rankings:
    """The large contests in order, for the versions read most recently. Any other is ranked again."""

    def __init__(self, field: Field, rules: MatchRules, versions: int, tasks: Tasks) -> None:
        self.field = field
        self.rules = rules
        self._tasks = tasks
        sizes = np.diff(field.teams_in.starts)
        large = np.flatnonzero(sizes > MAX_SMALL_CONTEST)
        self.large = frozenset(large.tolist())
        rows = int(sizes[large].sum())
        self._room = max(_MIN_CACHED_VERSIONS * rows, min(versions * rows, _CACHED_ROWS))
        # With more rows than distinct line-ups, scoring each line-up once is the quicker way.
        self._gathered: dict[int, Bytes] | None = {} if rows <= len(field.lineups) else None
        self._cached: OrderedDict[_Key, Ranking] = OrderedDict()
        self._pending: dict[_Key, Task[dict[int, Ranking]]] = {}

    async def prepare(self, points: bytes) -> None:
        await self.of(points, sorted(self.large))

    async def of(self, points: bytes, contests: list[int]) -> dict[int, Ranking]:
        """Callers that need the same ranking share the work."""
        found, absent, awaited = {}, [], set()
        for contest in contests:
            if (key := (points, contest)) in self._cached:
                self._cached.move_to_end(key)
                found[contest] = self._cached[key]
            elif key in self._pending:
                awaited.add(self._pending[key])
            else:
                absent.append(contest)
        if absent:
            awaited.add(task := self._tasks.call("rank contests", partial(self._rank, points, absent)))
            self._pending |= {(points, contest): task for contest in absent}
        for task in awaited:
            found |= await task.result()
        return found

    async def _rank(self, points: bytes, contests: list[int]) -> dict[int, Ranking]:
        try:
            ranked = await asyncio.to_thread(
                rank_contests, self.field, Scorer(self.rules, points), contests, self._gathered
            )
        finally:
            for contest in contests:
                del self._pending[points, contest]
        for contest, ranking in zip(contests, ranked, strict=True):
            self._cached[points, contest] = ranking
            self._room -= len(ranking.teams)
        while self._room < 0:
            self._room += len(self._cached.popitem(last=False)[1].teams)
        return dict(zip(contests, ranked, strict=True))


class LiveView:
    def __init__(self, rankings: Rankings, points: bytes) -> None:
        self._rankings = rankings
        self._field = rankings.field
        self._points = points
        self._scorer = Scorer(rankings.rules, points)

    async def standings(self, contest_id: int) -> Standings:
        if (contest := position(self._field.contest_ids, contest_id)) is None:
            raise NotFoundError(f"there is no contest {contest_id}", missing="contest")
        if contest in self._rankings.large:
            ranking = (await self._rankings.of(self._points, [contest]))[contest]
        else:
            (ranking,) = rank_contests(self._field, self._scorer, [contest])
        return _LiveStandings(self._field, self._scorer, contest_id, ranking)

    async def team(self, team_id: int, contests: slice) -> TeamView | None:
        field = self._field
        if (team := position(field.team_ids, team_id)) is None:
            return None
        lineup, entered = field.lineups[field.lineup_of[team]], field.contests_of.of(team)
        score, asked = self._scorer.score(lineup), entered[contests].tolist()
        ranked = await self._rankings.of(self._points, [c for c in asked if c in self._rankings.large])

        def rank_in(contest: int) -> ContestRank:
            teams = field.teams_in.of(contest)
            if contest in ranked:
                rank = ranked[contest].rank_of(score)
            else:
                rank = 1 + int(np.count_nonzero(self._scorer.scores(field.lineups_of(teams)) > score))
            return ContestRank(int(field.contest_ids[contest]), rank, len(teams))

        return TeamView(lineup, score, len(entered), await asyncio.to_thread(list, map(rank_in, asked)))


class _LiveStandings:
    def __init__(self, field: Field, scorer: Scorer, contest_id: int, ranking: Ranking) -> None:
        self._field = field
        self._scorer = scorer
        self._contest_id = contest_id
        self._ranking = ranking
        self.total = len(ranking.teams)

    async def rows(self, start: int, stop: int) -> list[Placing]:
        teams, scores, ranks = self._ranking.rows(start, stop)
        contest_ids = np.full(len(teams), self._contest_id)
        return placings(np.column_stack([contest_ids, self._field.team_ids[teams], scores, ranks]))

    async def row_of(self, team_id: int) -> int | None:
        field = self._field
        if (team := position(field.team_ids, team_id)) is None:
            return None
        return self._ranking.row_of(team, self._scorer.score(field.lineups[field.lineup_of[team]]))
