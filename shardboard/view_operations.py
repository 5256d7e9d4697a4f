"""The operations that a live game needs. `Operations` says what `window` and `segment` take."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterable

from shardboard.types import Board, Mode, Page
from shardboard.view_types import Distribution, Friends, Segment, Window


class ViewOperations(ABC):
    @abstractmethod
    async def friends(
        self,
        board: str,
        player_ids: Iterable[str],
        *,
        mode: Mode = "auto",
        window: str | None = None,
        segment: str | None = None,
        profiles: bool = False,
    ) -> Friends:
        """Ranks up to 5,000 players among themselves. `mode` is for their standings among everyone."""

    @abstractmethod
    def watch(
        self,
        board: str,
        limit: int = 10,
        *,
        window: str | None = None,
        segment: str | None = None,
        profiles: bool = False,
    ) -> AsyncGenerator[Page, None]:
        """The top now, and again whenever its entries change. A slow reader skips to the latest."""

    @abstractmethod
    async def distribution(
        self, board: str, buckets: int = 40, *, window: str | None = None, segment: str | None = None
    ) -> Distribution:
        """How many players have scores in each of up to so many ranges."""

    @abstractmethod
    async def list_windows(self, board: str) -> list[Window]:
        """The current windows and every other that has had an event, by kind and newest first."""

    @abstractmethod
    async def list_segments(
        self, board: str, *, window: str | None = None, after: str = "", limit: int = 1_000
    ) -> list[Segment]:
        """The segments that have players in a window, by name."""

    @abstractmethod
    async def start_season(self, board: str, name: str) -> Board:
        """Closes the current season, if there is one, and opens the next."""
