"""A board, or one of its views, as the ledger records it."""

from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from coordinator.base import clock
from coordinator.model.bounds import NO_BOUNDS, UnitBounds
from coordinator.model.calendar import Calendar
from coordinator.model.changes import BoardChange
from coordinator.model.leagues import check_league_window, checked_leagues
from coordinator.model.packing import Former, conversion
from coordinator.model.rule_changes import RuleChange
from coordinator.model.rules import Rules
from coordinator.model.tiers import SettlingRule, check_windows_close
from coordinator.model.views import Storage, ViewRecord
from shardboard.columns import time_from_unix
from shardboard.errors import NotFoundError, UnavailableError
from shardboard.types import Board, Leagues, Review
from sharding.generation import Generation

L = TypeVar("L", Leagues, Leagues | None)

_YEAR_S = 365 * 86_400

UNWRITTEN = 0
"""The id of a view that has had no event. It reads as an empty archive."""


class BoardGoneError(NotFoundError):
    """The board was deleted. Its name may belong to a new one by now."""


class RulesChangedError(UnavailableError):
    """Whatever was worked out under the board's old rules is void, and must be started again."""

    def __init__(self) -> None:
        super().__init__("the board's rules have just changed")


class WindowDroppedError(NotFoundError):
    def __init__(self, window: str) -> None:
        super().__init__(
            f"{window} closed more than window_retention_s ago, and is not kept", missing="window"
        )


class Revision(Struct, frozen=True, gc=False):
    """The fields of a `BoardState` that tell whether it has changed."""

    id: int
    restores: int = 0
    revision: int = 0


