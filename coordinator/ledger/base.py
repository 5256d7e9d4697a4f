"""What the coordinator needs of a database."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Protocol, TypeVar

from coordinator.ledger.disk import Disk
from coordinator.ledger.session import Session
from coordinator.model.rules import Rules
from coordinator.model.state import BoardState
from sharding.keys import Point

T = TypeVar("T")

RENEWALS = 0
"""The lane for renewing leases, which must not wait behind some other board's lock."""
DEFERRED = -1
"""The lane for events that must wait for their players' locks, so that they hold up no others."""


class Scan(Protocol):
    def __call__(self, work: Callable[[Session], T], /) -> Awaitable[T]: ...


class SortedCopy:
    def __init__(self, scan: Scan, state: BoardState | None) -> None:
        self._scan, self._done = scan, 0
        self.state = state
        """The board's record at the moment of the copy, with the rules that its keys are packed by."""

    async def next_points(self, limit: int) -> list[Point]:
        points = await self._scan(lambda session: session.next_held_standings(self._done, limit))
        self._done += len(points)
        return points


class Ledger(ABC):
    kind: str
    disk: Disk

    @abstractmethod
    async def write(self, work: Callable[[Session], T], lane: int | None = None) -> T:
        """Runs `work` in a thread and commits durably, or rolls back if it raises.

        A `lane` is a board's id, `RENEWALS` or `DEFERRED`. Writes in one lane run in the order of their
        calls, and writes in different lanes may run at the same time.
        """

    def read_ahead(self, board_id: int, players: Sequence[str]) -> None:
        """A hint that a write to these players is coming. It does not block."""
        return

    @abstractmethod
    async def read(self, work: Callable[[Session], T]) -> T: ...

    @abstractmethod
    def scans(self) -> AbstractAsyncContextManager[Scan]:
        """Runs reads that may take minutes, on a connection of their own. One stops when it is cancelled.

        Each is a transaction, but a later one can read the rows that an earlier one set aside.
        """

    async def scan(self, work: Callable[[Session], T]) -> T:
        async with self.scans() as scan:
            return await scan(work)

    @asynccontextmanager
    async def sorted_copy(self, board_id: int, rules: Rules | None = None) -> AsyncIterator[SortedCopy]:
        """The board's standings as of now, to be read at any pace. With `rules`, they are packed by those."""
        async with self.scans() as scan:
            yield SortedCopy(scan, await scan(lambda session: session.hold_standings(board_id, rules)))

    @abstractmethod
    async def old_snapshot(self) -> str | None:
        """Describes a transaction that has been open for long enough to slow every commit."""

    @abstractmethod
    async def aclose(self) -> None: ...
