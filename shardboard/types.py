"""What callers send and receive. Fields are only ever added, so build these with keywords."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from shardboard.percent import top_label, top_percent

Score: TypeAlias = int | Decimal
"""A score as it comes back: an int on a board with no decimals, otherwise a Decimal."""

Number: TypeAlias = int | Decimal | float | str
"""A score as it goes in. A float counts as the digits that `repr` shows."""

Layout: TypeAlias = Literal["hash", "range", "tiered"]
Order: TypeAlias = Literal["desc", "asc"]
Keep: TypeAlias = Literal["latest", "best"]
Ties: TypeAlias = Literal["shared", "earliest", "subscore"]
TieResolution: TypeAlias = Literal["s", "ms"]
Mode: TypeAlias = Literal["auto", "exact", "approx"]
Period: TypeAlias = Literal["daily", "weekly", "monthly"]
Clearable: TypeAlias = Literal["window_retention_s", "leagues", "review"]
"""The fields of a board that can be set back to None."""


class Bounds(Struct, frozen=True, kw_only=True):
    """What a board takes as plausible. None is no bound."""

    min_score: Number | None = None
    max_score: Number | None = None
    min_delta: Number | None = None
    max_delta: Number | None = None
    events_per_minute: int | None = None
    """For each player."""


class Schedule(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Windows from each firing of `cron` to the next. With no `cron`, one from `starts_at` to `ends_at`."""

    name: str
    cron: str | None = None
    """Five fields, in the board's time zone."""
    duration_s: int | None = None
    """Ends each window sooner than the next firing."""
    starts_at: datetime | None = None
    ends_at: datetime | None = None
    max_attempts: int | None = None
    """How many of a player's events count in each window."""


