"""Keeps one board's shards in step with its log, and reads them only when they are."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import TypeVar

from coordinator.base import metrics
from coordinator.context import Context
from coordinator.ledger import Ledger, Session
from coordinator.model.commits import Commit
from coordinator.model.packing import Conversion
from coordinator.model.state import UNWRITTEN, BoardState, RulesChangedError, existing
from coordinator.projection import small
from coordinator.projection.restores import renew_shards
from shardboard.coalesce import shared_call
from shardboard.errors import UnavailableError
from sharding import lifecycle
from sharding.changes import Changes
from sharding.generation import Generation
from sharding.layout import Layout
from sharding.layouts import open_layout
from sharding.routing import route_again
from sharding.shards import Condition, Outcome, Reply, Shards, is_ok

T = TypeVar("T")

_REPLAY_CHANGES = 20_000
_MAX_UNCHECKED_S = 1.0
_WARY_AFTER_FAILOVER_S = 30.0
"""For a moment the old primary may still take other coordinators' writes, which the new one never gets."""
_MAX_PAUSE_S = 0.1
_BUILD_PATIENCE_S = 2.0

log = logging.getLogger(__name__)


class LogTrimmedError(UnavailableError):
    pass


class Projection:
    def __init__(self, context: Context, state: BoardState) -> None:
        self._context = context
        self._shards: dict[str, Shards] = {}
        self._applying = asyncio.Lock()
        self._refreshes = shared_call(self._refresh)
        self._peeks = shared_call(lambda: context.ledger.read(lambda session: session.board(state.id)))
        self._syncs = shared_call(self._sync)
        self._checked_at = 0.0
        self.state = state
        self.layout = self.open(state.active, state)
        self.upkeep_wanted = asyncio.Event()
        """Set when there may be work for the board's upkeep."""

    async def aclose(self) -> None:
        await self._syncs.aclose()
        await self._refreshes.aclose()
        await self._peeks.aclose()

    def shards(self, generation: Generation) -> Shards:
        if generation.id not in self._shards:
            self._shards[generation.id] = Shards(self._context.link, generation)
        return self._shards[generation.id]

    def open(
        self, generation: Generation, state: BoardState | None = None, builder: str | None = None
    ) -> Layout:
        return open_layout(self.shards(generation), generation, state.heads if state else None, builder)

    def adopt(self, state: BoardState) -> None:
        """Takes `state` if it is newer. From then on, reads refuse a shard that lacks any of its commits."""
        if self.state.is_before(state):
            if state.active.id != self.state.active.id:
                self._shards.pop(self.state.active.id, None)
            self.state, self.layout = state, self.open(state.active, state)

    async def refresh(self) -> BoardState:
        """The board as the ledger has it now."""
        await self._refreshes.submit(None)
        return existing(self.state)

    async def peek(self) -> BoardState:
        """Like `refresh`, but adopts nothing, since that would make readers wait for writes in flight."""
        known = self.state
        state = await self._peeks.submit(None)
        return state if state and not (state.deleted or state.is_before(known)) else await self.refresh()

    async def _refresh(self) -> None:
        started, known = monotonic(), self.state
        if known.id == UNWRITTEN:
            return
        state = await self._context.ledger.read(lambda session: session.board(known.id))
        if state and state.is_before(known):
            state = await self.recover_from_restore(known)
        self.adopt(state or self.state.revised(deleted=True, retired=(), fenced=True))
        self._checked_at = started

    async def recover_from_restore(self, known: BoardState) -> BoardState:
        """Gives the board new shards, after the ledger was restored or failed over to a copy that lagged."""
        log.warning("the ledger has gone back in time: rebuilding", extra={"board": known.name})
        state = await self.update(partial(renew_shards, known=known))
        self.upkeep_wanted.set()
        return state

    async def update(
        self, change: Callable[[Session, BoardState], BoardState], *, beside_scoring: bool = False
    ) -> BoardState:
        """Changes the board's record in a transaction of its own.

        A change that has no bearing on how events are scored can run `beside_scoring`, and not wait for it.
        """

        def work(session: Session) -> BoardState:
            before = existing((session.board_record if beside_scoring else session.board)(self.state.id))
            after = change(session, before)
            if after is not before:
                session.save_board(after)
            return after

        state = await self._context.ledger.write(work)
        self.adopt(state)
        return state

    async def read(self, question: Callable[[Layout], Awaitable[T]], least_patience_s: float = 0) -> T:
        """Asks the shards. While any refuses, it repairs them and asks again, for up to `read_patience_s`."""
        started, pause_s = monotonic(), 0.0
        unchecked_s = started - self._checked_at
        if is_checked := unchecked_s > _MAX_UNCHECKED_S or self._follows_failover(started):
            await self.refresh()
        elif unchecked_s > _MAX_UNCHECKED_S / 2 and self._refreshes.idle:
            # Refreshing early means that a steady stream of readers never waits for the ledger.
            self._refreshes.submit(None).add_done_callback(asyncio.Future.exception)
        deadline = started + max(self._context.settings.read_patience_s, least_patience_s)
        while True:
            existing(self.state)
            try:
                answer = await question(self.layout)
                if is_checked or not self._follows_failover(started):
                    return answer
                await self.refresh()  # This very read has found the new primary.
                is_checked = True
                continue
            except UnavailableError as fault:
                if isinstance(fault, RulesChangedError) or monotonic() > deadline:
                    raise
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s + 0.002, _MAX_PAUSE_S)
            with suppress(TimeoutError, UnavailableError):
                await asyncio.wait_for(self.sync(), max(deadline - monotonic(), _MAX_PAUSE_S))

    def _follows_failover(self, moment: float) -> bool:
        """A failover can lose a write that was called visible. Only the ledger then shows that it is due."""
        return moment < self._context.link.failed_over_at + _WARY_AFTER_FAILOVER_S

    async def wait_until_built(self) -> None:
        """Building takes a few commits, which a short patience for reads would not cover."""
        await self.read(Layout.ready_states, _BUILD_PATIENCE_S)

    async def apply(self, commit: Commit, *, confirm_earlier: bool = False) -> bool:
        """Applies a commit, and returns whether every coordinator's next exact read will see it.

        `confirm_earlier` also checks the shards that this commit does not touch. A repeated event needs that:
        it changes nothing, yet its first commit may never have reached Redis.
        """
        state = commit.after
        layout, cursors = self.open(state.active, state), commit.cursors
        try:
            async with self._applying:
                failures = await layout.apply(commit.routes, cursors, state.head)
        finally:
            self.adopt(state)
        unconfirmed = set(failures)
        if confirm_earlier:
            unconfirmed.update(s for s, head in enumerate(state.heads) if layout.shards.cursors[s] < head)
        try:
            if unconfirmed:
                self.upkeep_wanted.set()
                states = await asyncio.wait_for(self.sync(), self._context.settings.read_patience_s)
                switched = self.state.active.id != state.active.id
                asked = (s for at, s in enumerate(states) if switched or at in unconfirmed)
                if not all(is_ok(s) or _is_past_commit(s, state) for s in asked):
                    return False
            await self.fence()
        except (TimeoutError, UnavailableError):
            return False
        return True

    async def fence(self) -> None:
        """Makes retired shards refuse readers. Otherwise a coordinator with an old map could miss a write."""
        if self.state.fenced:
            return
        retired = self.state.retired
        for generation in retired:
            await lifecycle.retire(Shards(self._context.link, generation))
        if not self.state.deleted:
            await self.update(lambda _, s: s.revised(fenced=True) if set(s.retired) <= set(retired) else s)

    async def sync(self) -> list[Outcome]:
        """Compares every cursor with the ledger and replays what is lacking. Returns the shards' states."""
        return await self._syncs.submit(None)

    async def _sync(self) -> list[Outcome]:
        state, layout, outcomes = await self.check_for_restore()
        if state.storage == "archived":
            return []
        if state.storage == "small":
            if any(isinstance(outcome, Reply) and outcome.condition for outcome in outcomes):
                await small.reload(self._context, [state.id])
                outcomes = await layout.probe()
            return outcomes
        replies = {shard: reply for shard, reply in enumerate(outcomes) if isinstance(reply, Reply)}
        behind = {s: reply.cursor for s, reply in replies.items() if reply.condition is Condition.BEHIND}
        lost: dict[int, int | None] = {s: at for s, at in behind.items() if at < state.log_start}
        if lost:
            await lifecycle.discard(layout.shards, lost)
        if replayable := {shard: cursor for shard, cursor in behind.items() if shard not in lost}:
            await replay(self._context.ledger, state, layout, replayable)
        if behind or lost:
            outcomes = await layout.probe()
        if any(isinstance(o, Reply) and o.condition is Condition.MISSING for o in outcomes):
            self.upkeep_wanted.set()
        return outcomes

    async def check_for_restore(self) -> tuple[BoardState, Layout, list[Outcome]]:
        """Probes the shards, and replaces them if any is ahead of the ledger."""
        state = await self.refresh()
        layout = self.open(state.active, state)
        async with (
            self._applying
        ):  # Wait for commits that are being applied, or their shards would look behind.
            pass
        outcomes = await layout.probe()
        if await self._is_ahead_of_ledger(state, [o for o in outcomes if isinstance(o, Reply)]):
            state = await self.recover_from_restore(state)
            layout = self.open(state.active, state)
            outcomes = await layout.probe()
        return state, layout, outcomes

    async def _is_ahead_of_ledger(self, state: BoardState, replies: list[Reply]) -> bool:
        """Whether a shard knows more than a ledger that was read after it."""
        stale = any(reply.condition is Condition.STALE for reply in replies)
        furthest = max((reply.cursor for reply in replies), default=0)
        if not stale and furthest <= self.state.head:
            return False
        now = await self.refresh()
        return furthest > now.head or (stale and now.active == state.active)


