"""Compares a board's answers with its history."""

from collections.abc import Sequence
from time import monotonic

import numpy as np

from bench.faults.history import Change, History, Possible, View, player_id
from bench.faults.tally import Tally, Violation
from bench.population import Ints
from shardboard import Entry, Page, Standing, SubmitResult

_MAX_ESTIMATE_ERROR = 0.0005


class Check:
    """The check of one call. Make it just before the call is sent. `where` starts each violation's text."""

    def __init__(self, history: History, tally: Tally, view: View, where: str) -> None:
        self._history, self._tally, self._view, self._where = history, tally, view, where
        self._began = monotonic()

    def results(self, change: Change, results: Sequence[SubmitResult]) -> None:
        """Guarantee 1, for a batch of events."""
        possible = self._history.in_ledger(self._view, self._began, committed=change)
        for player, result in zip(change.players.tolist(), results, strict=True):
            self._counted_once(possible, player, result)
            if change.acknowledged_at < self._began and not result.duplicate:
                self._note("doubled", f"{result} counts an acknowledged event again", player)
            if result.banned != self._history.banned[player]:
                self._note("wrong", f"{result} is mistaken about a ban", player)

    def export(self, entries: Sequence[Entry]) -> None:
        """Guarantee 1, for a whole view."""
        possible = self._history.in_ledger(self._view, self._began)
        players = _numbers(entries)
        for player in np.setdiff1d(np.flatnonzero(possible.surely_in), players).tolist():
            self._note("lost", f"the ledger lacks {player_id(player)}", player)
        for at in _impossible(possible, entries):
            if possible.maybe_in[players[at]]:
                self._counted_once(possible, players[at], entries[at])
            else:
                self._note("wrong", f"the ledger has {entries[at]}, who should be absent", players[at])

    def standings(self, asked: Ints, answers: Sequence[Standing | None]) -> None:
        """Guarantees 2 to 5."""
        possible = self._history.in_redis(self._view, self._began)
        for player, answer in zip(asked.tolist(), answers, strict=True):
            if possible.surely_in[player] if answer is None else answer.player_id != player_id(player):
                self._note("wrong", f"the answer for {player_id(player)} is {answer}", player)
        standings = [answer for answer in answers if answer]
        self._scores(possible, standings)
        if exact := [standing for standing in standings if standing.exact]:
            self._total(possible, exact[0].total)
            self._exact_ranks(possible, exact)
        if estimates := [standing for standing in standings if not standing.exact]:
            self._estimates(estimates)

    def page(self, page: Page, first_row: int, rows: int) -> None:
        """Guarantees 2, 3 and 5."""
        possible, players = self._history.in_redis(self._view, self._began), _numbers(page.entries)
        self._total(possible, page.total)
        self._scores(possible, page.entries)
        self._exact_ranks(possible, page.entries)
        if len(set(players)) < len(players):
            self._note("wrong", f"the page from row {first_row} lists a player twice: {players}")
        fewest, most = (min(max(size - first_row + 1, 0), rows) for size in possible.sizes())
        if len(players) > most or (page.exact and len(players) < fewest):
            self._note("wrong", f"{len(players)} rows from row {first_row}, not {fewest} to {most}")
        if not possible.in_flight:
            expected = _in_order(possible, first_row - 1 + len(players))[first_row - 1 :]
            for row, (listed, due) in enumerate(zip(players, expected, strict=False), first_row):
                if listed != due:
                    return self._note("wrong", f"row {row} is {listed}, and a sort puts {due} there", due)

    def neighbours(self, player: int, standing: Standing | None, each_side: int) -> None:
        """Guarantees 2, 3 and 5."""
        self.standings(np.array([player]), [standing])
        if not standing:
            return
        possible, entries = self._history.in_redis(self._view, self._began), standing.neighbours or ()
        self._scores(possible, entries)
        self._exact_ranks(possible, entries)
        if len(set(listed := _numbers(entries))) < len(listed) or player not in listed:
            self._note("wrong", f"the neighbours of {player} are {listed}", player)
        elif not possible.in_flight and possible.surely_in[player]:
            everyone, size = _in_order(possible, len(possible.low)), 2 * each_side + 1
            first = max(0, min(everyone.index(player) - each_side, len(everyone) - size))
            if listed != (due := everyone[first : first + size]):
                self._note(
                    "wrong", f"the neighbours of {player} are {listed}, and a sort gives {due}", player
                )

    def _counted_once(self, possible: Possible, player: int, row: SubmitResult | Entry) -> None:
        score, low, high = int(row.score or 0), possible.low[player], possible.high[player]
        if not low <= score <= high:
            is_past = score < low if falls(player) else score > high
            self._note("doubled" if is_past else "lost", f"{row} should score {_span(low, high)}", player)

    def _scores(self, possible: Possible, rows: Sequence[Entry | Standing]) -> None:
        for at in _impossible(possible, rows):
            player = int(rows[at].player_id)
            scores = _span(possible.low[player], possible.high[player])
            due = f"score {scores}" if possible.maybe_in[player] else "be absent"
            self._note("wrong", f"{rows[at]} should {due}", player)

    def _total(self, possible: Possible, total: int) -> None:
        fewest, most = possible.sizes()
        if not fewest <= total <= most:
            self._note("wrong", f"the total is {total}, and should be {_span(fewest, most)}")

    def _exact_ranks(self, possible: Possible, rows: Sequence[Entry | Standing]) -> None:
        slack = possible.in_flight  # A player between two bands may be seen in both, or in neither.
        self._tally.counts["ranks under writes" if slack else "ranks at rest"] += len(rows)
        for row, best, worst in zip(rows, *possible.ranks(_scores(rows)), strict=True):
            if not best - slack <= row.rank <= worst + slack:
                self._note("wrong", f"{row} should rank {_span(best, worst)}, with {slack} writes in flight")

    def _estimates(self, estimates: Sequence[Standing]) -> None:
        possible = self._history.in_snapshot(self._view, self._began)
        self._total(possible, estimates[0].total)
        self._tally.counts["estimates"] += len(estimates)
        if not possible.in_flight:
            self._tally.counts["wide estimates at rest"] += sum(e.rank_low < e.rank_high for e in estimates)
        for estimate, best, worst in zip(estimates, *possible.ranks(_scores(estimates)), strict=True):
            error = _MAX_ESTIMATE_ERROR * estimate.total
            bounds_miss = estimate.rank_high < best or estimate.rank_low > worst
            if bounds_miss or not best - error <= estimate.rank <= worst + error:
                self._note("wrong", f"{estimate} estimates a true rank of {_span(best, worst)}")

    def _note(self, kind: Violation, what: str, player: int | None = None) -> None:
        story = "" if player is None else self._history.story(player)
        took_s = monotonic() - self._began
        self._tally.note(kind, f"{self._where}, in a call of {took_s:.3f} s: {what}{story}")


def falls(players: Ints | int) -> Ints | int:
    """Each player's deltas have one sign, so that a lost event can be told from a doubled one."""
    return players % 4 == 0


def _impossible(possible: Possible, rows: Sequence[Entry | Standing]) -> list[int]:
    players, scores = np.array(_numbers(rows), np.int64), np.array(_scores(rows), np.int64)
    fits = possible.maybe_in[players] & (possible.low[players] <= scores) & (scores <= possible.high[players])
    return [int(at) for at in np.flatnonzero(~fits)]


def _in_order(possible: Possible, count: int) -> list[int]:
    """The first players of a view at rest. Sorting only the leaders is quicker on a large one."""
    players = np.flatnonzero(possible.surely_in)
    if 0 < count < len(players):
        scores = possible.low[players]
        players = players[scores >= np.partition(scores, -count)[-count]]
    return [int(player) for player in players[np.argsort(-possible.low[players], kind="stable")][:count]]


def _numbers(rows: Sequence[Entry | Standing]) -> list[int]:
    return [int(row.player_id) for row in rows]


def _scores(rows: Sequence[Entry | Standing]) -> list[int]:
    return [int(row.score) for row in rows]


def _span(low: int, high: int) -> str:
    return str(low) if low == high else f"{low} to {high}"