class Profile(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What to show beside a player's score. All of it is the caller's text, stored unchanged."""

    name: str | None = None
    avatar: str | None = None
    country: str | None = None


class Tier(Struct, frozen=True, kw_only=True):
    """A level of reward, with one of two limits. A player gets the first tier whose limit they are within."""

    name: str
    max_rank: int | None = None
    max_percent: Number | None = None
    """The highest value of 100 * rank / total."""


class RewardRule(Struct, frozen=True, kw_only=True):
    """Settles each window of one kind, such as `weekly`, `settle_after_s` after it closes."""

    window: str
    tiers: tuple[Tier, ...]
    settle_after_s: int = 0


class Leagues(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Puts the players of each window of one kind, such as `weekly`, in groups of `size` by division."""

    window: str
    divisions: tuple[str, ...]
    """From the lowest to the highest."""
    size: int = 30
    promote: int = 0
    """How many of each group move up when the window closes."""
    demote: int = 0


class Review(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Flags an event that is `factor` times beyond what the board usually sees."""

    factor: float = 10.0
    hold: bool = False
    """Whether a flag also hides the player, until an admin clears or bans them."""


class Board(Struct, frozen=True, kw_only=True):
    """A board's settings, with every default filled in, and how many players it has."""

    name: str
    layout: Layout
    shards: int
    order: Order
    keep: Keep
    ties: Ties
    decimals: int
    max_score: Score
    exact_top: int
    players: int
    subscore_order: Order | None = None
    max_subscore: int | None = None
    epoch: datetime | None = None
    max_time: datetime | None = None
    windows: tuple[Period, ...] = ()
    timezone: str = "UTC"
    grace_s: int = 0
    rolling_days: int | None = None
    season: str | None = None
    bounds: Bounds = Bounds()
    window_retention_s: int | None = None
    schedules: tuple[Schedule, ...] = ()
    rewards: tuple[RewardRule, ...] = ()
    leagues: Leagues | None = None
    review: Review | None = None
    tie_resolution: TieResolution | None = None
    warnings: tuple[str, ...] = ()
    """What an admin should put right, such as a `max_time` that is less than a year away."""


class Event(Struct, frozen=True, kw_only=True):
    """One change to one player's score: a `delta` to add, or a `value` to keep.

    With neither, it only moves the player to its `segments`.
    """

    player_id: str
    delta: Number | None = None
    value: Number | None = None
    event_id: str | None = None
    time: datetime | None = None
    subscore: int | None = None
    segments: Mapping[str, str] | None = None
    """Such as {"region": "eu"}. The player stays there until an event names another value, or ""."""
    version: int | None = None
    """Orders a player's values. One whose version is not above the player's last is stale."""
    metadata: Mapping[str, Any] | None = None
    """A JSON object of up to 1 KiB, such as a replay's id. It stays with the score that the event sets."""


class Entry(Struct, frozen=True, gc=False):
    """A row of the standings. `subscore` or `time` is set on a board that breaks ties by it."""

    player_id: str
    score: Score
    rank: int
    subscore: int | None = None
    time: datetime | None = None
    profile: Profile | None = None
    metadata: dict[str, Any] | None = None


class _Ranked(Struct, frozen=True, gc=False):
    score: Score
    rank: int
    total: int
    exact: bool
    rank_low: int
    rank_high: int

    @property
    def top_percent(self) -> float:
        return top_percent(self.rank, self.total)

    @property
    def label(self) -> str:
        return top_label(self.rank, self.total)


class Standing(_Ranked, frozen=True, gc=False):
    """Where a player stands. The true rank lies within `rank_low` and `rank_high`."""

    player_id: str
    subscore: int | None = None
    time: datetime | None = None
    neighbours: tuple[Entry, ...] | None = None
    profile: Profile | None = None
    metadata: dict[str, Any] | None = None


class SubmitResult(Struct, frozen=True, gc=False):
    """An event is in the ledger. `score` is None if the event changed no score, and the player has none."""

    player_id: str
    score: Score | None
    duplicate: bool
    visible: bool
    missed: tuple[str, ...] = ()
    """The windows that the event does not count in: they had closed, or the player had no attempt left."""
    banned: bool = False
    """The event counts, but shows nowhere until the ban is lifted."""
    stale: bool = False
    """The value's version was not above the player's last, so the score stays as it was."""
    skipped: bool = False
    """The batch had `if_absent` and the player had a score, so nothing changed."""
    previous_score: Score | None = None
    """With `standing=True`, the score before this event, if the player had one."""
    standing: Standing | None = None
    """With `standing=True`, where the player stands all-time, unless that cannot be read just now."""
    held: bool = False
    """The event counts, but the player is hidden until an admin has reviewed their flags."""


class ScoreStanding(_Ranked, frozen=True, gc=False):
    """Where a score stands: 1 + the number of players with a strictly better score."""


class Page(Struct, frozen=True, kw_only=True):
    """Consecutive entries. `exact` is false when a refilling tiered board cut the page short."""

    entries: tuple[Entry, ...]
    total: int
    next_cursor: str | None
    prev_cursor: str | None
    exact: bool = True
    window: str | None = None
    """The full name of the window that was read, such as daily:2026-10-10. None for all-time."""


class Progress(Struct, frozen=True, kw_only=True):
    """How far a job has come, in players. `job` is its kind, such as rebuild, reshard, update or settle."""

    job: str
    done: int
    total: int
    views: int = 0
    """If the job is on a board's windows and segments, how many of them it has yet to finish."""


class ShardStatus(Struct, frozen=True, kw_only=True):
    """One shard. `state` is ready, behind, refilling, building, missing or unreachable."""

    index: int
    node: str
    state: str
    players: int
    """Unknown while the shard is unreachable. It is then 0, as `lag` is."""
    lag: int
    """Log positions between the shard's cursor and the last change meant for it."""
    first_score: Score | None = None
    """On a range board, the score at which the band starts; None for the first or an unused band."""
    leaders: int | None = None
    """On a tiered board, how many of its players the shard keeps sorted."""


class BoardStatus(Struct, frozen=True, kw_only=True):
    board: Board
    shards: tuple[ShardStatus, ...]
    jobs: tuple[Progress, ...]


class Verification(Struct, frozen=True, kw_only=True):
    """Redis compared with the ledger. `examples` describes the first few differences."""

    checked: int
    differences: int
    examples: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return self.differences == 0


class Rebalance(Struct, frozen=True, kw_only=True):
    """Band sizes around a rebalance. After a dry run, `after` and `moved` are the plan."""

    before: tuple[int, ...]
    after: tuple[int, ...]
    moved: int
    dry_run: bool


class Node(Struct, frozen=True, kw_only=True):
    address: str
    role: Literal["primary", "replica"]
    reachable: bool
    version: str | None = None
    used_memory_bytes: int | None = None


class Status(Struct, frozen=True, kw_only=True):
    """The deployment as one coordinator sees it. `ledger` is the kind of database."""

    version: str
    ledger: str
    boards: int
    nodes: tuple[Node, ...]


class Finding(Struct, frozen=True, kw_only=True):
    """Something wrong with the deployment. `check` names its kind, such as eviction, placement or lag."""

    check: str
    severity: Literal["warning", "error"]
    message: str
