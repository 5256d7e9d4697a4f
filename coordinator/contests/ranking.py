"""Sorts a contest's teams by their scores for one set of points. It does no I/O."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

import numpy as np

from coordinator.contests.arrays import Indexes, paired, position, run_heads, stable_order
from coordinator.contests.field import Field
from coordinator.contests.lineups import Scorer
from shardboard.contests.columns import Bytes, Ints

# numpy releases the GIL while it gathers and sorts, so contests can be ranked in parallel.
_THREADS = min(os.cpu_count() or 1, 4)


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

    def rows(self, start: int, stop: int) -> tuple[Indexes, Ints, Ints]:
        """The teams, scores and ranks in these rows."""
        ties = self.ahead.searchsorted(np.arange(start, stop), "right") - 1
        return self.teams[start:stop], -self.keys[ties], self.ahead[ties] + 1

    def rank_of(self, score: int) -> int:
        return int(self.ahead[self.keys.searchsorted(-score)]) + 1

    def row_of(self, team: int, score: int) -> int | None:
        """Finds a team's row with two binary searches, however large its tie."""
        if (tie := position(self.keys, -score)) is None:
            return None
        start, stop = self.ahead[tie : tie + 2].tolist()
        place = position(self.teams[start:stop], team)
        return None if place is None else start + place


def rank_contests(
    field: Field, scorer: Scorer, contests: list[int], gathered: dict[int, Bytes] | None = None
) -> list[Ranking]:
    """`gathered` caches each contest's line-ups in one array, so later versions need not collect them."""
    scores_of = team_scorer(field, scorer, sum(len(field.teams_in.of(contest)) for contest in contests))

    def rank(contest: int) -> Ranking:
        teams = field.teams_in.of(contest)
        if gathered is None:
            return Ranking.of(teams, scores_of(teams))
        if contest not in gathered:
            gathered[contest] = np.asfortranarray(field.lineups_of(teams))
        return Ranking.of(teams, scorer.scores(gathered[contest]))

    if len(contests) == 1:
        return [rank(contests[0])]
    with ThreadPoolExecutor(_THREADS, "ranking") as threads:
        return list(threads.map(rank, contests))
