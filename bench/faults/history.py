"""What the clients know of one board, and so what it may truthfully answer.

Each player's score moves in one direction only. A score that has not come as far as the acknowledged
events take it has lost one, and a score that is past all that was sent has counted one twice.
"""

from collections import Counter, deque
from collections.abc import Sequence
from time import monotonic
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from bench.population import Ints
from shardboard import Entry, Event, Standing, SubmitResult

Violation: TypeAlias = Literal["lost", "doubled", "wrong"]

MAX_STALENESS_S = 1.0
"""The age that guarantees 4 and 5 allow a snapshot, or a coordinator's view of the ledger."""

_MAX_EXAMPLES = 10
_FALLING_SHARE = 0.25


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.examples: list[str] = []

    def note(self, kind: Violation, what: str) -> None:
        self.counts[kind] += 1
        if len(self.examples) < _MAX_EXAMPLES:
            self.examples.append(f"{kind}: {what}")


class Batch:
    """Events for distinct players. A step is the distance that an event moves its player."""

    def __init__(self, players: Ints, steps: Ints, events: list[Event], least: Ints) -> None:
        self.players, self.steps, self.events = players, steps, events
        self.least = least
        """The distance that each player must have come once this batch is committed."""
        self.acknowledged = False


class Moment(NamedTuple):
    """The distance that each player has come at the least, for a read that begins now."""

    in_redis: Ints
    in_snapshot: Ints


