"""The operations on players themselves: profiles and moderation. A `reason` is kept with the action."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from datetime import datetime

from shardboard.player_types import Action, History
from shardboard.types import Board, Bounds, Number, Profile


class PlayerOperations(ABC):
    @abstractmethod
    async def set_profiles(self, board: str, profiles: Mapping[str, Profile]) -> None:
        """Replaces the profiles of up to 10,000 players. An empty one deletes."""

    @abstractmethod
    async def get_profiles(self, board: str, player_ids: Iterable[str]) -> dict[str, Profile]:
        """The profiles of those players who have one."""

    @abstractmethod
    async def set_bounds(self, board: str, bounds: Bounds) -> Board:
        """Replaces the board's bounds. Scores that it has already are left alone."""

    @abstractmethod
    async def ban(self, board: str, player_id: str, *, reason: str = "") -> bool:
        """Hides a player from every view. Returns False if they were banned already."""

    @abstractmethod
    async def unban(self, board: str, player_id: str, *, reason: str = "") -> bool:
        """Shows a player again, with the events that came meanwhile. Returns whether they were banned."""

    @abstractmethod
    async def correct(
        self,
        board: str,
        player_id: str,
        score: Number,
        *,
        window: str | None = None,
        subscore: int | None = None,
        time: datetime | None = None,
        reason: str = "",
    ) -> bool:
        """Sets a score in one window, whatever `keep` and the bounds say. Returns whether anything changed.

        On a `best` board, correcting all-time also takes back every better score in the player's windows.
        """

    @abstractmethod
    async def erase(self, board: str, player_id: str, *, reason: str = "") -> bool:
        """Deletes a player's scores, profile, events and ban. Returns whether there was anything."""

    @abstractmethod
    async def history(self, board: str, player_id: str, limit: int = 100) -> History:
        """A player's score, ban, segments and latest retained events."""

    @abstractmethod
    async def list_actions(
        self, board: str, *, player_id: str | None = None, before: int | None = None, limit: int = 100
    ) -> list[Action]:
        """What admins have done to a board, newest first. `before` is an action's number."""