class BoardState(Struct, frozen=True, kw_only=True):
    id: int
    name: str
    rules: Rules
    cursor_secret: bytes
    revision: int = 0
    """Goes up with every change to this record."""
    restores: int = 0
    """How many times the ledger has been found restored to an earlier state, which sets `revision` back."""
    players: int = 0
    head: int = 0
    """The log position of the latest change."""
    log_start: int = 0
    """The log holds the changes after this position."""
    active: Generation
    heads: tuple[int, ...]
    """For each active shard, the position that its cursor must reach to be up to date."""
    building: Generation | None = None
    retired: tuple[Generation, ...] = ()
    """Generations whose keys have yet to be freed."""
    fenced: bool = True
    """Whether the retired generations are known to refuse readers."""
    rebalancing: bool = False
    deleted: bool = False
    calendar: Calendar = Calendar()
    bounds: UnitBounds = NO_BOUNDS
    rewards: tuple[SettlingRule, ...] = ()
    leagues: Leagues | None = None
    review: Review | None = None
    has_members: bool = False
    """Whether any player has ever had a `Member` record, in any window."""
    has_metadata: bool = False
    """Whether any of those records may hold an event's metadata."""
    most_segments: int = 0
    """The largest number of segments that any one player has been in."""
    view: ViewRecord | None = None
    """Set on a view, which has its root's name and rules. During a `change`, it may have the new rules."""
    change: RuleChange | None = None
    refusal: str | None = None
    """Why the last `change` was refused, after its call had begun to wait."""
    building_rules: Rules | None = None
    """The rules that it gets when `building` becomes active, if they are new."""
    formers: tuple[Former, ...] = ()
    """Its earlier packings, oldest first. They are numbered from 0, and the present one comes next."""

    def revised(self, **changes: Any) -> "BoardState":
        return replace(self, revision=self.revision + 1, **changes)

    def view_revised(self, **changes: Any) -> "BoardState":
        assert self.view
        return self.revised(view=replace(self.view, **changes))

    @property
    def storage(self) -> Storage:
        return self.view.storage if self.view else "logged"

    def with_rules(self, rules: Rules) -> "BoardState":
        """The ledger reads its stored keys anew by itself. The caller replaces its shards or chunks."""
        formers = self.formers
        if step := conversion(self.rules, rules):
            earlier = (Former(former.conversion.then(step), former.through) for former in formers)
            formers = (*earlier, Former(step, self.head))
        bounds = self.bounds.rescaled(self.rules, rules)
        return self.revised(rules=rules, formers=formers, bounds=bounds, change=None, building_rules=None)

    def changed_by(self, change: BoardChange, now: int) -> "BoardState":
        """Raises if the board cannot take the change. A new board gets its first values this way too."""
        state = self
        if change.rewards is not None:
            state = replace(state, rewards=change.rewards)
        if change.leagues or "leagues" in change.clear:
            state = replace(state, leagues=change.leagues and checked_leagues(change.leagues, self.leagues))
        if change.review or "review" in change.clear:
            state = replace(state, review=change.review)
        return state.with_calendar(change.calendar_after(self.calendar, now))

    def with_calendar(self, calendar: Calendar) -> "BoardState":
        """Raises if it lacks a kind of window that the rewards or the leagues name."""
        check_windows_close(self.rewards, calendar)
        if self.leagues:
            check_league_window(self.leagues, calendar)
        return replace(self, calendar=calendar)

    def has_rules_of(self, other: "BoardState") -> bool:
        return self.rules == other.rules and len(self.formers) == len(other.formers)

    def check_rules_of(self, known: "BoardState") -> "BoardState":
        if not self.has_rules_of(known):
            raise RulesChangedError
        return self

    @property
    def coming_rules(self) -> Rules | None:
        return self.change.rules if self.change else None

    @property
    def chunks_id(self) -> int:
        """What an archive's chunks are stored under. Its next packing's are made under the negative."""
        return -self.id if len(self.formers) % 2 else self.id

    def leagues_or(self, current: L) -> Leagues | L:
        """The rules that decide a window's groups, given those that its board has now."""
        return (self.view and self.view.leagues) or current

    @property
    def is_dropped(self) -> bool:
        return self.view is not None and self.view.dropped

    @property
    def due_at(self) -> int | None:
        """When a view next needs work. The ledger has an index of it."""
        if not self.view or (self.deleted and not self.view.dropped):
            return None
        return 0 if self.retired or self.view.dropped else self.view.due_at

    def has_work_due(self, now: int) -> bool:
        """Whether it is time to archive the window, to drop it, or to drop a day of the rolling one."""
        return self.view is not None and self.view.due_at is not None and self.view.due_at <= now

    @property
    def is_sharded(self) -> bool:
        """Whether a view has outgrown its one shard."""
        return self.active.shape != ("hash", 1) or self.building is not None

    @property
    def needs_upkeep_when_idle(self) -> bool:
        """Whether coordinators maintain it even while nobody uses it. The ledger's column is `tended`."""
        return not self.view or (not self.deleted and (self.is_sharded or self.head > self.log_start))

    @property
    def has_jobs(self) -> bool:
        return bool(self.building or self.retired or self.rebalancing or self.change)

    @property
    def generations(self) -> tuple[Generation, ...]:
        """Every generation that may have keys in Redis."""
        return *self.retired, self.active, *filter(None, [self.building])

    def marked_deleted(self) -> "BoardState":
        return self.revised(deleted=True, building=None, retired=self.generations, fenced=False)

    def marked_dropped(self) -> "BoardState":
        return self.view_revised(dropped=True, due_at=0).marked_deleted()

    def is_before(self, other: "BoardState") -> bool:
        return (self.restores, self.revision) < (other.restores, other.revision)

    @property
    def building_job(self) -> str:
        new, old = self.building, self.active
        return "rebuild" if new and new.shape == old.shape else "reshard"

    def describe(self) -> Board:
        rules, calendar, now = self.rules, self.calendar, clock.now()
        return Board(
            name=self.name,
            layout=self.active.layout,
            shards=self.active.shards,
            order=rules.order,
            keep=rules.keep,
            ties=rules.ties,
            decimals=rules.decimals,
            max_score=rules.score(rules.max_units),
            exact_top=rules.exact_top,
            players=self.players,
            subscore_order=rules.subscore_order,
            max_subscore=rules.codec.span - 1 if rules.ties == "subscore" else None,
            epoch=None if rules.epoch is None else time_from_unix(rules.epoch),
            max_time=None if rules.max_time is None else time_from_unix(rules.max_time),
            windows=calendar.periods,
            timezone=calendar.timezone,
            grace_s=calendar.grace_s,
            rolling_days=calendar.rolling_days,
            season=calendar.current_season(now),
            bounds=self.bounds.describe(rules),
            window_retention_s=calendar.retention_s,
            tie_resolution=rules.tie_resolution if rules.ties == "earliest" else None,
            warnings=tuple(filter(None, [rules.clock_warning(now, _YEAR_S)])),
            schedules=tuple(plan.describe() for plan in calendar.schedules),
            rewards=tuple(rule.describe() for rule in self.rewards),
            leagues=self.leagues,
            review=self.review,
        )


def existing(state: BoardState | None) -> BoardState:
    """Raises if the board is deleted, or is stored in a newer format. Every transaction calls it first."""
    if state is None or state.deleted:
        raise BoardGoneError("the board has been deleted", missing="board")
    state.active.check_format()
    if state.building:
        state.building.check_format()
    return state
