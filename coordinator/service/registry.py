"""The boards and views that this coordinator has open, and the sweep that finds the others."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from copy import copy
from functools import partial
from typing import TypeVar

from coordinator.base import clock
from coordinator.commit.new_views import new_view
from coordinator.commit.writer import Writer
from coordinator.context import Context
from coordinator.model.rules import check_name
from coordinator.model.state import BoardGoneError, BoardState, RulesChangedError, WindowDroppedError
from coordinator.model.views import view_name
from coordinator.projection.board import Projection
from coordinator.projection.publisher import Publisher
from coordinator.reads.board import ReadableBoard
from coordinator.reads.count_table import KeyBudget
from coordinator.upkeep import vitals
from coordinator.upkeep.board import Upkeep
from coordinator.upkeep.forgetting import forget_expired_events
from coordinator.upkeep.keeper import Keeper
from coordinator.upkeep.patrol import Patrol
from shardboard.columns import ALL_TIME, View
from shardboard.errors import NotFoundError, ShardboardError, UnavailableError
from shardboard.segments import check_segment_name

T = TypeVar("T")

_SWEEP_EVERY_CHECKS = 4
_TRIES = 4


class OpenBoard(ReadableBoard):
    def __init__(
        self,
        context: Context,
        state: BoardState,
        open_view: Callable[[BoardState], Projection],
        patrol: Patrol,
        budget: KeyBudget,
    ) -> None:
        super().__init__(context, Projection(context, state), budget)
        self.writer = Writer(context, self.projection, Publisher(context, open_view))
        self.upkeep = Upkeep(context, self.projection, self.estimator, patrol)
        self._earlier: list[ReadableBoard] = []

    def with_new_readers(self, context: Context, budget: KeyBudget) -> "OpenBoard":
        """For the board's new rules. Reads in progress keep the old ones, and writes keep their queue."""
        renewed = copy(self)
        ReadableBoard.__init__(renewed, context, self.projection, budget)
        renewed._earlier, self.upkeep.estimator = [*self._earlier, self], renewed.estimator
        return renewed

    async def aclose(self) -> None:
        await self.upkeep.aclose()
        await self.writer.aclose()
        for readers in *self._earlier, self:
            await ReadableBoard.aclose(readers)
        await self.projection.aclose()


