"""What callers learn about a board's windows, segments, leagues and circles of friends."""

from datetime import datetime
from typing import Literal, TypeAlias

from msgspec import Struct

from shardboard.types import Entry, Score, Standing

WindowState: TypeAlias = Literal["open", "closed", "archived", "upcoming"]


class BoardView(Struct, frozen=True, forbid_unknown_fields=True):
    """A board's standings in one window and segment. Without them it is all-time and everyone."""

    board: str
    window: str | None = None
    segment: str | None = None


class Window(Struct, frozen=True, kw_only=True):
    """A closed window takes no live events. An archived one has left Redis as well."""

    name: str
    state: WindowState
    players: int
    starts_at: datetime | None = None
    """For `rolling`, the start of the oldest day that may still count."""
    ends_at: datetime | None = None


class Segment(Struct, frozen=True, kw_only=True):
    name: str
    """Such as region=eu."""
    players: int


class Friend(Struct, frozen=True, gc=False):
    """`rank` is among the friends, and `standing` among everyone."""

    player_id: str
    score: Score
    rank: int
    standing: Standing


class Friends(Struct, frozen=True, kw_only=True):
    entries: tuple[Friend, ...]
    """Best first."""
    absent: tuple[str, ...]


class League(Struct, frozen=True, kw_only=True):
    """A player's group in one window. `group` is None until their first event in the current window."""

    window: str
    division: str
    group: int | None
    entries: tuple[Entry, ...]
    """Best first. Each `rank` is within the group."""
    promoted: tuple[str, ...] = ()
    demoted: tuple[str, ...] = ()
    final: bool = False
    """Whether those moves have been made. Until then they are as if the window closed now."""


class Bucket(Struct, frozen=True, kw_only=True):
    """The players with a score from `low` up to, but not including, `high`. None is an open end."""

    low: Score | None
    high: Score | None
    players: int


class Distribution(Struct, frozen=True, kw_only=True):
    buckets: tuple[Bucket, ...]
    """By rising score."""
    total: int
    exact: bool
