"""Which windows a board has, and when each starts and ends. Times are Unix seconds. Pure."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time
from functools import lru_cache

from msgspec import Struct

from coordinator.model.cron import first_moment, wall_clock
from coordinator.model.periods import EXAMPLES, days_of, window_on
from coordinator.model.rules import MAX_AHEAD_S
from coordinator.model.schedules import Plan, Round
from coordinator.model.zones import zone
from shardboard.errors import FailedPreconditionError, InvalidArgumentError, NotFoundError, OutOfRangeError
from shardboard.types import Period

ROLLING = "rolling"
SEASON = "season"


class Season(Struct, frozen=True, omit_defaults=True):
    name: str
    starts_at: int | None
    """None for the season that the board was created with, which covers all earlier times."""
    grace_s: int = 0
    """The grace of the season that it ends."""
    planned: bool = False
    """Whether its start was set in advance, so that each coordinator's clock tells when it has come."""


class Ending(Struct, frozen=True, array_like=True):
    """An admin has ended a window before its time."""

    at: int
    grace_s: int


class Calendar(Struct, frozen=True, kw_only=True, omit_defaults=True):
    periods: tuple[Period, ...] = ()
    timezone: str = "UTC"
    grace_s: int = 300
    rolling_days: int | None = None
    seasons: tuple[Season, ...] = ()
    """In the order of their starts."""
    retention_s: int | None = None
    schedules: tuple[Plan, ...] = ()
    """As they were last given. Their windows come from `timelines`."""
    timelines: dict[str, list[Plan]] = {}
    """By name, for every schedule that has had a window or will have one."""
    former_periods: tuple[Period, ...] = ()
    """Those that were removed. Their windows can still be read."""
    endings: dict[str, Ending] = {}

    @property
    def kinds(self) -> list[str]:
        """The kinds of window that take events. A schedule's name is one."""
        rolling, season = [ROLLING] * bool(self.rolling_days), [SEASON] * bool(self.seasons)
        return [*self.periods, *rolling, *(plan.name for plan in self.schedules), *season]

    def day_of(self, moment: int) -> int:
        """The local day, as an ordinal."""
        return datetime.fromtimestamp(moment, zone(self.timezone)).toordinal()

    def start_of(self, day: int) -> int:
        return int(datetime.combine(date.fromordinal(day), time(), zone(self.timezone)).timestamp())

    def first_rolling_day(self, now: int) -> int:
        return self.day_of(now) - (self.rolling_days or 1) + 1

    def current_season(self, now: int) -> str | None:
        """A season that an admin has started is current even if their clock is ahead of this one."""
        begun = (s for s in reversed(self.seasons) if not s.planned or (s.starts_at or 0) <= now)
        return next((season.name for season in begun), None)

    def has_season(self, name: str) -> bool:
        return any(season.name == name for season in self.seasons)

    def windows_at(self, moment: int) -> list[str]:
        """The full names of the windows that an event at that moment belongs to."""
        begun = (s for s in reversed(self.seasons) if s.starts_at is None or s.starts_at <= moment)
        return self._windows(moment, next((season.name for season in begun), None))

    def current_windows(self, now: int) -> list[str]:
        """The windows of an event that has no time."""
        return self._windows(now, self.current_season(now))

    def _windows(self, moment: int, season: str | None) -> list[str]:
        day = self.day_of(moment)
        windows = [window_on(period, day) for period in self.periods]
        if self.rolling_days:
            windows.append(ROLLING)
        for plan in self.schedules:
            if (latest := self.latest_round(plan.name, moment)) and moment < latest.end:
                windows.append(self.round_name(plan.name, latest.start))
        if season:
            windows.append(f"{SEASON}:{season}")
        if self.endings:
            return [w for w in windows if w not in self.endings or moment < self.endings[w].at]
        return windows

    def open_windows(self, now: int) -> set[str]:
        """Every window that a live event may be in. Some may have closed."""
        since, until = now - self.grace_s, now + MAX_AHEAD_S
        days = range(self.day_of(since), self.day_of(until) + 1)
        windows = {*self.current_windows(now), *(window_on(p, day) for p in self.periods for day in days)}
        for name in self.timelines:
            rounds = filter(None, [self.latest_round(name, since), *self._rounds(name, since, until)])
            windows.update(self.round_name(name, each.start) for each in rounds if each.end > since)
        seasons = (f"{SEASON}:{s.name}" for s in self.seasons if (s.starts_at or 0) <= until)
        return windows.union(w for w in (*seasons, *self.endings) if not self.has_closed(w, now))

    def latest_round(self, schedule: str, moment: int) -> Round | None:
        found = (plan.latest(self.timezone, moment) for plan in reversed(self.timelines.get(schedule, ())))
        return next(filter(None, found), None)

    def next_round(self, schedule: str, moment: int) -> Round | None:
        found = (plan.following(self.timezone, moment) for plan in self.timelines.get(schedule, ()))
        return next(filter(None, found), None)

    def _rounds(self, schedule: str, after: int, until: int) -> Iterator[Round]:
        while (found := self.next_round(schedule, after)) and found.start <= until:
            yield found
            after = found.start

    def round_name(self, schedule: str, start: int) -> str:
        return f"{schedule}:{_label(start, self.timezone)}"

    def round_named(self, window: str) -> Round | None:
        """None if the window is not a schedule's, or if a change has called it off before its start."""
        schedule, _, label = window.partition(":")
        if schedule not in self.timelines:
            return None
        # A one-off may start at any second, and in either pass of an hour that the clocks repeat.
        wall = datetime.fromisoformat(label).replace(tzinfo=zone(self.timezone))
        for fold in 0, 1:
            found = self.latest_round(schedule, int(wall.replace(fold=fold).timestamp()) + 59)
            if found and _label(found.start, self.timezone) == label:
                return found
        return None

    def max_attempts(self, window: str) -> int | None:
        found = self.round_named(window)
        return found.max_attempts if found else None

    def span(self, window: str) -> tuple[int | None, int | None]:
        start, end = self._planned_span(window)
        if ending := self.endings.get(window):
            return start, ending.at if end is None else min(end, ending.at)
        return start, end

    def _planned_span(self, window: str) -> tuple[int | None, int | None]:
        kind, _, label = window.partition(":")
        if kind in EXAMPLES:
            first, following = days_of(kind, label)
            return self.start_of(first), self.start_of(following)
        if kind == SEASON:
            season, successor = self._season_and_successor(label)
            return season.starts_at, successor.starts_at if successor else None
        if not label:
            return None, None
        if found := self.round_named(window):
            return found.start, found.end
        start = first_moment(datetime.fromisoformat(label), self.timezone)
        return start, start  # It was called off, but an admin whose clock is ahead may have ended it.

    def _season_and_successor(self, name: str) -> tuple[Season, Season | None]:
        at = [season.name for season in self.seasons].index(name)
        return self.seasons[at], self.seasons[at + 1] if at + 1 < len(self.seasons) else None

    def closes_at(self, window: str) -> int | None:
        """0 if an admin has closed the window with no grace: it is then closed whatever a clock says."""
        closing = self._closing(window)
        return closing and (0 if closing[1] else closing[0])

    def closed_since(self, window: str) -> int | None:
        """Like `closes_at`, but always the true time."""
        closing = self._closing(window)
        return closing and closing[0]

    def _closing(self, window: str) -> tuple[int, bool] | None:
        """When the window closes, and whether an admin's call closed it on the spot."""
        kind, _, label = window.partition(":")
        closings = []
        if ending := self.endings.get(window):
            closings.append((ending.at + ending.grace_s, not ending.grace_s))
        if kind == SEASON:
            if (new := self._season_and_successor(label)[1]) and new.starts_at is not None:
                closings.append((new.starts_at + new.grace_s, not (new.grace_s or new.planned)))
        elif (end := self._planned_span(window)[1]) is not None:
            closings.append((end + self.grace_s, False))
        return min(closings, default=None)

    def has_closed(self, window: str, now: int) -> bool:
        return (closes_at := self.closes_at(window)) is not None and closes_at <= now

    def expires_at(self, window: str) -> int | None:
        """When its archive is to be dropped."""
        if self.retention_s is None or (closed := self.closed_since(window)) is None:
            return None
        return closed + self.retention_s

    def has_expired(self, window: str, now: int) -> bool:
        return (expires_at := self.expires_at(window)) is not None and expires_at <= now

    def resolve(self, window: str, now: int) -> str:
        """Turns a window as a caller named it, such as `daily`, into its full name."""
        kind, colon, label = window.partition(":") if isinstance(window, str) else ("", "", "")
        if kind not in (*EXAMPLES, ROLLING, SEASON, *self.timelines) or (kind == ROLLING and colon):
            raise InvalidArgumentError(
                f"window {window!r:.80} is not daily, weekly, monthly, rolling, season or one of the "
                "board's schedules, nor a full name such as daily:2026-10-10"
            )
        if kind not in self.kinds and not (colon and kind in (*self.former_periods, *self.timelines)):
            has = f"only {', '.join(self.kinds)}" if self.kinds else "only all-time"
            raise FailedPreconditionError(f"the board has no {kind} window, {has}")
        if kind == ROLLING:
            return ROLLING
        if kind == SEASON:
            if colon and not self.has_season(label):
                raise NotFoundError(f"the board has had no season named {label!r:.130}", missing="window")
            return window if colon else f"{SEASON}:{self.current_season(now) or self.seasons[0].name}"
        if kind in self.timelines:
            return self._resolve_round(kind, label if colon else None, now)
        if not colon:
            return window_on(kind, self.day_of(now))
        with suppress(ValueError, OverflowError):
            if window_on(kind, days_of(kind, label)[0]) == window:
                return window
        raise InvalidArgumentError(f"window {window!r:.80} is not a real date written as {EXAMPLES[kind]}")

    def _resolve_round(self, schedule: str, label: str | None, now: int) -> str:
        """Between two windows, the schedule's name alone stands for the one that has ended."""
        if label is None:
            found = self.latest_round(schedule, now) or self.next_round(schedule, now)
            assert found
            return self.round_name(schedule, found.start)
        if not _is_label(label):
            raise InvalidArgumentError(f"{label!r:.80} is not a local time written as 2026-10-06T10:00")
        # A time that the clocks skipped stands for the one at which they went on.
        start = first_moment(datetime.fromisoformat(label), self.timezone)
        if not self.round_named(window := self.round_name(schedule, start)):
            raise NotFoundError(f"no window of {schedule} starts at {label}", missing="window")
        return window


def check_event_time(moment: int, now: int) -> None:
    """A wrong clock must not open windows years ahead."""
    if not 0 <= moment <= now + MAX_AHEAD_S:
        raise OutOfRangeError("on a board with windows, a time must be from 1970 to 24 hours ahead")


@lru_cache(4_096)
def _label(start: int, timezone: str) -> str:
    return wall_clock(start, timezone).isoformat(timespec="minutes")


def _is_label(text: str) -> bool:
    try:
        wall = datetime.fromisoformat(text)
    except ValueError:
        return False
    return not wall.tzinfo and wall.isoformat(timespec="minutes") == text and 1900 <= wall.year <= 3000
