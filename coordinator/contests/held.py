"""A match that this coordinator has in memory, and follows in the ledger until it is idle or over."""

import asyncio
from contextlib import suppress
from time import monotonic
from typing import Generic, TypeVar

from coordinator.base.tasks import Task, Tasks, Work
from coordinator.contests import metrics, transitions
from coordinator.contests.field import load_field
from coordinator.contests.intake import Intake
from coordinator.contests.live import Rankings
from coordinator.contests.settlement import settle
from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.model.match import MatchState
from shardboard.coalesce import shared_call
from shardboard.contests.types import Settlement
from shardboard.errors import NotFoundError
from shardboard.operations import OnProgress
from shardboard.types import Progress

T = TypeVar("T")


class _Job(Generic[T]):
    """Long work that runs once for all who ask, and again if it failed."""

    def __init__(self, tasks: Tasks, name: str, work: Work[T]) -> None:
        self._tasks = tasks
        self._name = name
        self._work = work
        self._task: Task[T] | None = None
        self._listeners: list[OnProgress] = []

    @property
    def begun(self) -> bool:
        return self._task is not None

    @property
    def running(self) -> bool:
        return bool(self._task and not self._task.is_done)

    async def result(self, on_progress: OnProgress = None) -> T:
        if not self._task or self._task.has_failed:
            self._task = self._tasks.call(self._name, self._work)
        self._listeners.append(on_progress)
        try:
            return await self._task.result()
        finally:
            self._listeners.remove(on_progress)

    def report(self, job: str, done: int, total: int) -> None:
        for listener in filter(None, self._listeners):
            listener(Progress(job=job, done=done, total=total))


class HeldMatch:
    def __init__(self, context: Context, state: MatchState, long_jobs: asyncio.Semaphore) -> None:
        self._ledger = context.ledger
        self._settings = context.settings
        self._id = state.id
        self._long_jobs = long_jobs
        self._revision = state.revision
        self._used_at = monotonic()
        self._field_bytes = 0
        self._prepared: int | None = None
        self._tasks = context.tasks.child(match=state.name)
        self._publisher = shared_call(self._publish_newest)
        self.intake = Intake(context.ledger, state.id, context.settings.max_queue_wait_s)
        self.rankings = _Job(self._tasks, "load", self._load)
        self.settlement = _Job(self._tasks, "settle", self._settle)
        self.changed = asyncio.Event()

    @property
    def _idle(self) -> bool:
        busy = self.rankings.running or self.settlement.running
        return not busy and monotonic() - self._used_at >= self._settings.contest_idle_s

    def use(self, state: MatchState) -> None:
        self._used_at = monotonic()
        self._revision = max(self._revision, state.revision)

    async def publish(self) -> MatchState:
        """Returns once the points posted so far are served. A backlog shares one publish."""
        return await self._publisher.submit(None)

    async def follow(self) -> None:
        """Returns when the match should leave memory."""
        while not self._idle:
            self.changed.clear()
            try:
                if not await self._keep_up():
                    return
            except NotFoundError:
                return
            with suppress(TimeoutError):
                async with asyncio.timeout(self._settings.check_interval_s):
                    await self.changed.wait()

    async def aclose(self) -> None:
        for part in (self._publisher, self.intake, self._tasks):
            await part.aclose()
        metrics.FIELD_BYTES.dec(self._field_bytes)

    async def _keep_up(self) -> bool:
        """Also publishes what a dead coordinator had accepted, and prepares what another publishes."""
        seen = self._revision
        state = await self._ledger.read(lambda session: transitions.current(session, self._id))
        if state.revision < seen:  # the ledger has gone back, so what is held may no longer be true
            return False
        self._revision = max(self._revision, state.revision)
        if state.phase == "settled":
            return self.settlement.running
        if state.phase == "open":
            return True
        # A coordinator that only settles needs no live standings.
        live = state.phase == "frozen" or self.rankings.begun
        if live and self._prepared != state.posted:
            await self.publish()
        return True

    async def _publish_newest(self) -> MatchState:
        rankings = await self.rankings.result()

        def read_newest(session: Session) -> tuple[MatchState, bytes]:
            state = transitions.current(session, self._id)
            return state, transitions.points_of(session, state, state.posted)

        started = monotonic()
        state, points = await self._ledger.read(read_newest)
        version, retained = state.posted, self._settings.contest_versions
        await rankings.prepare(points)
        if version > state.served:
            state = await self._ledger.write(lambda s: transitions.publish(s, self._id, version, retained))
            metrics.JOB_SECONDS.labels("publish").observe(monotonic() - started)
        self._prepared = version
        return state

    async def _load(self) -> Rankings:
        state = await self._ledger.write(lambda s: transitions.freeze(s, self._id, only_if_due=True))
        self.intake.forget_ids()
        async with self._long_jobs:
            with metrics.JOB_SECONDS.labels("load").time():
                field = await load_field(self._ledger, state, self.rankings.report)
        if state.teams is None:
            await self._ledger.write(
                lambda s: transitions.note_size(s, self._id, len(field.team_ids), field.entries)
            )
        self._field_bytes = field.size_bytes
        metrics.FIELD_BYTES.inc(self._field_bytes)
        return Rankings(field, state.rules, self._settings.contest_versions, self._tasks)

    async def _settle(self) -> Settlement:
        async with self._long_jobs:
            state = await self._ledger.read(lambda session: transitions.current(session, self._id))
            with metrics.JOB_SECONDS.labels("settle").time():
                return state.settlement or await settle(self._ledger, state, self.settlement.report)
