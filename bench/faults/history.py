"""What the clients know of one board: all that they have sent, and which of it a read has to show.

The model holds the board as it will be once everything sent is committed. Taking back the changes that a
read may still miss gives a range for each score. When there are none, each range is one value.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import inf
from time import monotonic
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bench.faults.tally import time_of_day
from bench.population import Ints

Flags: TypeAlias = NDArray[np.bool_]

MAX_STALENESS_S = 1.0
"""The age that guarantees 4 and 5 allow a snapshot, or a coordinator's view of the ledger."""

ALL_TIME, ROLLING, SEASON, LAST_SEASON = WINDOWS = range(4)


class View(NamedTuple):
    window: int = ALL_TIME
    in_segment: bool = False


@dataclass(eq=False)
class Change:
    """One write, however often it is sent."""

    what: str
    players: Ints
    steps: Ints = field(init=False)
    """By window and player, what it adds to the score."""
    toggled: Flags = field(init=False)
    """By segment, window and player, whether it puts them into that view or takes them out."""
    acknowledged_at: float = inf
    visible_at: float = inf
    diary: list[str] = field(default_factory=list)

    def record(self, what: str) -> None:
        self.diary.append(f"{time_of_day()} {what}")

    def acknowledge(self, *, visible: bool) -> None:
        self.acknowledged_at = min(self.acknowledged_at, monotonic())
        if visible:
            self.visible_at = min(self.visible_at, monotonic())


class Possible(NamedTuple):
    """What a read may find in one view, for each player."""

    low: Ints
    high: Ints
    surely_in: Flags
    maybe_in: Flags
    in_flight: int
    """The changes to single players that the read may or may not see."""

    def ranks(self, scores: list[int]) -> tuple[Ints, Ints]:
        """The best and the worst rank that each score can have."""
        ends = np.sort(self.low[self.surely_in]), np.sort(self.high[self.maybe_in])
        best, worst = (1 + len(end) - np.searchsorted(end, scores, "right") for end in ends)
        return best, worst

    def sizes(self) -> tuple[int, int]:
        """The fewest and the most players that a count may find."""
        return int(self.surely_in.sum()) - self.in_flight, int(self.maybe_in.sum()) + self.in_flight


class History:
    """Players are numbered. The arrays are indexed by window and player."""

    def __init__(self, start: Ints, in_segment: Flags, windows: int) -> None:
        self.scores: Ints = np.zeros((windows, len(start)), np.int64)
        self.present: Flags = np.zeros(self.scores.shape, np.bool_)
        self.in_segment: Flags = np.zeros(self.scores.shape, np.bool_)
        self.banned: Flags = np.zeros(len(start), np.bool_)
        self.scores[ALL_TIME], self.present[ALL_TIME], self.in_segment[ALL_TIME] = start, True, in_segment
        self.changes: list[Change] = []
        """Those since the last quiet moment."""

    def add(self, what: str, players: Ints, deltas: Ints, in_segment: bool | None = None) -> Change:
        """An event counts in every open window, and brings the player's segment with it."""
        with self._changing(what, players) as change:
            if in_segment is not None:
                self.in_segment[ALL_TIME, players] = in_segment
            self.scores[:LAST_SEASON, players] += deltas
            self.present[:LAST_SEASON, players] = True
            self.in_segment[:LAST_SEASON, players] = self.in_segment[ALL_TIME, players]
        return change

    def set_banned(self, player: int, *, banned: bool) -> Change:
        with self._changing("ban" if banned else "unban", np.array([player])) as change:
            self.banned[player] = banned
        return change

    def correct(self, player: int, window: int, score: int) -> Change:
        with self._changing("correction", np.array([player])) as change:
            if not self.present[window, player]:
                self.in_segment[window, player] = self.in_segment[ALL_TIME, player]
            self.scores[window, player], self.present[window, player] = score, True
        return change

    def start_season(self) -> None:
        """Only for a quiet moment, since a write in flight could fall into either season."""
        for array in (self.scores, self.present, self.in_segment):
            array[LAST_SEASON] = array[SEASON]
            array[SEASON] = 0

    def in_redis(self, view: View, began: float) -> Possible:
        """For a read that began then, and has just been answered. These are guarantees 2 and 5."""
        stale = began - MAX_STALENESS_S
        return self._without(
            view, [c for c in self.changes if c.visible_at >= began and c.acknowledged_at >= stale]
        )

    def in_snapshot(self, view: View, began: float) -> Possible:
        """The same for an estimate. This is guarantee 4."""
        return self.in_ledger(view, began - MAX_STALENESS_S)

    def in_ledger(self, view: View, began: float, committed: Change | None = None) -> Possible:
        """The same for the ledger, which is known to have `committed`. This is guarantee 1."""
        return self._without(
            view, [c for c in self.changes if c.acknowledged_at >= began and c is not committed]
        )

    def story(self, player: int) -> str:
        """The player's latest changes, for someone who has to explain a violation."""
        return "".join(
            f"\n    {c.what}, {c.steps[:, c.players == player].ravel()} by window: {'; '.join(c.diary)}"
            for c in [c for c in self.changes if player in c.players][-4:]
        )

    def _without(self, view: View, unsure: list[Change]) -> Possible:
        low, high = self.scores[view.window].copy(), self.scores[view.window].copy()
        shown = self._shown(view, slice(None))
        toggled = np.zeros_like(shown)
        for change in unsure:
            low[change.players] -= np.maximum(change.steps[view.window], 0)
            high[change.players] -= np.minimum(change.steps[view.window], 0)
            toggled[change.players] |= change.toggled[int(view.in_segment), view.window]
        maybe_in = shown | toggled
        in_flight = sum(int(maybe_in[change.players].sum()) for change in unsure)
        return Possible(low, high, shown & ~toggled, maybe_in, in_flight)

    def _shown(self, view: View, players: Ints | slice) -> Flags:
        shown: Flags = self.present[view.window, players] & ~self.banned[players]
        return shown & self.in_segment[view.window, players] if view.in_segment else shown

    @contextmanager
    def _changing(self, what: str, players: Ints) -> Iterator[Change]:
        def shown() -> Flags:
            windows = range(len(self.scores))
            return np.array([[self._shown(View(w, s), players) for w in windows] for s in (False, True)])

        change, scores_before, shown_before = Change(what, players), self.scores[:, players], shown()
        yield change
        change.steps, change.toggled = self.scores[:, players] - scores_before, shown() != shown_before
        self.changes.append(change)


def player_id(player: int) -> str:
    """Ids of one length sort as their numbers do."""
    return f"{player:06d}"
