"""What an admin can change about a live board in one transaction, which is all but its rules. Pure."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from coordinator.model.calendar import Calendar
from coordinator.model.calendar_changes import with_periods, with_schedules
from coordinator.model.leagues import checked_leagues
from coordinator.model.review import checked_review
from coordinator.model.rules import check_choice, check_count
from coordinator.model.schedules import Plan, new_plans
from coordinator.model.tiers import SettlingRule, settling_rules
from shardboard.errors import InvalidArgumentError
from shardboard.events import checked_periods
from shardboard.limits import MAX_GRACE_S, MAX_RETENTION_S
from shardboard.types import Clearable, Leagues, Period, Review, RewardRule, Schedule


class BoardChange(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The fields have the names of a `Board`'s. One that is None stays as it is, unless `clear` names it."""

    windows: tuple[Period, ...] | None = None
    schedules: tuple[Plan, ...] | None = None
    grace_s: int | None = None
    window_retention_s: int | None = None
    rewards: tuple[SettlingRule, ...] | None = None
    leagues: Leagues | None = None
    review: Review | None = None
    clear: tuple[Clearable, ...] = ()

    def calendar_after(self, calendar: Calendar, now: int) -> Calendar:
        if self.windows is not None:
            calendar = with_periods(calendar, self.windows)
        if self.schedules is not None:
            calendar = with_schedules(calendar, self.schedules, now)
        if self.grace_s is not None:
            calendar = replace(calendar, grace_s=self.grace_s)
        if self.window_retention_s is not None or "window_retention_s" in self.clear:
            calendar = replace(calendar, retention_s=self.window_retention_s)
        return calendar


def checked_change(
    *,
    windows: Iterable[Period] | None,
    schedules: Iterable[Schedule] | None,
    grace_s: int | None,
    window_retention_s: int | None,
    rewards: Iterable[RewardRule] | None,
    leagues: Leagues | None,
    review: Review | None,
    clear: Iterable[Clearable] = (),
) -> BoardChange:
    """Makes the checks that need no board."""
    if grace_s is not None:
        check_count("grace_s", grace_s, 0, MAX_GRACE_S)
    if window_retention_s is not None:
        check_count("window_retention_s", window_retention_s, 0, MAX_RETENTION_S)
    change = BoardChange(
        windows=None if windows is None else checked_periods(windows),
        schedules=None if schedules is None else new_plans(schedules),
        grace_s=grace_s,
        window_retention_s=window_retention_s,
        rewards=None if rewards is None else settling_rules(rewards),
        leagues=None if leagues is None else checked_leagues(leagues, None),
        review=None if review is None else checked_review(review),
        clear=tuple(clear),
    )
    for name in change.clear:
        check_choice("each of clear", name, Clearable)
        if getattr(change, name) is not None:
            raise InvalidArgumentError(f"{name} cannot be both given and cleared")
    return change
