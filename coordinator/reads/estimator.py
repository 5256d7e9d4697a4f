"""A board's histogram in this coordinator: a checkpoint from the ledger, kept current from the log."""

import asyncio
import threading
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple, TypeVar

import numpy as np

from coordinator.base import metrics
from coordinator.context import Context
from coordinator.ledger import Checkpoint, Session
from coordinator.model.state import existing
from coordinator.projection.board import Projection
from histogram import Histogram, Sketch
from histogram.estimate import Keys
from shardboard.coalesce import shared_call
from shardboard.errors import UnavailableError

T = TypeVar("T")

_ABSENT = 2**62
_MAX_AGE_S = 1.0
# The promised error of 0.05% must cover both the sketch's own and the changes since the snapshot.
_RECOUNT_AT_ERROR = 0.00035
_MAX_UNSEEN = 0.0001
_QUICK_RECOUNT_PLAYERS = 500_000
_CHUNK = 500_000


class Snapshot(NamedTuple):
    histogram: Histogram
    position: int
    taken_at: float


class Estimator:
    def __init__(self, context: Context, projection: Projection) -> None:
        self._ledger = context.ledger
        self._projection = projection
        self._board_id = projection.state.id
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
        snapshot = self._snapshot
        if self._refreshes.idle and (not snapshot or monotonic() - snapshot.taken_at > _MAX_AGE_S):
            self._refreshes.submit(None).add_done_callback(asyncio.Future.exception)
        return snapshot.histogram.key_near(rank) if snapshot else None

    @property
    def needs_recount(self) -> bool:
        """Whether so many changes have passed through the sketch that the scores need counting anew."""
        return self._sketch.max_error > _RECOUNT_AT_ERROR * self._sketch.total

    async def save(self) -> int:
        """Stores the sketch, so that the log before it can be trimmed. Returns its log position."""

        def take_checkpoint(session: Session) -> Checkpoint:
            self._catch_up(session)
            return Checkpoint(self._position, self._counted_at, self._sketch.to_bytes())

        checkpoint = await self._read_exclusively(take_checkpoint)
        await self._store(checkpoint)
        return checkpoint.position

    async def recount(self) -> None:
        """Replaces the stored sketch. Every coordinator takes it up at its next refresh."""
        await self._read_exclusively(self._catch_up)
        if self.needs_recount:
            await self._store(await self._count_in_steps())
            await self._read_exclusively(self._catch_up)

    async def _count_in_steps(self) -> Checkpoint:
        """Counts a chunk in each transaction, because one long snapshot would slow every commit."""
        sketch, last, position = Sketch(), "", 0

        def step(session: Session) -> bool:
            nonlocal last, position
            head = existing(session.board(self._board_id)).head
            while last and position < head:  # Apply the log to the players who are counted already.
                changes = session.changes(self._board_id, position, head, _CHUNK)
                if changes.start != position or changes.end == position:
                    raise UnavailableError("the log no longer reaches back to the recount")
                counted = np.array([player <= last for player in changes.players])
                _apply(sketch, _array(changes.old_keys)[counted], _array(changes.new_keys)[counted])
                position = changes.end
            position = head
            keys, last = session.bare_keys_after(self._board_id, last, _CHUNK)
            sketch.update(np.array(keys, np.int64))
            return bool(keys)

        while await self._ledger.read(step):
            pass
        return Checkpoint(position, position, sketch.to_bytes())

    async def _store(self, checkpoint: Checkpoint) -> None:
        def store(session: Session) -> None:
            log_start = existing(session.board_record(self._board_id)).log_start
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
        state = existing(session.board(self._board_id))
        if state.storage == "archived":
            raise UnavailableError("the window has just been archived")
        recounted = session.checkpoint_positions(self._board_id)[1] > self._counted_at
        restored, self._restores = state.restores != self._restores, state.restores
        if recounted or restored or not state.log_start <= self._position <= state.head:
            stored = session.checkpoint(self._board_id)
            usable = stored is not None and state.log_start <= stored.position <= state.head
            self._load(stored if stored and usable else self._count_at_once(session))
        while self._position < state.head:
            changes = session.changed_keys(self._board_id, self._position, _CHUNK)
            if changes.end == self._position:
                raise UnavailableError("the log ends before the board's head")
            _apply(self._sketch, _array(changes.old_keys), _array(changes.new_keys))
            self._position = changes.end
        if self.needs_recount and state.players <= _QUICK_RECOUNT_PLAYERS:
            self._load(self._count_at_once(session))

    def _load(self, checkpoint: Checkpoint) -> None:
        self._sketch = Sketch.from_bytes(checkpoint.sketch)
        self._position, self._counted_at = checkpoint.position, checkpoint.counted_at

    def _count_at_once(self, session: Session) -> Checkpoint:
        head, sketch, last = existing(session.board(self._board_id)).head, Sketch(), ""
        while True:
            keys, last = session.bare_keys_after(self._board_id, last, _CHUNK)
            if not keys:
                return Checkpoint(head, head, sketch.to_bytes())
            sketch.update(np.array(keys, np.int64))


def _apply(sketch: Sketch, old: Keys, new: Keys) -> None:
    changed = old != new
    sketch.update(new[changed & (new != _ABSENT)], old[changed & (old != _ABSENT)])


def _array(keys: list[int | None]) -> Keys:
    """Converts through doubles, which hold every key exactly and accept None without a loop in Python."""
    return np.nan_to_num(np.array(keys, np.float64), nan=_ABSENT).astype(np.int64)
