"""What the parts of `Coordinator` share."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from coordinator.contests.holdings import Holdings
from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.reads.feeds import Feeds
from coordinator.service.registry import Registry
from coordinator.upkeep.settler import Settler
from shardboard.errors import FailedPreconditionError
from shardboard.operations import Operations

T = TypeVar("T")


class Parts(NamedTuple):
    """What exists only between the start of a coordinator and its end."""

    context: Context
    boards: Registry
    feeds: Feeds
    holdings: Holdings
    settler: Settler


class Running(Operations):
    _parts: Parts | None = None

    @property
    def _started(self) -> Parts:
        if self._parts is None:
            raise FailedPreconditionError("the coordinator is not running: use it in `async with`")
        return self._parts

    @property
    def _context(self) -> Context:
        return self._started.context

    @property
    def _boards(self) -> Registry:
        return self._started.boards

    async def _in_ledger(self, board: str, read: Callable[[Session, int], T]) -> T:
        """`read` gets the board's id, and must start with `existing`, in case the board has been replaced."""
        ledger = self._context.ledger
        return await self._boards.use(board, lambda b: ledger.read(lambda s: read(s, b.projection.state.id)))