def _is_past_commit(outcome: Outcome, state: BoardState) -> bool:
    """A shard can hold the commit and still answer STALE, if another coordinator has just moved a band."""
    return (
        isinstance(outcome, Reply) and outcome.condition is Condition.STALE and outcome.cursor >= state.head
    )


async def replay(
    ledger: Ledger, state: BoardState, layout: Layout, cursors: dict[int, int], step: Conversion | None = None
) -> dict[int, Outcome]:
    """Applies the log to each shard, from its cursor to the head of `state`. Returns those that failed."""
    failures: dict[int, Outcome] = {}
    while cursors := {s: at for s, at in cursors.items() if at < state.head and s not in failures}:
        position = min(cursors.values())
        changes = await ledger.read(partial(_changes, state=state, after=position, step=step))
        if changes.start > position or changes.end == position:
            raise LogTrimmedError("the log no longer reaches back to a shard's cursor")
        metrics.REPLAYED_CHANGES.inc(len(changes.players))
        due = {shard: cursor for shard, cursor in cursors.items() if cursor < changes.end}
        failures |= await layout.apply(route_again(layout.generation, changes, due), due, changes.end)
        cursors |= dict.fromkeys(due, changes.end)
    return failures


def _changes(session: Session, state: BoardState, after: int, step: Conversion | None) -> Changes:
    existing(session.board(state.id)).check_rules_of(state)
    changes = session.changes(state.id, after, state.head, _REPLAY_CHANGES)
    return step.changes(changes) if step else changes
