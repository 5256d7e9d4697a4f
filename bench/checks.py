"""Compares what a board or a baseline answered with the generator's own count."""

from collections.abc import Sequence
from operator import attrgetter

import numpy as np
from msgspec import Struct

from bench.population import Ints, Population, indexes_of, player_ids
from coordinator.cli.common import CommandError
from shardboard import Entry, Standing

UNSTATED = -1


class WrongAnswerError(CommandError):
    def __init__(self, what: str) -> None:
        super().__init__(f"wrong answer: {what}")


class Verdict(Struct, frozen=True, kw_only=True):
    """Every exact answer was right, and every estimate had the true rank within its bounds."""

    exact_answers: int
    estimates: int
    worst_estimate_error_points: float | None


class Claims:
    """Collects answers, so that one pass over the population checks them all."""

    def __init__(self, population: Population) -> None:
        self.population = population
        self._blocks: list[Ints] = []

    def __bool__(self) -> bool:
        return bool(self._blocks)

    def standings(self, asked: Sequence[str], answers: Sequence[Standing | None], *, exact: bool) -> None:
        """With `exact`, an estimate is a wrong answer too."""
        if len(asked) != len(answers):
            raise WrongAnswerError(f"{len(answers)} standings for {len(asked)} players")
        for player, answer in zip(asked, answers, strict=True):
            if not answer or answer.player_id != player or answer.total != self.population.size:
                raise WrongAnswerError(f"{player} of {self.population.size:,} players got {answer}")
            if exact and not answer.exact:
                raise WrongAnswerError(f"{player} got an estimate in place of an exact rank")
        scores, ranks, lows, highs, exacts = (
            _column(answers, name) for name in ("score", "rank", "rank_low", "rank_high", "exact")
        )
        self._add(indexes_of(asked), scores, ranks, lows, highs, exacts, UNSTATED)

    def ranks(self, asked: Sequence[str], answers: Sequence[int | None]) -> None:
        """Bare exact ranks, as the baselines give them."""
        ranks = np.array([rank or 0 for rank in answers], np.int64)
        self._add(indexes_of(asked), UNSTATED, ranks, ranks, ranks, 1, UNSTATED)

    def listing(self, entries: Sequence[Entry], first_row: int | None, count: int) -> None:
        """A page or neighbours that should hold `count` rows of the standings, from any `first_row` on."""
        if len(entries) != count:
            raise WrongAnswerError(f"{len(entries)} entries from row {first_row}, not {count}")
        indexes, ranks = indexes_of([entry.player_id for entry in entries]), _column(entries, "rank")
        rows = UNSTATED if first_row is None else first_row + np.arange(count)
        self._add(indexes, _column(entries, "score"), ranks, ranks, ranks, 1, rows)

    def columns(self) -> Ints:
        """The players, scores, ranks, lowest and highest ranks, whether exact, and rows."""
        return np.concatenate(self._blocks, axis=1)

    def verify(self) -> Verdict:
        """Raises `WrongAnswerError` at the first difference."""
        indexes, scores, ranks, lows, highs, exact, rows = self.columns()
        players, at = np.unique(indexes, return_inverse=True)
        true_scores = self.population.scores(players)[at]
        true_ranks, true_rows = (column[at] for column in self.population.places(players))
        for what, wrong, stated, truth in (
            ("score", (scores != UNSTATED) & (scores != true_scores), scores, true_scores),
            ("rank", (exact == 1) & (ranks != true_ranks), ranks, true_ranks),
            ("row", (rows != UNSTATED) & (rows != true_rows), rows, true_rows),
            ("a rank of at least", lows > true_ranks, lows, true_ranks),
            ("a rank of at most", highs < true_ranks, highs, true_ranks),
        ):
            for first in np.flatnonzero(wrong)[:1]:
                raise WrongAnswerError(
                    f"{player_ids(indexes[[first]])[0]} was given {what} {stated[first]:,}, and the truth is "
                    f"{truth[first]:,} ({wrong.sum():,} of {len(wrong):,} answers differ)"
                )
        misses = np.abs(ranks - true_ranks)[exact == 0]
        worst_points = 100 * int(misses.max()) / self.population.size if len(misses) else None
        return Verdict(
            exact_answers=len(ranks) - len(misses),
            estimates=len(misses),
            worst_estimate_error_points=worst_points,
        )

    def _add(self, *columns: Ints | int) -> None:
        self._blocks.append(np.stack(np.broadcast_arrays(*columns)))


def _column(answers: Sequence[object], field: str) -> Ints:
    return np.fromiter(map(attrgetter(field), answers), np.int64, len(answers))
