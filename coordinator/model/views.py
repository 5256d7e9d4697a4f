"""What the ledger records about a view, and about a player in a window.

A view ranks one window and one segment of a board. That board is called the view's root.
"""

from typing import Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from shardboard.types import Leagues

Storage: TypeAlias = Literal["small", "logged", "archived"]
"""A small view has one shard and no log. A logged one works like a board. An archived one has left Redis."""

Day: TypeAlias = tuple[int, int, bool]
"""A player's day in the rolling window: its ordinal, its own key, and whether any event in it was a value."""


class ViewRecord(Struct, frozen=True, kw_only=True, omit_defaults=True):
    root: int
    window: str
    """Empty for all-time."""
    segment: str
    """Empty for the view of the whole window. Only that view uses the fields after `storage`."""
    storage: Storage
    closed: bool = False
    announced: bool = False
    """Whether the webhook and the scheduled settlement that follow from its closing have been recorded."""
    moves_made: bool = False
    """Whether every league group of the window has been decided."""
    leagues: Leagues | None = None
    """The board's, as they were when the window ended, if they changed before its moves were made."""
    due_at: int | None = None
    """The Unix time at which to archive the window, to drop its archive, or to drop a rolling day."""
    first_day: int | None = None
    """The oldest day that the rolling window may still hold."""
    open_from_day: int | None = None
    """The oldest day for which the rolling window still accepts events."""
    dropped: bool = False
    """It expired or was cancelled. It is marked as deleted, and its rows and segments are being purged."""

    @property
    def label(self) -> str:
        return f"{self.window} {self.segment}".strip()


class Member(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """What a window stores about a player besides their score. On a plain board, few players have one."""

    segments: tuple[str, ...] = ()
    left: tuple[str, ...] = ()
    """The segments that the last move left. If that event is repeated, they are checked in Redis too."""
    held: int | None = None
    """A banned player's key, which is kept here because the scores table holds only ranked players."""
    days: tuple[Day, ...] = ()
    version: int | None = None
    """The highest version among the player's events in this window."""
    attempts: int = 0
    """How many of the player's events have counted, in a window that has `max_attempts`."""
    metadata: str | None = None
    """That of the event which set the player's score in this window, as JSON."""
    day_metadata: tuple[tuple[int, str], ...] = ()
    """In the rolling window it is kept by day instead, from the day that sets the score onwards."""
    banned: bool = False
    """Whether a ban or a hold hides the player. It and the fields up to `events` are only for all-time."""
    on_hold: bool = False
    flags: int = 0
    """How many of their flags await review."""
    cleared_delta: float | None = None
    cleared_value: float | None = None
    """The largest sizes among the flags that an admin has cleared."""
    minute: int = 0
    events: int = 0
    """How many they have had in that minute, for the rate limit."""
    packing: int = 0
    """The number of the packing that its keys are in. Only the ledger sets it."""

    @property
    def has_keys(self) -> bool:
        return self.held is not None or bool(self.days)

    @property
    def is_banned_by_admin(self) -> bool:
        return self.banned and not self.on_hold

    def without_metadata(self) -> "Member":
        return replace(self, metadata=None, day_metadata=())


NOBODY = Member()
"""Stands for a player who has no stored record."""


def views_prefix(root: int) -> str:
    """Views share the table of boards. Their names cannot clash, because no board's name holds a slash."""
    return f"{root}/"


def all_segments_prefix(root: int) -> str:
    return f"{root}/s/"


def windows_prefix(root: int) -> str:
    return f"{root}/w/"


def segments_prefix(root: int, window: str) -> str:
    return f"{all_segments_prefix(root)}{window}/"


def view_name(root: int, window: str, segment: str = "") -> str:
    return segments_prefix(root, window) + segment if segment else windows_prefix(root) + window
