"""A match that this coordinator has in memory, and follows in the ledger until it is idle or over."""

import asyncio
from contextlib import suppress
from functools import partial
from time import monotonic

from coordinator.contests import metrics, stored_field, transitions
from coordinator.contests.field import Field
from coordinator.contests.images import Image
from coordinator.contests.intake import Intake
from coordinator.contests.job import Job
from coordinator.contests.live import Rankings
from coordinator.contests.refunds import RefundList, list_refunds
from coordinator.contests.removals import RemovalCache
from coordinator.contests.roster import Roster
from coordinator.contests.settlement import settle
from coordinator.contests.shared import SharedFolder
from coordinator.contests.standings import PrizeTables
from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.model.match import MatchState
from shardboard.coalesce import shared_call
from shardboard.contests.columns import Ints
from shardboard.contests.types import Settlement
from shardboard.errors import NotFoundError

MAX_COUNTED_RECORDS = 2_000_000
"""Up to this many records of entries, a worker can count them all for a read, at 16 bytes each."""


class HeldMatch:
    """It is for one epoch of the match, so it has at most one field and writes at most one revision."""

    def __init__(self, context: Context, state: MatchState, long_jobs: asyncio.Semaphore) -> None:
        self._ledger = context.ledger
        self._settings = context.settings
        self._id = state.id
        self._epoch = state.epoch
        self._settles_as = len(state.superseded) + 1
        self._long_jobs = long_jobs
        self._revision = state.revision
        self._used_at = monotonic()
        self._field_bytes = 0
        self._folder: SharedFolder | None = None
        self._keeps_files = True
        self._prepared: int | None = None
        self._roster = Roster()
        self._removals = RemovalCache(context.ledger, state)
        self._refunds: Job[RefundList] | None = None
        self._refunds_as_of = 0, False
        self._tasks = context.tasks.child(match=state.name)
        self._publisher = shared_call(self._publish_newest)
        self.field_id: str | None = None
        self.intake = Intake(context.ledger, state.id, context.settings.max_queue_wait_s)
        self.rankings = Job(self._tasks, "load", self._load)
        self.settlement = Job(self._tasks, "settle", self._settle)
        self.prizes = PrizeTables(context.ledger, state.id)
        self.changed = asyncio.Event()

    @property
    def _busy(self) -> bool:
        return self.settlement.running or bool(self._refunds and self._refunds.running)

    @property
    def _idle(self) -> bool:
        return (
            not self._busy
            and not self.rankings.running
            and monotonic() - self._used_at >= self._settings.contest_idle_s
        )

    def use(self, state: MatchState) -> None:
        self._used_at = monotonic()
        self._revision = max(self._revision, state.revision)

    async def field(self) -> Field:
        return (await self.rankings.result()).field

    async def count_entries(self, state: MatchState, contest_ids: Ints) -> Ints | None:
        """Includes those that were removed. It is None if counting them would take long."""
        is_small = state.records.get("entries", 0) <= MAX_COUNTED_RECORDS
        if state.phase == "open" and is_small:
            return await self._roster.count(self._ledger, state, contest_ids)
        if state.phase != "open" and (is_small or state.field_is_whole or self.rankings.succeeded):
            starts, stops = (await self.field()).spans(contest_ids)
            return stops - starts
        self._roster = Roster()
        return None

    def removals(self, state: MatchState) -> RemovalCache:
        """Those of an old state, as a cursor has, are not kept."""
        if state.removals < self._removals.number:
            return RemovalCache(self._ledger, state)
        if state.removals > self._removals.number or self._removals.is_full:
            self._removals = RemovalCache(self._ledger, state)
        return self._removals

    async def refunds(self, state: MatchState) -> RefundList:
        as_of = state.removals, state.phase == "cancelled"
        if not self._refunds or as_of > self._refunds_as_of:
            work = partial(list_refunds, self._ledger, state, self.field)
            self._refunds, self._refunds_as_of = Job(self._tasks, "list refunds", work), as_of
        return await self._refunds.result()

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
                self._keeps_files = False
                return
            if self._folder:
                self._folder.mark_in_use()
            with suppress(TimeoutError):
                async with asyncio.timeout(self._settings.check_interval_s):
                    await self.changed.wait()

    async def aclose(self) -> None:
        """The files of a match that goes on stay, for the host's other workers and for a restart."""
        for part in (self._publisher, self.intake, self._tasks):
            await part.aclose()
        metrics.FIELD_BYTES.dec(self._field_bytes)
        if self._folder and not self._keeps_files:
            await asyncio.to_thread(self._folder.remove)

    async def _keep_up(self) -> bool:
        """Also publishes what a dead coordinator had accepted, and prepares what another publishes."""
        seen, field_id = self._revision, self.field_id
        state = await self._ledger.read(lambda session: transitions.current(session, self._id))
        # A ledger that went back may have had enough saves since to hide that. Its field has another id.
        has_other_field = state.epoch == self._epoch and field_id not in (None, state.field_id)
        if state.revision < seen or has_other_field:  # What is held may no longer be true.
            self._keeps_files = False
            return False
        self._revision = max(self._revision, state.revision)
        self._keeps_files = state.epoch == self._epoch and state.phase != "settled"
        if state.epoch != self._epoch:
            return self._busy
        if state.phase == "settled":  # Its refunds are worth holding, but not with the field.
            return self._busy or bool(self._refunds and not self.rankings.begun)
        if state.phase == "cancelled":
            return bool(self._refunds)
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
        state = await self._ledger.write(lambda s: transitions.name_field(s, self._id, self._epoch))
        self.field_id = state.field_id
        self.intake.forget_ids()
        self._roster = Roster()
        self._folder = folder = SharedFolder(self._settings.contest_dir, f"{state.format}-{state.field_id}")
        with metrics.JOB_SECONDS.labels("load").time():
            image = await stored_field.open_field(
                self._ledger, state, folder, self._long_jobs, self.rankings.report
            )
        field = Field.of(image.arrays)
        if state.teams is None:
            await self._ledger.write(
                lambda s: transitions.note_size(s, self._id, self._epoch, len(field.team_ids), field.entries)
            )
        if not state.field_is_whole and sum(state.records.values()) >= stored_field.MIN_STORED_RECORDS:
            store = partial(self._store, state, image)
            self._tasks.keep_running("store field", store, restart_after_s=self._settings.check_interval_s)
        self._field_bytes = len(image.data)
        metrics.FIELD_BYTES.inc(self._field_bytes)
        return Rankings(field, state.rules, folder, self._tasks)

    async def _store(self, state: MatchState, image: Image) -> None:
        started = monotonic()
        await stored_field.store_field(self._ledger, state, image)
        metrics.JOB_SECONDS.labels("store").observe(monotonic() - started)

    async def _settle(self) -> Settlement:
        async with self._long_jobs:
            state = await self._ledger.read(lambda session: transitions.current(session, self._id))
            if len(state.settlements) >= self._settles_as:  # Another coordinator was quicker.
                return state.settled_as(self._settles_as)
            with metrics.JOB_SECONDS.labels("settle").time():
                return await settle(self._ledger, state, self.settlement.report)
