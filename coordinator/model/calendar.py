"""Which windows a board has, and when each starts and ends. Times are Unix seconds. Pure."""

from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from coordinator.model.rules import check_count, check_name
from coordinator.model.zones import packaged_zones, zone
from shardboard.errors import (
    AlreadyExistsError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    OutOfRangeError,
)
from shardboard.limits import MAX_ROLLING_DAYS, MAX_SEASONS
from shardboard.types import Period

ROLLING = "rolling"
SEASON = "season"
MAX_AHEAD_S = 86_400

_EXAMPLES = {"daily": "daily:2026-10-10", "weekly": "weekly:2026-W41", "monthly": "monthly:2026-10"}


class Season(Struct, frozen=True):
    name: str
    starts_at: int | None
    """None for the season that the board was created with, which covers all earlier times."""


class Calendar(Struct, frozen=True, kw_only=True):
    periods: tuple[Period, ...] = ()
    timezone: str = "UTC"
    grace_s: int = 300
    rolling_days: int | None = None
    seasons: tuple[Season, ...] = ()
    retention_s: int | None = None

    @property
    def kinds(self) -> list[str]:
        return [*self.periods, *[ROLLING] * bool(self.rolling_days), *[SEASON] * bool(self.seasons)]

    def day_of(self, moment: int) -> int:
        """The local day, as an ordinal."""
        return datetime.fromtimestamp(moment, zone(self.timezone)).toordinal()

    def start_of(self, day: int) -> int:
        return int(datetime.combine(date.fromordinal(day), time(), zone(self.timezone)).timestamp())

    def first_rolling_day(self, now: int) -> int:
        return self.day_of(now) - (self.rolling_days or 1) + 1

    def windows_at(self, moment: int) -> list[str]:
        """The full names of the windows that an event at that moment belongs to."""
        day = self.day_of(moment)
        windows = [_name(period, day) for period in self.periods]
        if self.rolling_days:
            windows.append(ROLLING)
        for season in reversed(self.seasons):
            if season.starts_at is None or season.starts_at <= moment:
                return [*windows, f"{SEASON}:{season.name}"]
        return windows

    def current_windows(self, now: int) -> list[str]:
        """The latest season is current even if it began on a clock that is ahead of this one."""
        return [self.resolve(kind, now) for kind in self.kinds]

    def open_windows(self, now: int) -> set[str]:
        days = range(self.day_of(now - self.grace_s), self.day_of(now + MAX_AHEAD_S) + 1)
        return {*self.current_windows(now), *(_name(period, day) for period in self.periods for day in days)}

    def span(self, window: str) -> tuple[int | None, int | None]:
        kind, _, label = window.partition(":")
        if kind in self.periods:
            first, following = _days(kind, label)
            return self.start_of(first), self.start_of(following)
        if kind == SEASON:
            at = [season.name for season in self.seasons].index(label)
            ends = [season.starts_at for season in self.seasons[at + 1 : at + 2]]
            return self.seasons[at].starts_at, ends[0] if ends else None
        return None, None

    def closes_at(self, window: str) -> int | None:
        """A season has no grace: the command that ends it makes its standings final."""
        _, end = self.span(window)
        return None if end is None else 0 if window.startswith(SEASON) else end + self.grace_s

    def resolve(self, window: str, now: int) -> str:
        """Turns a window as a caller named it, such as `daily`, into its full name."""
        kind, colon, label = window.partition(":") if isinstance(window, str) else ("", "", "")
        if kind not in (*_EXAMPLES, ROLLING, SEASON) or (kind == ROLLING and colon):
            raise InvalidArgumentError(
                f"window {window!r:.80} is not daily, weekly, monthly, rolling or season, "
                "nor a full name such as daily:2026-10-10"
            )
        if kind not in self.kinds:
            has = f"only {', '.join(self.kinds)}" if self.kinds else "only all-time"
            raise FailedPreconditionError(f"the board has no {kind} window, {has}")
        if kind == ROLLING:
            return ROLLING
        if kind == SEASON:
            if colon and not any(season.name == label for season in self.seasons):
                raise NotFoundError(f"the board has had no season named {label!r:.130}", missing="window")
            return window if colon else f"{SEASON}:{self.seasons[-1].name}"
        if not colon:
            return _name(kind, self.day_of(now))
        with suppress(ValueError, OverflowError):
            if _name(kind, _days(kind, label)[0]) == window:
                return window
        raise InvalidArgumentError(f"window {window!r:.80} is not a real date written as {_EXAMPLES[kind]}")

    def with_season(self, name: str, starts_at: int | None) -> "Calendar":
        check_name(name, "season")
        if any(season.name == name for season in self.seasons):
            raise AlreadyExistsError(f"the board has had a season named {name!r} already")
        if len(self.seasons) >= MAX_SEASONS:
            raise FailedPreconditionError(f"a board can have at most {MAX_SEASONS} seasons")
        if starts_at and self.seasons:
            starts_at = max(starts_at, self.seasons[-1].starts_at or 0)
        return replace(self, seasons=(*self.seasons, Season(name, starts_at)))


def new_calendar(timezone: str, rolling_days: int | None, season: str | None) -> Calendar:
    if not isinstance(timezone, str) or timezone not in packaged_zones():
        raise InvalidArgumentError(f"timezone {timezone!r:.80} is not an IANA name such as Europe/Berlin")
    if rolling_days is not None:
        check_count("rolling_days", rolling_days, 1, MAX_ROLLING_DAYS)
    calendar = Calendar(timezone=timezone, rolling_days=rolling_days)
    return calendar if season is None else calendar.with_season(season, None)


def check_event_time(moment: int, now: int) -> None:
    """A wrong clock must not open windows years ahead."""
    if not 0 <= moment <= now + MAX_AHEAD_S:
        raise OutOfRangeError("on a board with windows, a time must be from 1970 to 24 hours ahead")


@lru_cache(4_096)
def _name(period: str, day: int) -> str:
    when = date.fromordinal(day)
    if period == "weekly":
        year, week, _ = when.isocalendar()
        return f"weekly:{year:04}-W{week:02}"
    return f"daily:{when}" if period == "daily" else f"monthly:{when.year:04}-{when.month:02}"


def _days(period: str, label: str) -> tuple[int, int]:
    """A window's first day, and the first after it."""
    first = date.fromisoformat(label + {"daily": "", "weekly": "-1", "monthly": "-01"}[period])
    if period == "monthly":
        return first.toordinal(), (first + timedelta(31)).replace(day=1).toordinal()
    return first.toordinal(), (first + timedelta(1 if period == "daily" else 7)).toordinal()
