"""What the ledger records of a view, and of a player in a window."""

from typing import Literal, TypeAlias

from msgspec import Struct

Storage: TypeAlias = Literal["small", "logged", "archived"]
"""small: one shard with no log, repaired by reloading. logged: as any board. archived: not in Redis."""

Day: TypeAlias = tuple[int, int, bool]
"""A player's day in the rolling window: its ordinal, their key for that day alone, whether it had a value."""


class ViewRecord(Struct, frozen=True, kw_only=True, omit_defaults=True):
    root: int
    window: str
    """Empty for all-time."""
    segment: str
    """Empty for everyone. The fields after `storage` are kept only on that view of a window."""
    storage: Storage
    closed: bool = False
    due_at: int | None = None
    """When to archive the window, or to take a day out of the rolling one."""
    first_day: int | None = None
    """The oldest day that the rolling window may still hold."""
    open_from_day: int | None = None
    """The oldest day that it still takes events for."""

    @property
    def label(self) -> str:
        return f"{self.window} {self.segment}".strip()


class Member(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """What a window knows of a player beside their score. Most players of a plain board have none."""

    segments: tuple[str, ...] = ()
    left: tuple[str, ...] = ()
    """Those that the last move left. A repeat of that event is visible only once they have let go."""
    held: int | None = None
    """The key, while a ban keeps it out of the scores table."""
    days: tuple[Day, ...] = ()
    banned: bool = False
    """This and the rest are kept only for all-time."""
    minute: int = 0
    events: int = 0


NOBODY = Member()


def views_prefix(root: int) -> str:
    """No board's name holds a slash, so views share the table, and are listed by the start of their names."""
    return f"{root}/"


def windows_prefix(root: int) -> str:
    return f"{root}/w/"


def segments_prefix(root: int, window: str) -> str:
    return f"{root}/s/{window}/"


def view_name(root: int, window: str, segment: str = "") -> str:
    return segments_prefix(root, window) + segment if segment else windows_prefix(root) + window
