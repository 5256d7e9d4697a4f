"""The windows of a board's schedules, and what a change of schedule does to them. Pure.

A schedule's timeline is a list of plans that follow each other in time. It has one plan until the schedule
is changed, and then keeps the older ones, so that past windows keep their names and ends.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from coordinator.model.cron import check_cron, firings_around
from coordinator.model.numbers import unix_seconds
from coordinator.model.rules import check_count
from shardboard.columns import time_from_unix
from shardboard.errors import InvalidArgumentError, OutOfRangeError
from shardboard.events import check_time
from shardboard.limits import MAX_ATTEMPTS, MAX_DURATION_S, MAX_SCHEDULES
from shardboard.types import Schedule

LAST_START = 32_503_680_000
"""The year 3000. It leaves room to work out later firings and closing times."""

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,31}")
_TAKEN_NAMES = ("daily", "weekly", "monthly", "rolling", "season")


class Round(NamedTuple):
    """One window of a schedule."""

    start: int
    end: int
    max_attempts: int | None


class Plan(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A `Schedule` with its times in Unix seconds."""

    name: str
    cron: str | None = None
    duration_s: int | None = None
    starts_at: int | None = None
    ends_at: int | None = None
    max_attempts: int | None = None

    def describe(self) -> Schedule:
        return Schedule(
            name=self.name,
            cron=self.cron,
            duration_s=self.duration_s,
            starts_at=None if self.starts_at is None else time_from_unix(self.starts_at),
            ends_at=None if self.ends_at is None else time_from_unix(self.ends_at),
            max_attempts=self.max_attempts,
        )

    def latest(self, timezone: str, moment: int) -> Round | None:
        """The last window that has started by then. It may have ended."""
        if self.starts_at is not None and moment < self.starts_at:
            return None
        if not self.cron:
            assert self.starts_at is not None
            assert self.ends_at is not None
            return Round(self.starts_at, self.ends_at, self.max_attempts)
        start, _ = firings_around(self.cron, timezone, _least(moment, self.ends_at and self.ends_at - 1))
        if self.starts_at is not None and start < self.starts_at:
            return None
        return Round(start, self._end(timezone, start, start), self.max_attempts)

    def following(self, timezone: str, moment: int) -> Round | None:
        """The first window that starts after then."""
        start = self.starts_at or 0
        if self.cron:
            _, start = firings_around(self.cron, timezone, max(moment, start - 1))
        found = self.latest(timezone, start)
        return found if found and found.start > moment else None

    def _end(self, timezone: str, start: int, moment: int) -> int:
        """When a window ends that began at `start`, and is still running at `moment`."""
        if not self.cron:
            assert self.ends_at is not None
            return self.ends_at
        _, firing = firings_around(self.cron, timezone, moment)
        return _least(firing, self.ends_at, self.duration_s and start + self.duration_s)

    def continuing(self, timezone: str, start: int, now: int) -> list["Plan"]:
        """The timeline from a running window on, if this plan takes it over. It keeps its start."""
        end = now if (self.starts_at or 0) > now else max(now, self._end(timezone, start, now))
        running = Plan(name=self.name, starts_at=start, ends_at=end, max_attempts=self.max_attempts)
        return [running, *self.after(timezone, now)]

    def after(self, timezone: str, moment: int) -> list["Plan"]:
        """The timeline of its windows that start after then."""
        first = self.following(timezone, moment)
        return [replace(self, starts_at=first.start)] if first else []


def _least(first: int, *others: int | None) -> int:
    return min([first, *(other for other in others if other is not None)])


def until(timeline: Sequence[Plan], timezone: str, end: int) -> list[Plan]:
    """The timeline of the windows that start before `end`, all of which are over by then."""
    started = (plan for plan in timeline if plan.latest(timezone, end - 1))
    return [replace(plan, ends_at=_least(end, plan.ends_at)) for plan in started]


def new_plans(schedules: Iterable[Schedule]) -> tuple[Plan, ...]:
    given = list(schedules) if isinstance(schedules, Iterable) else [schedules]
    if len(given) > MAX_SCHEDULES:
        raise InvalidArgumentError(f"a board can have at most {MAX_SCHEDULES} schedules, not {len(given):,}")
    plans: dict[str, Plan] = {}
    for schedule in given:
        if not isinstance(schedule, Schedule):
            raise InvalidArgumentError("schedules must be a list of Schedule")
        name = schedule.name
        if not isinstance(name, str) or not _NAME.fullmatch(name) or name in _TAKEN_NAMES:
            raise InvalidArgumentError(
                "a schedule's name is 1 to 32 ASCII letters, digits and _ . - that start with a letter, "
                f"a digit or _, and is none of {', '.join(_TAKEN_NAMES)}"
            )
        if name in plans:
            raise InvalidArgumentError(f"two schedules are named {name!r}")
        try:
            plans[name] = _new_plan(schedule)
        except (InvalidArgumentError, OutOfRangeError) as error:
            raise type(error)(f"schedule {name!r}: {error}") from None
    return tuple(plans.values())


def _new_plan(schedule: Schedule) -> Plan:
    plan = Plan(
        name=schedule.name,
        cron=schedule.cron,
        duration_s=schedule.duration_s,
        starts_at=None if schedule.starts_at is None else checked_moment(schedule.starts_at, "starts_at"),
        ends_at=None if schedule.ends_at is None else checked_moment(schedule.ends_at, "ends_at"),
        max_attempts=schedule.max_attempts,
    )
    if plan.cron is not None:
        check_cron(plan.cron)
    elif plan.starts_at is None or plan.ends_at is None or plan.duration_s is not None:
        raise InvalidArgumentError("give either a cron, or starts_at and ends_at with no duration_s")
    if plan.duration_s is not None:
        check_count("duration_s", plan.duration_s, 1, MAX_DURATION_S)
    if plan.max_attempts is not None:
        check_count("max_attempts", plan.max_attempts, 1, MAX_ATTEMPTS)
    if plan.ends_at is not None and plan.ends_at <= (plan.starts_at or 0):
        raise InvalidArgumentError("ends_at must be at least a second after starts_at")
    return plan


def checked_moment(time: datetime, what: str) -> int:
    check_time(time, what)
    if not 0 <= (moment := unix_seconds(time)) < LAST_START:
        raise OutOfRangeError(f"{what} must lie in the years 1970 to 2999")
    return moment
