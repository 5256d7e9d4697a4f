"""What moderators learn about a player, and about each other's actions."""

from datetime import datetime
from typing import Any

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
    """`score` is the all-time score, also while a ban or a hold hides it."""

    player_id: str
    score: Score | None
    banned: bool
    segments: dict[str, str]
    events: tuple[RetainedEvent, ...]
    """Newest first."""
    held: bool = False


class Flag(Struct, frozen=True, kw_only=True):
    """An event that was far beyond what the board usually sees. It has counted all the same."""

    player_id: str
    event_id: str | None
    reason: str
    raised_at: datetime
    held: bool = False
    """The player is hidden until an admin clears or bans them."""
    delta: Score | None = None
    value: Score | None = None
    metadata: dict[str, Any] | None = None


class FlagPage(Struct, frozen=True, kw_only=True):
    flags: tuple[Flag, ...]
    """Oldest first."""
    next_cursor: str | None


class Action(Struct, frozen=True, kw_only=True):
    """One thing that an admin did. `actor` is the name of their API key, if they used one."""

    number: int
    time: datetime
    action: str
    actor: str | None = None
    player_id: str | None = None
    detail: str = ""
    reason: str = ""
