"""A board's histogram in this coordinator: a checkpoint from the ledger, kept current from the log."""

import asyncio
import threading
from collections.abc import Callable
from math import isqrt
from time import monotonic
from typing import NamedTuple, TypeVar

from coordinator.base import metrics
from coordinator.context import Context
from coordinator.ledger import Checkpoint, Session
from coordinator.model.state import existing
from coordinator.projection.board import Projection
from coordinator.reads import counting
from histogram import Histogram, Sketch
from shardboard.coalesce import shared_call
from shardboard.errors import UnavailableError

T = TypeVar("T")

_MAX_AGE_S = 1.0
_MAX_DENSITY_AGE_S = 30.0
# The promised error of 0.05% must cover both the sketch's own and the changes since the snapshot.
_RECOUNT_AT_ERROR = 0.00035
_MAX_UNSEEN = 0.0001
_QUICK_RECOUNT_PLAYERS = 500_000


class Snapshot(NamedTuple):
    histogram: Histogram
    position: int
    taken_at: float


class Estimator:
    def __init__(self, context: Context, projection: Projection) -> None:
        self._ledger = context.ledger
        self._projection = projection
        self._board_id, self._first_state = projection.state.id, projection.state
        self._refreshes = shared_call(self._refresh)
        self._task_lock = asyncio.Lock()
        self._thread_lock = threading.Lock()
        self._sketch = Sketch()
        self._position = self._counted_at = 0
        self._restores = projection.state.restores
        self._snapshot: Snapshot | None = None

    async def aclose(self) -> None:
        await self._refreshes.aclose()

    async def snapshot(self) -> Snapshot:
        snapshot = await self._recent_snapshot()
        metrics.HISTOGRAM_AGE.observe(monotonic() - snapshot.taken_at)
        return snapshot

    async def _recent_snapshot(self) -> Snapshot:
        snapshot, state = self._snapshot, self._projection.state
        if snapshot and state.head - snapshot.position <= _MAX_UNSEEN * state.players:
            age_s = monotonic() - snapshot.taken_at
            if age_s > _MAX_AGE_S / 2 and self._refreshes.idle:
                self._refreshes.submit(None).add_done_callback(asyncio.Future.exception)
            if age_s < _MAX_AGE_S:
                return snapshot
        for _ in range(3):  # The first refresh may be old already, if it had a long log to read.
            snapshot = await self._refreshes.submit(None)
            if monotonic() - snapshot.taken_at < _MAX_AGE_S:
                return snapshot
            metrics.HISTOGRAM_AGE.observe(monotonic() - snapshot.taken_at)
        raise UnavailableError("the histogram cannot keep up with the log")

    def guess_key(self, rank: int) -> int | None:
        """A key from which to search for that rank. It never waits, so it may use an old snapshot."""
        histogram = self._at_hand(_MAX_AGE_S)
        return histogram.key_near(rank) if histogram else None

    def guess_reach(self, key: int, count: int) -> int | None:
        """How far from `key` the next `count` players probably lie. It never waits either."""
        state = self._projection.state
        if state.active.shards == 1 or state.active.layout == "range":  # Few shards list any row.
            return None
        histogram = self._at_hand(_MAX_DENSITY_AGE_S)
        return histogram.reach(key, count + 2 * isqrt(count) + 3) if histogram else None

    def _at_hand(self, refresh_after_s: float) -> Histogram | None:
        snapshot = self._snapshot
        if self._refreshes.idle and (not snapshot or monotonic() - snapshot.taken_at > refresh_after_s):
            self._refreshes.submit(None).add_done_callback(asyncio.Future.exception)
        return snapshot.histogram if snapshot else None

    @property
    def needs_recount(self) -> bool:
        """Whether so many changes have passed through the sketch that the scores need counting anew."""
        return self._sketch.max_error > _RECOUNT_AT_ERROR * self._sketch.total

    async def checkpoint(self) -> Checkpoint:
        def take(session: Session) -> Checkpoint:
            self._catch_up(session)
            return Checkpoint(self._position, self._counted_at, self._sketch.to_bytes())

        return await self._read_exclusively(take)

    async def save(self) -> int:
        """Stores the sketch, so that the log before it can be trimmed. Returns its log position."""
        checkpoint = await self.checkpoint()
        await self._store(checkpoint)
        return checkpoint.position

    async def recount(self) -> None:
        """Replaces the stored sketch. Every coordinator takes it up at its next refresh."""
        await self._read_exclusively(self._catch_up)
        if self.needs_recount:
            await self._store(await self._count_in_steps())
            await self._read_exclusively(self._catch_up)

    async def _count_in_steps(self) -> Checkpoint:
        sketch = Sketch()
        count = counting.SteppedCount(await self._projection.peek(), sketch.update)
        while await self._ledger.read(count.step):
            pass
        return Checkpoint(count.position, count.position, sketch.to_bytes())

    async def _store(self, checkpoint: Checkpoint) -> None:
        def store(session: Session) -> None:
            log_start = (
                existing(session.board_record(self._board_id)).check_rules_of(self._first_state).log_start
            )
            position, counted_at = session.checkpoint_positions(self._board_id)
            is_newer = (checkpoint.counted_at, checkpoint.position) > (counted_at, position)
            if is_newer and checkpoint.position >= log_start:
                session.save_checkpoint(self._board_id, checkpoint)

        await self._ledger.write(store)

    async def _refresh(self) -> Snapshot:
        def take(session: Session) -> Snapshot:
            taken_at = monotonic()
            self._catch_up(session)
            return Snapshot(self._sketch.histogram(), self._position, taken_at)

        self._snapshot = await self._read_exclusively(take)
        return self._snapshot

    async def _read_exclusively(self, work: Callable[[Session], T]) -> T:
        def locked(session: Session) -> T:
            with self._thread_lock:  # A cancelled caller releases the task lock, but its thread runs on.
                return work(session)

        async with self._task_lock:
            return await self._ledger.read(locked)

    def _catch_up(self, session: Session) -> None:
        state = existing(session.board(self._board_id)).check_rules_of(self._first_state)
        if state.storage == "archived":
            raise UnavailableError("the window has just been archived")
        recounted = session.checkpoint_positions(self._board_id)[1] > self._counted_at
        restored, self._restores = state.restores != self._restores, state.restores
        if recounted or restored or not state.log_start <= self._position <= state.head:
            stored = session.checkpoint(self._board_id)
            usable = stored is not None and state.log_start <= stored.position <= state.head
            self._load(stored if stored and usable else self._count_at_once(session))
        while self._position < state.head:
            changes = session.changed_keys(self._board_id, self._position, counting.CHUNK)
            if changes.end == self._position:
                raise UnavailableError("the log ends before the board's head")
            self._sketch.update(*counting.added_and_removed(changes))
            self._position = changes.end
        if self.needs_recount and state.players <= _QUICK_RECOUNT_PLAYERS:
            self._load(self._count_at_once(session))

    def _load(self, checkpoint: Checkpoint) -> None:
        self._sketch = Sketch.from_bytes(checkpoint.sketch)
        self._position, self._counted_at = checkpoint.position, checkpoint.counted_at

    def _count_at_once(self, session: Session) -> Checkpoint:
        sketch = Sketch()
        count = counting.SteppedCount(existing(session.board(self._board_id)), sketch.update)
        while count.step(session):
            pass
        return Checkpoint(count.position, count.position, sketch.to_bytes())