class Registry:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._by_id: dict[int, OpenBoard] = {}
        self._by_name: dict[str, OpenBoard] = {}
        self._keeper = Keeper(context, lambda root: self._open(root).writer)
        self._patrol = Patrol(context)
        self._key_budget = KeyBudget(context.settings.max_counted_keys)
        self._loops = context.tasks.child()
        interval_s = context.settings.check_interval_s
        self._loops.repeat("sweep", self._sweep, every_s=_SWEEP_EVERY_CHECKS * interval_s)
        self._loops.repeat(
            "forget events", partial(forget_expired_events, context), every_s=_SWEEP_EVERY_CHECKS * interval_s
        )
        self._loops.repeat(
            "disk", context.ledger.disk.look_for_room, every_s=_SWEEP_EVERY_CHECKS * interval_s
        )
        self._loops.repeat("ledger patrol", self._patrol.look_at_ledger, every_s=interval_s)
        self._loops.repeat("Redis patrol", self._patrol.look_at_redis, every_s=interval_s)

    async def aclose(self) -> None:
        await self._loops.aclose()
        await self._keeper.aclose()
        for board in list(self._by_id.values()):
            await board.aclose()

    async def use(self, name: str, operation: Callable[[OpenBoard], Awaitable[T]]) -> T:
        """Runs an operation on the board of that name, which may be a newer one than was last seen."""
        for tries_left in reversed(range(_TRIES)):
            board = isinstance(name, str) and self._by_name.get(name)
            if not board or board.projection.state.deleted or board.is_outdated:
                board = await self._find(name)
            board.upkeep.note_use()
            try:
                return await operation(board)
            except BoardGoneError:
                self._by_name.pop(name, None)
            except RulesChangedError:
                self._by_name.pop(name, None)
                if not tries_left:
                    raise
        raise NotFoundError(f"board {name!r} has been deleted", missing="board")

    async def read(self, name: str, view: View, operation: Callable[[OpenBoard], Awaitable[T]]) -> T:
        """Runs an operation on one of a board's views."""
        if view == ALL_TIME:
            return await self.use(name, operation)
        if view.segment is not None:
            check_segment_name(view.segment)

        async def on_view(board: OpenBoard) -> T:
            root = await board.projection.peek()  # another coordinator may have begun a season
            window = "" if view.window is None else root.calendar.resolve(view.window, clock.now())
            return await self.read_view(root, window, view.segment or "", operation)

        return await self.use(name, on_view)

    async def read_view(
        self, root: BoardState, window: str, segment: str, operation: Callable[[OpenBoard], Awaitable[T]]
    ) -> T:
        """Call it inside `use`, with the window's full name."""
        try:
            return await operation(await self._find_view(root, window, segment))
        except (BoardGoneError, RulesChangedError):  # The next try reads the view's record again.
            self._by_name.pop(view_name(root.id, window, segment), None)
            raise

    def open_view(self, state: BoardState) -> OpenBoard:
        board = self._open(state)
        if state.storage != board.projection.state.storage:
            board.projection.adopt(state)
        board.upkeep.note_use()
        return board

    async def _find_view(self, root: BoardState, window: str, segment: str) -> OpenBoard:
        name = view_name(root.id, window, segment)
        board = self._by_name.get(name)
        if root.calendar.has_expired(window, clock.now()):  # It can be read until it is dropped.
            whole = await self._context.ledger.read(lambda s: s.board_named(view_name(root.id, window)))
            if not whole or whole.deleted:
                raise WindowDroppedError(window)
        if board and not (board.projection.state.deleted or board.is_outdated):
            board.upkeep.note_use()
            return board
        state = await self._context.ledger.read(lambda session: session.board_named(name))
        if state and state.deleted:
            raise WindowDroppedError(window)
        if state is None:  # not kept, since its first event may come to any coordinator
            return self._board(new_view(root, window, segment, "archived"))
        board = self._by_name[name] = self.open_view(state)
        return board

    async def _find(self, name: str) -> OpenBoard:
        check_name(name)
        state = await self._context.ledger.read(lambda session: session.board_named(name))
        if state is None:
            raise NotFoundError(f"there is no board named {name!r}", missing="board")
        board = self._open(state)
        # Before any write: shards that are ahead of a restored ledger would take it for a repeat.
        with suppress(TimeoutError, UnavailableError, BoardGoneError):
            await asyncio.wait_for(board.projection.sync(), self._context.settings.read_patience_s)
        self._by_name[name] = board
        return board

    def _open(self, state: BoardState) -> OpenBoard:
        if state.id not in self._by_id:
            self._by_id[state.id] = self._board(state)
        board = self._by_id[state.id]
        if not state.has_rules_of(board.projection.state):
            board.projection.adopt(state)
        if board.is_outdated:
            board = self._by_id[state.id] = board.with_new_readers(self._context, self._key_budget)
        board.upkeep.start()
        return board

    def _board(self, state: BoardState) -> OpenBoard:
        return OpenBoard(
            self._context, state, lambda view: self.open_view(view).projection, self._patrol, self._key_budget
        )

    async def _sweep(self) -> None:
        over = {self._by_id.pop(key) for key, board in list(self._by_id.items()) if board.upkeep.is_over}
        if ids := {board.projection.state.id for board in over}:
            self._by_name = {name: b for name, b in self._by_name.items() if b.projection.state.id not in ids}
        for board in over:
            await board.aclose()
        await self._keeper.start_due_work()
        vitals.publish([board.upkeep.vitals for board in self._by_id.values()])
        states = await self._context.ledger.read(lambda session: session.boards())
        vitals.publish_tie_time(states)
        for state in states:
            with suppress(ShardboardError):  # a newer format, which its users are told about
                projection = self._open(state).projection
                if projection.state.storage == "small":  # it has grown on another coordinator
                    projection.adopt(state)
                if state.has_jobs or state.deleted:
                    projection.upkeep_wanted.set()
        with suppress(UnavailableError):  # nothing else tells of a new replica
            await self._context.link.discover()
