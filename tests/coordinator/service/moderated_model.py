"""What the docs say that events and moderators do to each window, written out plainly.

A row is (score, tie). The tie is a Unix time, a subscore, or 0 where ties are shared, and lower is better.
"""

from bisect import bisect_left
from collections import defaultdict
from datetime import timedelta

from tests.support.model import ModelBoard

GRACE = timedelta(hours=1)
ROLLING_DAYS = 3


class ModeratedModel:
    """A board in UTC with daily, weekly, rolling and season windows. The window `None` is all-time."""

    def __init__(self, clock, order, keep, ties):
        self.clock, self.rules = clock, ModelBoard(order, keep, ties, max_score=None)
        self.rows = defaultdict(dict)
        self.regions = defaultdict(dict)
        self.days = defaultdict(dict)
        """For each player and date of the rolling window: the day's row, and whether it had a value."""
        self.seasons = {"season:s0": clock.time - timedelta(days=365)}
        self.banned = set()

    def windows_at(self, time):
        season = [name for name, start in self.seasons.items() if start <= time][-1]
        return [f"{time:daily:%Y-%m-%d}", f"{time:weekly:%G-W%V}", "rolling", season]

    def is_open(self, window):
        if window in (None, "rolling"):
            return True
        if window in self.seasons:
            return window == list(self.seasons)[-1]
        day, week, *_ = self.windows_at(self.clock.time - GRACE)
        return window >= (day if window.startswith("daily") else week)

    def first_rolling_day(self):
        return self.clock.time.date() - timedelta(ROLLING_DAYS - 1)

    def submit(self, player, kind, amount, tie, time, region, backfill):
        region = self.regions[None].get(player) if region is None else region
        for window in (None, *self.windows_at(time)):
            if window == "rolling":
                if time.date() < self.first_rolling_day():
                    continue
                row, had_value = self.days[player].get(time.date(), (None, False))
                row = self._after(row, kind, amount, tie)
                self.days[player][time.date()] = row, had_value or kind == "value"
                self._total_days(player)
            elif backfill or self.is_open(window):
                self.rows[window][player] = self._after(self.rows[window].get(player), kind, amount, tie)
            else:
                continue
            self.regions[window][player] = region

    def move(self, player, region):
        for window, rows in self.rows.items():
            if player in rows and self.is_open(window):
                self.regions[window][player] = region
        self.regions[None][player] = region

    def remove(self, player):
        self._forget(player, filter(self.is_open, [None, *self.rows]))

    def erase(self, player):
        self._forget(player, [None, *self.rows])
        self.banned.discard(player)

    def can_correct(self, player, window):
        return player in self.rows[window] or player in self.rows[None]

    def correct(self, player, window, score, tie):
        old = self.rows[window].get(player)
        if old is None:
            self.regions[window][player] = self.regions[None].get(player)
        row = self.rows[window][player] = score, (old or self.rows[None][player])[1] if tie is None else tie
        if window == "rolling" and row != old:
            is_value = self.rules.keep == "best" or any(value for _, value in self.days[player].values())
            self.days[player] = {self.clock.time.date(): (row, is_value)}
        if window is None and self.rules.keep == "best":
            self._lower_windows(player, row)

    def expire_days(self):
        for player, days in self.days.items():
            self.days[player] = {day: days[day] for day in days if day >= self.first_rolling_day()}
            self._total_days(player)

    def standings(self, window, region=None):
        """(player, score, tie, rank) from first to last."""
        shown = sorted(
            (self._merit(row), player, row)
            for player, row in self.rows[window].items()
            if player not in self.banned and region in (None, self.regions[window].get(player))
        )
        return [(player, *row, bisect_left(shown, (merit,)) + 1) for merit, player, row in shown]

    def _lower_windows(self, player, best):
        def beats(row):
            if self.rules.ties == "earliest":  # An equal score that came earlier is not a better one.
                return self._merit(row)[0] < self._merit(best)[0]
            return self._merit(row) < self._merit(best)

        for window, rows in self.rows.items():
            if player not in rows or not beats(rows[player]):
                continue
            if window != "rolling":
                rows[player] = best
                continue
            days = self.days[player]
            days |= {day: (best, True) for day, (row, _) in days.items() if beats(row)}
            self._total_days(player)
            if beats(rows[player]):
                self.days[player] = {max(days): (best, True)}
                self._total_days(player)

    def _total_days(self, player):
        total = None
        for _, (row, had_value) in sorted(self.days[player].items()):
            total = self._after(total, "value" if had_value else "delta", *row)
        self.rows["rolling"].pop(player, None)
        if total:
            self.rows["rolling"][player] = total

    def _forget(self, player, windows):
        self.days.pop(player, None)
        for window in list(windows):
            self.rows[window].pop(player, None)
            self.regions[window].pop(player, None)

    def _after(self, row, kind, amount, tie):
        return self.rules.after(row, kind, amount, tie) if row else (amount, tie)

    def _merit(self, row):
        return self.rules.sign * row[0], row[1]
