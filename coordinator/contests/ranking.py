"""Sorts a contest's teams by their scores for one set of points. It does no I/O."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from coordinator.contests.arrays import (
    Indexes,
    closed_up,
    paired,
    position,
    run_heads,
    spread_out,
    stable_order,
)
from coordinator.contests.field import Field
from coordinator.contests.lineups import Scorer
from shardboard.contests.columns import Bytes, Ints

# numpy releases the GIL while it gathers and sorts, so contests can be ranked in parallel.
_THREADS = min(os.cpu_count() or 1, 4)
_STORED = ("teams", "keys", "ahead")


def team_scorer(field: Field, scorer: Scorer, entries: int) -> Callable[[Indexes], Ints]:
    """Scores each distinct line-up once, if they are fewer than the entries that are about to be scored."""
    if entries <= len(field.lineups):
        return lambda teams: scorer.scores(field.lineups_of(teams))
    scores = scorer.scores(field.lineups)
    return lambda teams: scores.take(field.lineup_of.take(teams))


class Ranking(NamedTuple):
    teams: Indexes
    """Best first, and equal scores by team id."""
    keys: Ints
    """Each distinct score, negated so that the best sorts first."""
    ahead: Ints
    """How many teams are ahead of each of those, and then how many there are in all."""
    gone: Ints = np.empty(0, np.int64)
    """The places in `teams` of those that are disqualified, in order. Rows and ranks leave them out."""

    @property
    def total(self) -> int:
        return len(self.teams) - len(self.gone)

    @classmethod
    def of(cls, teams: Indexes, scores: Ints) -> Self:
        """`teams` must be in order."""
        best = int(scores.max()) if len(scores) else 0
        gaps = best - scores
        if gaps.max(initial=0) < 2**31:  # That is a gap of over 21,000 points, so it nearly always holds.
            gaps = paired(gaps, teams)
            gaps.sort()
            teams = gaps.astype(np.int32)
            gaps >>= 32
        else:
            order = stable_order(gaps)
            teams, gaps = teams.take(order), gaps.take(order)
        ahead = np.flatnonzero(run_heads(gaps))
        return cls(teams, gaps[ahead] - best, np.append(ahead, len(teams)))

    def places_of(self, teams: Indexes, scores: Ints) -> Ints:
        """In order. Each team must be in the contest. One binary search runs for them all at once."""
        ties = self.keys.searchsorted(-scores)
        low, high = self.ahead[ties], self.ahead[ties + 1] - 1
        while (low < high).any():
            middle = (low + high) // 2
            is_later = self.teams[middle] < teams
            low, high = np.where(is_later, middle + 1, low), np.where(is_later, high, middle)
        return np.sort(low)

    def rows(self, start: int, stop: int) -> tuple[Indexes, Ints, Ints, Ints]:
        """The team and score in each of these rows, how many teams are ahead, and the size of its tie."""
        places = spread_out(self.gone, np.arange(start, stop))
        ties = self.ahead.searchsorted(places, "right") - 1
        ahead, through = closed_up(self.gone, self.ahead[ties]), closed_up(self.gone, self.ahead[ties + 1])
        return self.teams[places], -self.keys[ties], ahead, through - ahead

    def row_of(self, team: int, score: int) -> int | None:
        """Finds a team's row with binary searches, however large its tie."""
        if (tie := position(self.keys, -score)) is None:
            return None
        start, stop = self.ahead[tie : tie + 2].tolist()
        place = position(self.teams[start:stop], team)
        if place is None or position(self.gone, start + place) is not None:
            return None
        return int(start + place - self.gone.searchsorted(start + place))


def ranking_parts(rankings: list[Ranking]) -> dict[str, list[NDArray[Any]]]:
    """Lays rankings end to end, for an image. `ranking_in` finds one again."""
    parts = {name: [getattr(ranking, name) for ranking in rankings] for name in _STORED}
    sizes = [[len(getattr(ranking, name)) for name in _STORED] for ranking in rankings]
    return parts | {"starts": [np.cumsum([[0] * len(_STORED), *sizes], axis=0)]}


def ranking_in(arrays: Mapping[str, NDArray[Any]], number: int) -> Ranking:
    spans = map(slice, *arrays["starts"][number : number + 2].tolist())
    return Ranking(*(arrays[name][span] for name, span in zip(_STORED, spans, strict=True)))


def gather_lineups(field: Field, contests: list[int]) -> list[Bytes]:
    """Each contest's line-ups a column at a time, so that no version has to collect them again."""
    return [field.lineups_of(field.teams_in.of(contest)).T.ravel() for contest in contests]


def rank_contests(
    field: Field, scorer: Scorer, contests: list[int], gathered: Bytes | None = None
) -> list[Ranking]:
    """`gathered` is what `gather_lineups` gave for the same contests, end to end."""
    members, width = [field.teams_in.of(contest) for contest in contests], field.lineups.shape[1]
    starts = list(accumulate(map(len, members), initial=0))
    scores_of = team_scorer(field, scorer, starts[-1])

    def rank(teams: Indexes, start: int) -> Ranking:
        if gathered is None:
            return Ranking.of(teams, scores_of(teams))
        columns = gathered[start * width : (start + len(teams)) * width].reshape(width, -1)
        return Ranking.of(teams, scorer.scores(columns.T))

    if len(contests) == 1:
        return [rank(members[0], 0)]
    with ThreadPoolExecutor(_THREADS, "ranking") as threads:
        return list(threads.map(rank, members, starts))
