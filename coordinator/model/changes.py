"""What an admin can change about a live board, and the board's record after such a change. Pure."""

from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import asdict, force_setattr, replace

from coordinator.model.calendar import Calendar
from coordinator.model.calendar_changes import with_periods, with_schedules
from coordinator.model.leagues import check_league_window, checked_leagues
from coordinator.model.review import checked_review
from coordinator.model.rules import check_choice, check_count
from coordinator.model.state import BoardState
from coordinator.model.tiers import check_windows_close, settling_rules
from shardboard.errors import InvalidArgumentError
from shardboard.limits import MAX_GRACE_S, MAX_RETENTION_S
from shardboard.types import Clearable, Leagues, Period, Review, RewardRule, Schedule


class BoardChange(Struct, frozen=True, kw_only=True):
    """The fields have the names of a `Board`'s. One that is None stays as it is, unless `clear` names it."""

    windows: Iterable[Period] | None = None
    schedules: Iterable[Schedule] | None = None
    grace_s: int | None = None
    window_retention_s: int | None = None
    rewards: Iterable[RewardRule] | None = None
    leagues: Leagues | None = None
    review: Review | None = None
    clear: tuple[Clearable, ...] = ()

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if isinstance(value, Iterator):  # The change may be applied more than once.
                force_setattr(self, name, tuple(value))
        for name in self.clear:
            check_choice("each of clear", name, Clearable)
            if getattr(self, name) is not None:
                raise InvalidArgumentError(f"{name} cannot be both given and cleared")

    def applied_to(self, state: BoardState, now: int) -> BoardState:
        """Raises if the board cannot take the change. A new board gets its first values this way too."""
        state = replace(state, calendar=self._calendar(state.calendar, now))
        if self.rewards is not None:
            state = replace(state, rewards=settling_rules(self.rewards))
        check_windows_close(state.rewards, state.calendar)
        if self.leagues is not None:
            state = replace(state, leagues=checked_leagues(self.leagues, state.leagues))
        elif "leagues" in self.clear:
            state = replace(state, leagues=None)
        if state.leagues:
            check_league_window(state.leagues, state.calendar)
        if self.review is not None or "review" in self.clear:
            state = replace(state, review=None if self.review is None else checked_review(self.review))
        return state

    def _calendar(self, calendar: Calendar, now: int) -> Calendar:
        if self.windows is not None:
            calendar = with_periods(calendar, self.windows)
        if self.schedules is not None:
            calendar = with_schedules(calendar, self.schedules, now)
        if self.grace_s is not None:
            check_count("grace_s", self.grace_s, 0, MAX_GRACE_S)
            calendar = replace(calendar, grace_s=self.grace_s)
        if self.window_retention_s is not None:
            check_count("window_retention_s", self.window_retention_s, 0, MAX_RETENTION_S)
        if self.window_retention_s is not None or "window_retention_s" in self.clear:
            calendar = replace(calendar, retention_s=self.window_retention_s)
        return calendar


def changed_fields(before: BoardState, after: BoardState) -> list[str]:
    old, new = asdict(before.describe()), asdict(after.describe())
    return [name for name in BoardChange.__struct_fields__ if old.get(name) != new.get(name)]
