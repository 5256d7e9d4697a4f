"""The boards that this coordinator has open, and the sweep that finds the others."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from coordinator import vitals
from coordinator.context import Context
from coordinator.estimator import Estimator
from coordinator.ledger import Session
from coordinator.pager import Pager
from coordinator.projection import Projection
from coordinator.ranker import Ranker
from coordinator.rules import check_name
from coordinator.state import BoardGoneError, BoardState
from coordinator.upkeep import Upkeep
from coordinator.writer import Writer
from shardboard.errors import NotFoundError, ShardboardError, UnavailableError

T = TypeVar("T")

_SWEEP_EVERY_CHECKS = 4
_FORGET_EVENTS = 10_000

log = logging.getLogger(__name__)


class OpenBoard:
    def __init__(self, context: Context, state: BoardState) -> None:
        self.rules = state.rules
        self.projection = Projection(context, state)
        self.estimator = Estimator(context, self.projection)
        self.writer = Writer(context, self.projection)
        self.ranker = Ranker(context, self.projection, self.estimator)
        self.pager = Pager(context, self.projection, self.estimator)
        self.upkeep = Upkeep(context, self.projection, self.estimator)

    async def aclose(self) -> None:
        for part in (self.upkeep, self.writer, self.ranker, self.pager, self.estimator, self.projection):
            await part.aclose()


class Registry:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._by_id: dict[int, OpenBoard] = {}
        self._by_name: dict[str, OpenBoard] = {}
        self._sweeper = asyncio.create_task(self._sweep_for_ever())

    async def aclose(self) -> None:
        self._sweeper.cancel()
        await asyncio.gather(self._sweeper, return_exceptions=True)
        for board in list(self._by_id.values()):
            await board.aclose()

    async def use(self, name: str, operation: Callable[[OpenBoard], Awaitable[T]]) -> T:
        """Runs an operation on the board of that name, which may be a newer one than was last seen."""
        for _ in range(3):
            board = isinstance(name, str) and self._by_name.get(name)
            if not board or board.projection.state.deleted:
                board = await self._find(name)
            board.upkeep.note_use()
            try:
                return await operation(board)
            except BoardGoneError:
                self._by_name.pop(name, None)
        raise NotFoundError(f"board {name!r} has been deleted")

    async def _find(self, name: str) -> OpenBoard:
        check_name(name)
        state = await self._context.ledger.read(lambda session: session.board_named(name))
        if state is None:
            raise NotFoundError(f"there is no board named {name!r}")
        board = self._open(state)
        # Before any write: shards that are ahead of a restored ledger would take it for a repeat.
        with suppress(TimeoutError, UnavailableError, BoardGoneError):
            await asyncio.wait_for(board.projection.sync(), self._context.settings.read_patience_s)
        self._by_name[name] = board
        return board

    def _open(self, state: BoardState) -> OpenBoard:
        if state.id not in self._by_id:
            self._by_id[state.id] = OpenBoard(self._context, state)
        return self._by_id[state.id]

    async def _sweep_for_ever(self) -> None:
        while True:
            try:
                await self._sweep()
            except Exception as fault:
                trace = None if isinstance(fault, ShardboardError) else fault
                log.warning("sweep failed", extra={"cause": str(fault)}, exc_info=trace)
            await asyncio.sleep(_SWEEP_EVERY_CHECKS * self._context.settings.check_interval_s)

    async def _sweep(self) -> None:
        ledger, retention_s = self._context.ledger, self._context.settings.event_retention_s
        for board_id, board in list(self._by_id.items()):
            if board.upkeep.task.done():
                await self._by_id.pop(board_id).aclose()
                if self._by_name.get(board.projection.state.name) is board:
                    del self._by_name[board.projection.state.name]
        vitals.publish([board.upkeep.vitals for board in self._by_id.values()])
        for state in await ledger.read(lambda session: session.boards()):
            with suppress(ShardboardError):  # a newer format, which its users are told about
                projection = self._open(state).projection
                if state.building or state.retired or state.rebalancing or state.deleted:
                    projection.attention.set()
        forget = partial(_forget_events, retention_s=retention_s)
        while await ledger.write(forget) == _FORGET_EVENTS:
            pass
        with suppress(UnavailableError):  # nothing else tells of a new replica
            await self._context.link.discover()


def _forget_events(session: Session, retention_s: float) -> int:
    return session.forget_events(retention_s, _FORGET_EVENTS)
