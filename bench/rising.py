"""Checks answers that were given while scores rose. One pass over the population checks those of a whole run.

A benchmark's writes only add. So at each instant of a phase, and on each shard, the number of players above
a score lies between what it was at the start of the phase and what it is at the end. That needs a hash
board, where no player changes shard.
"""

from typing import NamedTuple

import numpy as np

from bench.checks import UNSTATED, Claims, WrongAnswerError
from bench.journal import Journal
from bench.population import Ints, Population, player_ids


class _Range(NamedTuple):
    """Stated values, and how far each may lie from the number of players who were loaded above `scores`."""

    what: str
    players: Ints
    scores: Ints
    stated: Ints
    least_over: Ints | None
    most_over: Ints | None


class RisingChecks:
    def __init__(self, population: Population) -> None:
        self._population = population
        self._ranges: list[_Range] = []
        self._answers = 0

    def add(self, phase: str, claims: Claims, after: Population, *, slack: int = 0) -> None:
        """Checks scores now, and keeps exact ranks and rows for `verify`. Those may be off by `slack` more.

        A listing needs slack under writes, because its ranks come from a count and a later read of the rows.
        """
        if not claims:
            return
        before, (players, scores, ranks, _, _, exact, rows) = claims.population, claims.columns()
        first, last = before.scores(players), after.scores(players)
        for at in np.flatnonzero((scores < first) | (scores > last))[:1]:
            raise _wrong(f"score in {phase}", players[at], scores[at], first[at], last[at])
        least, most = 1 + before.risen_above(scores) - slack, 1 + after.risen_above(scores) + slack
        ranked, listed = exact == 1, rows != UNSTATED
        self._answers += int(ranked.sum())
        # A row is at least the rank, and at most the number of players who have that score or a better one.
        last_rows = after.risen_above(scores[listed] - 1) + slack
        self._ranges += [
            _Range(
                f"rank in {phase}",
                players[ranked],
                scores[ranked],
                ranks[ranked],
                least[ranked],
                most[ranked],
            ),
            _Range(f"row in {phase}", players[listed], scores[listed], rows[listed], least[listed], None),
            _Range(f"row in {phase}", players[listed], scores[listed] - 1, rows[listed], None, last_rows),
        ]

    def verify(self) -> int:
        """Returns how many exact answers were checked, or raises `WrongAnswerError`."""
        if not self._ranges:
            return 0
        scores = np.unique(np.concatenate([each.scores for each in self._ranges]))
        loaded_above = self._population.loaded_above(scores)
        for each in self._ranges:
            above = loaded_above[np.searchsorted(scores, each.scores)]
            least = np.ones_like(above) if each.least_over is None else above + each.least_over
            most = (
                np.full_like(above, self._population.size)
                if each.most_over is None
                else above + each.most_over
            )
            for at in np.flatnonzero((each.stated < least) | (each.stated > most))[:1]:
                raise _wrong(each.what, each.players[at], each.stated[at], least[at], most[at])
        return self._answers


def _wrong(what: str, player: int, stated: int, least: int, most: int) -> WrongAnswerError:
    (name,) = player_ids(np.array([player]))
    return WrongAnswerError(f"{name}'s {what} was {stated:,}, and the truth lies from {least:,} to {most:,}")


def report_checks(checks: RisingChecks, journal: Journal) -> None:
    count = checks.verify()
    line = f"{count:,} exact answers lie between the generator's counts from before and after their phase"
    journal.add("answers-under-writes", {"exact_answers": count}, line)
