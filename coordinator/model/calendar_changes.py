"""A board's calendar at its creation, and after each thing that an admin can do to it. Pure."""

from msgspec.structs import replace

from coordinator.model.calendar import ROLLING, SEASON, Calendar, Ending, Season
from coordinator.model.rules import check_count, check_name
from coordinator.model.schedules import LAST_START, Plan, until
from coordinator.model.views import ViewRecord
from coordinator.model.zones import packaged_zones
from shardboard.columns import time_from_unix
from shardboard.errors import AlreadyExistsError, FailedPreconditionError, InvalidArgumentError, NotFoundError
from shardboard.events import checked_periods
from shardboard.limits import MAX_CALENDAR_ENTRIES, MAX_GRACE_S, MAX_ROLLING_DAYS, MAX_SEASONS
from shardboard.types import Period

# A caller who means the present may send their own clock's time.
_CLOCK_SLACK_S = 60


def new_calendar(timezone: str, rolling_days: int | None, season: str | None) -> Calendar:
    if not isinstance(timezone, str) or timezone not in packaged_zones():
        raise InvalidArgumentError(f"timezone {timezone!r:.80} is not an IANA name such as Europe/Berlin")
    if rolling_days is not None:
        check_count("rolling_days", rolling_days, 1, MAX_ROLLING_DAYS)
    if season is not None:
        check_name(season, "season")
    seasons = () if season is None else (Season(season, None),)
    return Calendar(timezone=timezone, rolling_days=rolling_days, seasons=seasons)


def with_periods(calendar: Calendar, periods: tuple[Period, ...]) -> Calendar:
    former = checked_periods({*calendar.former_periods, *calendar.periods}.difference(periods))
    return replace(calendar, periods=periods, former_periods=former)


def with_season(calendar: Calendar, name: str, starts_at: int | None, grace_s: int, now: int) -> Calendar:
    """A season that is still to come is moved to the new time."""
    check_name(name, "season")
    check_count("grace_s", grace_s, 0, MAX_GRACE_S)
    is_planned = starts_at is not None and starts_at > now
    if name == calendar.current_season(now) and not is_planned:
        return calendar
    begun, coming = _begun_and_coming(calendar, now)
    coming = [season for season in coming if season.name != name]
    if any(season.name == name for season in begun):
        raise AlreadyExistsError(f"the board has had a season named {name!r} already")
    if starts_at is not None and starts_at < now - _CLOCK_SLACK_S:
        raise InvalidArgumentError("a season cannot start in the past: leave starts_at out to start it now")
    if len(begun) + len(coming) >= MAX_SEASONS:
        raise FailedPreconditionError(f"a board can have at most {MAX_SEASONS} seasons")
    start = max([now, starts_at or 0, *(season.starts_at or 0 for season in begun[-1:])])
    if rival := next((season for season in coming if season.starts_at == start), None):
        raise AlreadyExistsError(f"the season {rival.name!r} starts at that time already")
    later = sorted([Season(name, start, grace_s, is_planned), *coming], key=lambda s: s.starts_at or 0)
    return replace(calendar, seasons=(*begun, *later))


def without_season(calendar: Calendar, name: str, now: int) -> Calendar:
    check_name(name, "season")
    begun, _ = _begun_and_coming(calendar, now)
    if not calendar.has_season(name):
        raise NotFoundError(f"the board has no season named {name!r}", missing="window")
    # An admin whose clock is ahead of this one may have ended it already.
    if any(season.name == name for season in begun) or f"{SEASON}:{name}" in calendar.endings:
        raise FailedPreconditionError(f"the season {name!r} has started, so it can only be ended")
    return replace(calendar, seasons=tuple(season for season in calendar.seasons if season.name != name))


def _begun_and_coming(calendar: Calendar, now: int) -> tuple[list[Season], list[Season]]:
    """It goes by the current season, which a clock that is behind cannot take back."""
    seasons, current = list(calendar.seasons), calendar.current_season(now)
    count = [season.name for season in seasons].index(current) + 1 if current else 0
    return seasons[:count], seasons[count:]


def with_ending(calendar: Calendar, window: str, grace_s: int, now: int) -> Calendar:
    """It never makes a window close later than it would have."""
    check_count("grace_s", grace_s, 0, MAX_GRACE_S)
    if window == ROLLING:
        raise FailedPreconditionError("the rolling window has no end")
    (start, end), closes_at = calendar.span(window), calendar.closes_at(window)
    if start is not None and start > now and window not in calendar.current_windows(now):
        raise FailedPreconditionError(f"{window} has not started yet")
    at = now if end is None else min(now, end)
    if at == end and closes_at is not None and closes_at <= now + grace_s:
        return calendar
    ending = Ending(at, now + grace_s - at)
    return _within_limit(replace(calendar, endings=calendar.endings | {window: ending}))


def with_schedules(calendar: Calendar, plans: tuple[Plan, ...], now: int) -> Calendar:
    for plan in plans:
        if not plan.latest(calendar.timezone, LAST_START):
            raise InvalidArgumentError(
                f"schedule {plan.name!r}: its cron never fires from starts_at to ends_at"
            )
    old, new = ({plan.name: plan for plan in each} for each in (calendar.schedules, plans))
    timelines = calendar.timelines | {
        name: _timeline(calendar, name, new.get(name), now)
        for name in old | new
        if old.get(name) != new.get(name)
    }
    timelines = {name: timeline for name, timeline in timelines.items() if timeline}
    return _within_limit(replace(calendar, schedules=plans, timelines=timelines))


def _timeline(calendar: Calendar, name: str, new: Plan | None, now: int) -> list[Plan]:
    """Windows that have ended stay as they are. A removed schedule's running window can be taken up again."""
    if not (latest := calendar.latest_round(name, now)):
        return [new] if new else []
    timezone, old = calendar.timezone, calendar.timelines[name]
    window = calendar.round_name(name, latest.start)
    end = calendar.span(window)[1] or 0
    if new and now < end:
        past, coming = until(old, timezone, latest.start), new.continuing(timezone, latest.start, now)
    else:
        end = max(end, latest.start + 1)
        past, coming = until(old, timezone, end), new.after(timezone, end - 1) if new else []
        if new and not new.cron and not coming:
            raise FailedPreconditionError(
                f"{window} has ended and cannot change: to run {name} again, give it a starts_at of "
                f"{time_from_unix(end).isoformat()} or later"
            )
    for start in {plan.starts_at or 0 for plan in coming} - {latest.start}:
        if (
            namesake := calendar.round_named(first := calendar.round_name(name, start))
        ) and namesake.start <= now:
            raise FailedPreconditionError(f"there is a window {first} already: start in another minute")
    return past + coming


def calls_off(old: Calendar, new: Calendar, view: ViewRecord, now: int) -> bool:
    """Whether a change takes away a window that has not started."""
    kind, _, label = view.window.partition(":")
    if kind == SEASON:
        return not new.has_season(label)
    planned = None if view.closed else old.round_named(view.window)
    return planned is not None and planned.start > now and not new.round_named(view.window)


def _within_limit(calendar: Calendar) -> Calendar:
    """Every commit rewrites the board's record, so it must stay small."""
    if len(calendar.endings) + sum(map(len, calendar.timelines.values())) > MAX_CALENDAR_ENTRIES:
        raise FailedPreconditionError(
            f"a board keeps at most {MAX_CALENDAR_ENTRIES:,} schedules, old or new, and early ends"
        )
    return calendar
