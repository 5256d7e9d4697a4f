"""What moderators learn about a player, and about each other's actions."""

from datetime import datetime

from msgspec import Struct

from shardboard.types import Score


class RetainedEvent(Struct, frozen=True, kw_only=True):
    event_id: str
    accepted_at: datetime
    delta: Score | None = None
    value: Score | None = None
    time: datetime | None = None
    subscore: int | None = None
    missed: tuple[str, ...] = ()
    version: int | None = None
    stale: bool = False


class History(Struct, frozen=True, kw_only=True):
    """`score` is the all-time score, also while a ban hides it."""

    player_id: str
    score: Score | None
    banned: bool
    segments: dict[str, str]
    events: tuple[RetainedEvent, ...]
    """Newest first."""


class Action(Struct, frozen=True, kw_only=True):
    """One thing that an admin did. `actor` is the name of their API key, if they used one."""

    number: int
    time: datetime
    action: str
    actor: str | None = None
    player_id: str | None = None
    detail: str = ""
    reason: str = ""
