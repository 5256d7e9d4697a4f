"""One board's background work. Any coordinator may do any of it, and take over from a dead one."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from time import monotonic

from coordinator.base import metrics
from coordinator.base.tasks import Work
from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.model.state import BoardGoneError, BoardState, Revision
from coordinator.projection import builder
from coordinator.projection.board import Projection
from coordinator.projection.leases import Lease, run_leased
from coordinator.reads.estimator import Estimator
from coordinator.upkeep import rebalancer, repacking, rule_changes, trimming
from coordinator.upkeep.freeing import purge_views
from coordinator.upkeep.patrol import Check, Patrol
from coordinator.upkeep.vitals import Vitals
from sharding import lifecycle
from sharding.bands import is_skewed
from sharding.generation import Generation
from sharding.layout import Layout
from sharding.shards import Reply, Shards, accepted, is_ok
from sharding.tiered import TieredLayout

_IN_USE_FOR_S = 60.0
_IDLE_INTERVAL_S = 30.0
_MIN_INTERVAL_S = 0.02
_VIEW_CHECK_EVERY = 10
_PURGE_ROWS = 20_000
_MIN_PLAYERS_PER_BAND = 8

log = logging.getLogger(__name__)


class Upkeep:
    def __init__(
        self, context: Context, projection: Projection, estimator: Estimator, patrol: Patrol
    ) -> None:
        self._context = context
        self._projection = projection
        self.estimator = estimator
        self._patrol = patrol
        self._board_id = projection.state.id
        self._loop = context.tasks.child(board=projection.state.name)
        self._jobs = context.tasks.child(board=projection.state.name)
        self._used_at = float("-inf")
        self._has_leased_work = False
        self.vitals = Vitals()

    async def aclose(self) -> None:
        await self._loop.aclose()
        await self._jobs.aclose()

    def start(self) -> None:
        """A view with no log needs no upkeep at all."""
        if not self._is_running and self._projection.state.storage == "logged":
            pause_s = self._context.settings.check_interval_s
            self._loop.keep_running("check", self._run, restart_after_s=pause_s)

    def note_use(self) -> None:
        if not self._in_use:
            self._projection.upkeep_wanted.set()
        self._used_at = monotonic()
        self.start()

    @property
    def is_over(self) -> bool:
        return not self._is_running and (self._projection.state.deleted or not self._in_use)

    @property
    def _is_running(self) -> bool:
        return bool(self._loop.running)

    @property
    def _in_use(self) -> bool:
        return monotonic() - self._used_at < _IN_USE_FOR_S

    async def _run(self) -> None:
        """Ends when a board has been deleted and nothing of it is left, or when a view needs nothing more."""
        while _is_live(self._projection.state):
            self._projection.upkeep_wanted.clear()
            with suppress(BoardGoneError):
                check = await self._check()
                idle = check and check.is_level and not self._in_use and not self._jobs.running
                if idle and not self._projection.state.needs_upkeep_when_idle:
                    break
                await self._wait(check)
        await self._jobs.stop()
        self.vitals = Vitals()
        if self._projection.state.deleted and not self._projection.state.view:
            await self._purge()

    async def _wait(self, check: Check | None) -> None:
        upkeep_wanted, checked_at = self._projection.upkeep_wanted, monotonic()
        await asyncio.sleep(_MIN_INTERVAL_S)
        # A trim that found nothing old enough is tried again at one of the patrol's routine checks.
        if check and self._jobs.running.keys() <= {"trim"}:
            await self._patrol.rest(check, upkeep_wanted, lambda: checked_at + self._least_rest_s(check))
        else:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._context.settings.check_interval_s):
                    await upkeep_wanted.wait()

    def _least_rest_s(self, check: Check) -> float:
        state = self._projection.state
        if not check.is_level:
            return 0
        if not self._in_use and state.head == state.log_start:
            return _IDLE_INTERVAL_S
        # Each read of a view checks it, and a board may have hundreds.
        return (_VIEW_CHECK_EVERY - 1) * self._context.settings.check_interval_s if state.view else 0

    async def _check(self) -> Check | None:
        """Starts whatever the board needs. Returns None if it has work that needs following."""
        context, projection, suspicions = self._context, self._projection, self._patrol.losses.suspicions
        self._has_leased_work = False
        checked = await projection.refresh()
        active, outcomes = checked.active, await projection.sync()
        state = projection.state
        if not _is_live(state):
            return None
        healthy = all(map(is_ok, outcomes))
        self.vitals.note(projection.layout, outcomes)
        if any(map(builder.needs_building, outcomes)):
            repair = partial(builder.repair, context, projection, generation_id=active.id)
            self._start_leased(f"build {active.id}", "rebuild", repair)
        if new := state.building:
            build = repacking.build_and_switch if state.building_rules else builder.build_and_switch
            self._start_leased(
                f"build {new.id}", state.building_job, partial(build, context, projection, new=new)
            )
        if state.change:
            self._start_leased("rules", "update", partial(rule_changes.change_rules, context, state.id))
        if state.retired:
            self._start("free", self._free_retired)
        if healthy and state.active.id == active.id:
            await self._tend(state, accepted(enumerate(outcomes)))
        if self.estimator.needs_recount:
            self._start_leased("recount", "recount", lambda _: self.estimator.recount())
        if state.head > state.log_start:
            self._start("trim", partial(trimming.trim, context, projection, self.estimator))
        refuses = any(isinstance(outcome, Reply) and not is_ok(outcome) for outcome in outcomes)
        # A lease's holder may die, and the patrol sees no sign of that.
        if refuses or self._has_leased_work or state.has_jobs:
            return None
        return Check(Revision(checked.id, checked.restores, checked.revision), suspicions, is_level=healthy)

    async def _tend(self, state: BoardState, shards: list[Reply]) -> None:
        if state.view and not state.building:
            await self._follow_root(state, state.view.root)
        layout = self._projection.layout
        if isinstance(layout, TieredLayout) and await layout.start_refill(shards):
            self._start_leased("refill", "refill", self._refill)
        if state.active.layout == "range":
            large = state.players >= _MIN_PLAYERS_PER_BAND * len(shards)
            wanted = self._context.settings.auto_rebalance and large and not state.building
            if wanted and not state.rebalancing and is_skewed([shard.sorted for shard in shards]):
                state = await self._projection.update(lambda _, s: s.revised(rebalancing=True))
            if state.rebalancing:
                work = partial(rebalancer.rebalance, self._context, self._projection)
                self._start_leased("rebalance", "rebalance", work)

    async def _follow_root(self, state: BoardState, root_id: int) -> None:
        """A view that has outgrown one shard takes its board's layout, and keeps following it."""
        if state.is_sharded or state.players > self._context.settings.view_shard_players:
            root = await self._context.ledger.read(lambda session: session.board(root_id))
            if root and not root.deleted and root.active.shape != state.active.shape:
                self._start(
                    "plan", partial(builder.plan, self._context, self._projection, *root.active.shape)
                )

    async def _refill(self, lease: Lease) -> None:
        lease.unpin()
        layout = self._projection.layout
        states = await self._projection.read(Layout.ready_states)
        # The layout is not renewed between steps, so a write in flight is never a reason to stop.
        while isinstance(layout, TieredLayout) and any(state.scan >= 0 for state in states):
            done = sum(s.packed * s.scan // s.buckets if s.scan >= 0 else s.packed for s in states)
            lease.report(done, sum(state.packed for state in states))
            states = await layout.continue_refill(states)

    async def _free_retired(self) -> None:
        def forget(_: Session, state: BoardState, freed: Generation) -> BoardState:
            return state.revised(retired=tuple(g for g in state.retired if g.id != freed.id))

        await self._projection.fence()
        for generation in self._projection.state.retired:
            await lifecycle.free(Shards(self._context.link, generation))
            await self._projection.update(partial(forget, freed=generation))

    async def _purge(self) -> None:
        def purge_some(session: Session) -> bool:
            state = session.board(self._board_id)  # a restore may have brought it back
            return not (state and state.deleted) or session.purge_board(state.id, _PURGE_ROWS)

        for generation in self._projection.state.retired:
            await lifecycle.free(Shards(self._context.link, generation))
        await purge_views(self._context, self._board_id)
        while not await self._context.ledger.write(purge_some):
            pass

    def _start_leased(self, name: str, job: str, work: Callable[[Lease], Awaitable[None]]) -> None:
        async def shown(lease: Lease) -> None:
            self.vitals.jobs.add(lease)
            try:
                await work(lease)
            finally:
                self.vitals.jobs.discard(lease)

        async def leased() -> None:
            started = monotonic()
            try:
                ran = await run_leased(self._context, self._board_id, name, job, shown)
            except Exception:
                metrics.JOBS.labels(job, "failed").inc()
                raise
            if ran:
                metrics.JOBS.labels(job, "done").inc()
                seconds = round(monotonic() - started, 3)
                log.info(
                    "job done", extra={"board": self._projection.state.name, "job": job, "seconds": seconds}
                )
                self._projection.upkeep_wanted.set()

        self._has_leased_work = True
        self._start(job, leased, key=name)

    def _start(self, job: str, work: Work[object], key: str | None = None) -> None:
        """A job that fails is started again by a later check, which finds that it is still needed."""

        async def run() -> None:
            try:
                await work()
            except BoardGoneError:
                self._projection.upkeep_wanted.set()
            except Exception:
                # It counts as running for a moment longer, so that it is not retried at once.
                await asyncio.sleep(self._context.settings.check_interval_s)
                raise

        self._jobs.start(job, run, key or job)


def _is_live(state: BoardState) -> bool:
    return state.storage == "logged" and not state.deleted