class History:
    """Players are numbered, and a player's id is the number."""

    def __init__(self, board: str, start: Ints, rng: np.random.Generator, tally: Tally) -> None:
        self.board = board
        self._start: Ints = start
        self.directions: Ints = np.where(rng.random(len(start)) < _FALLING_SHARE, -1, 1)
        self._tally = tally
        self._batches = 0
        self._sent, self._acknowledged, self._visible, self._settled = np.zeros((4, len(start)), np.int64)
        self._recent: deque[tuple[float, Ints, Ints]] = deque()

    @property
    def scores(self) -> Ints:
        """As they are once every batch has been committed."""
        return self._scores_at(self._sent)

    def new_batch(self, players: Ints, steps: Ints) -> Batch:
        self._batches += 1
        self._sent[players] += steps
        deltas = zip(players.tolist(), (steps * self.directions[players]).tolist(), strict=True)
        events = [Event(player_id=str(p), delta=delta, event_id=f"e{self._batches}") for p, delta in deltas]
        return Batch(players, steps, events, self._acknowledged[players] + steps)

    def acknowledge(self, batch: Batch, results: Sequence[SubmitResult]) -> None:
        """Guarantee 1."""
        players = batch.players
        distances = self._distances(players, [result.score for result in results])
        for result, distance, least, most in zip(
            results, distances, batch.least, self._sent[players], strict=True
        ):
            if distance < least:
                self._note("lost", f"{result} is {least - distance} short of what was acknowledged")
            elif distance > most or (batch.acknowledged and not result.duplicate):
                self._note("doubled", f"{result} counts an event again")
        if not batch.acknowledged:
            batch.acknowledged = True
            self._acknowledged[players] += batch.steps
        if all(result.visible for result in results):
            self._visible[players] = np.maximum(self._visible[players], distances)
        self._recent.append((monotonic(), players, distances))

    def now(self) -> Moment:
        while self._recent and self._recent[0][0] < monotonic() - MAX_STALENESS_S:
            _, players, distances = self._recent.popleft()
            self._settled[players] = np.maximum(self._settled[players], distances)
        return Moment(np.maximum(self._visible, self._settled), self._settled.copy())

    def check_standings(self, began: Moment, asked: Ints, answers: Sequence[Standing | None]) -> None:
        """Guarantees 2 to 5."""
        standings = [answer for answer in answers if answer]
        if [standing.player_id for standing in standings] != list(map(str, asked.tolist())):
            return self._note("wrong", f"{len(asked) - len(standings)} of the players asked for are missing")
        for total in {standing.total for standing in standings}:
            if abs(total - len(self._start)) > self._unsure(began):
                self._note("wrong", f"the board was said to have {total:,} players")
        self._check_scores(began, standings)
        self._check_exact_ranks(began, [standing for standing in standings if standing.exact])
        estimates = [standing for standing in standings if not standing.exact]
        self._tally.counts["estimates"] += len(estimates)
        for estimate, best, worst in zip(estimates, *self._ranks(began.in_snapshot, estimates), strict=True):
            if estimate.rank_high < best or estimate.rank_low > worst:
                self._note("wrong", f"{estimate} has a true rank from {best} to {worst}")

    def check_rows(self, began: Moment, entries: Sequence[Entry], first_row: int) -> None:
        """Guarantees 2 and 3, for consecutive rows of the standings."""
        ids = [entry.player_id for entry in entries]
        if len(set(ids)) < len(ids):
            self._note("wrong", f"the page from row {first_row} lists a player twice")
        self._check_scores(began, entries)
        self._check_exact_ranks(began, entries)
        if not self._unsure(began):
            order = np.lexsort((np.arange(len(self._start)).astype(str), -self.scores))
            if ids != list(map(str, order[first_row - 1 :][: len(ids)].tolist())):
                self._note("wrong", f"the page from row {first_row} is not in the order of a sort")

    def check_ledger(self, entries: Sequence[Entry]) -> None:
        """For an export, once every batch has been acknowledged."""
        if missing := len(self._start) - len({entry.player_id for entry in entries}):
            self._note("lost", f"the ledger lacks {missing} players")
        players = _numbers(entries)
        excess = self._distances(players, [entry.score for entry in entries]) - self._sent[players]
        for at in np.flatnonzero(excess).tolist():
            what = f"the ledger has {entries[at]}, and the clients {self.scores[players[at]]}"
            self._note("doubled" if excess[at] > 0 else "lost", what)

    def _check_scores(self, began: Moment, rows: Sequence[Entry | Standing]) -> None:
        players = _numbers(rows)
        distances = self._distances(players, [row.score for row in rows])
        impossible = (distances < began.in_redis[players]) | (distances > self._sent[players])
        for at in np.flatnonzero(impossible).tolist():
            ends = (self._scores_at(end)[players[at]] for end in (began.in_redis, self._sent))
            self._note("wrong", f"{rows[at]} should have a score from {' to '.join(map(str, ends))}")

    def _check_exact_ranks(self, began: Moment, rows: Sequence[Entry | Standing]) -> None:
        slack = self._unsure(began)  # a player between two bands may be seen in both, or in neither
        self._tally.counts["ranks under writes" if slack else "ranks at rest"] += len(rows)
        for row, best, worst in zip(rows, *self._ranks(began.in_redis, rows), strict=True):
            if not best - slack <= row.rank <= worst + slack:
                self._note("wrong", f"{row} should rank from {best} to {worst}, give or take {slack}")

    def _ranks(self, least: Ints, rows: Sequence[Entry | Standing]) -> tuple[Ints, Ints]:
        """The best and the worst rank of each row's score, wherever others are between `least` and sent."""
        ends, scores = np.sort([self._scores_at(least), self.scores], axis=0), [row.score for row in rows]
        best, worst = (
            1 + len(end) - np.searchsorted(np.sort(end), np.array(scores), "right") for end in ends
        )
        return best, worst

    def _unsure(self, began: Moment) -> int:
        return int(np.count_nonzero(began.in_redis != self._sent))

    def _scores_at(self, distances: Ints) -> Ints:
        return self._start + self.directions * distances

    def _distances(self, players: Ints, scores: Sequence[object]) -> Ints:
        return (np.array(scores, np.int64) - self._start[players]) * self.directions[players]

    def _note(self, kind: Violation, what: str) -> None:
        self._tally.note(kind, f"{self.board}: {what}")


def _numbers(rows: Sequence[Entry | Standing]) -> Ints:
    return np.array([int(row.player_id) for row in rows], np.int64)
