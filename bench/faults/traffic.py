"""What the clients of one board do: under a fault, in a quiet moment, and at the end."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import cycle
from typing import Protocol, TypeAlias

import numpy as np

from bench.faults.board import Batch, Board, Shape
from bench.faults.checks import falls
from bench.faults.history import ALL_TIME, View
from bench.faults.moderator import Moderator
from bench.faults.rig import Caller, Callers
from bench.faults.tally import Tally
from bench.population import Ints
from shardboard.limits import MAX_PAGE

Read: TypeAlias = Callable[[], Awaitable[bool]]
"""Makes a call, checks its answer, and returns whether there was one."""

_BATCH_PLAYERS = 10
_HOT_PLAYERS = 40
_MODERATED_EVERY = 5
_MAX_STEP = 20_000
_PAGE = 20
_SAMPLE = 40
_REPEAT_SHARE = 0.2
_ONE_BY_ONE_SHARE = 0.25
_KEPT_BATCHES = 200
_SURGE_SHARE = 0.1
_QUIET_MOMENTS_IN_A_SEASON = 5


class Traffic(Protocol):
    async def create(self, callers: Callers) -> None: ...

    async def round(self, callers: Callers) -> bool:
        """Writes and reads. A round is clean if all calls were answered and no write is left in doubt."""

    def quiet_reads(self, callers: Callers) -> list[Read]:
        """What to ask while nothing is written."""

    async def end_quiet(self, callers: Callers) -> None: ...

    def ledger_audit(self, callers: Callers) -> list[Read]:
        """The calls that compare all that the ledger has with the history."""

    def redis_audit(self, callers: Callers) -> list[Read]:
        """The same for Redis."""


class BoardTraffic:
    def __init__(self, shape: Shape, rng: np.random.Generator, tally: Tally) -> None:
        self.board = Board(shape, rng, tally)
        self._history, self._rng, self._tally = self.board.history, rng, tally
        everyone = np.arange(shape.players)
        self._scorers = everyone[everyone % _MODERATED_EVERY > 0]
        self._moderator = Moderator(self.board, everyone[::_MODERATED_EVERY], rng)
        self._unknown: deque[Batch] = deque()
        self._done: deque[Batch] = deque(maxlen=_KEPT_BATCHES)
        self._ends_a_season = cycle([False] * (_QUIET_MOMENTS_IN_A_SEASON - 1) + [True])

    async def create(self, callers: Callers) -> None:
        await self.board.create(callers.writers[0])

    async def round(self, callers: Callers) -> bool:
        views = [View(), self._any_view()][:: self._rng.choice([1, -1])]
        calls = [
            self._write_and_read(w, callers.reader, v) for w, v in zip(callers.writers, views, strict=True)
        ]
        calls.append(self._read_anything(self._any(callers.everyone)))
        moderating = self._moderator.act(self._any(callers.writers))
        answered, _ = await asyncio.gather(asyncio.gather(*calls), moderating)
        return all(answered) and not self._unknown and self._moderator.is_idle

    def quiet_reads(self, callers: Callers) -> list[Read]:
        """Asks for every player who has changed, since a write that Redis lacks shows nowhere else."""
        board, changed = self.board, self._changed()
        reads: list[Read] = []
        for view in board.views:
            via = self._any(callers.everyone)
            players = changed if view == View() else self._sample(changed, _SAMPLE)
            reads.append(partial(board.rank, via, view, players, board.exact_mode()))
        for via in callers.everyone:
            reads.append(partial(board.rank, via, View(), self._sample(changed, _SAMPLE), "approx"))
            reads.append(self._any_page(via))
        return reads

    async def end_quiet(self, callers: Callers) -> None:
        """A season that ends here is archived during the next fault."""
        self._history.changes.clear()
        if next(self._ends_a_season):
            await self.board.start_season(self._any(callers.writers))

    def ledger_audit(self, callers: Callers) -> list[Read]:
        return [partial(self.board.export, callers.reader, view) for view in self.board.views]

    def redis_audit(self, callers: Callers) -> list[Read]:
        board = self.board
        reads: list[Read] = [partial(board.verify, callers.writers[0])]
        for view, via in zip(board.views, cycle(reversed(callers.everyone))):
            for first in range(0, board.players, MAX_PAGE):
                players = np.arange(first, min(first + MAX_PAGE, board.players))
                reads.append(partial(board.rank, via, view, players, board.exact_mode()))
            for first in range(0, board.exact_top, MAX_PAGE):
                reads.append(
                    partial(board.page, via, view, first + 1, min(MAX_PAGE, board.exact_top - first))
                )
        return reads

    def new_batch(self) -> Batch:
        """Half are hot players, so that the two writers often change the same one at once."""
        among = self._scorers[:_HOT_PLAYERS], self._scorers
        players = np.unique([self._rng.choice(some, _BATCH_PLAYERS // 2) for some in among])
        return self.board.new_batch(players, self._rng.integers(1, _MAX_STEP, len(players)))

    def surge(self) -> Batch:
        """Takes players from far down past the leader, which overfills a range board's first band."""
        scores, rising = self._history.scores[ALL_TIME], self._scorers[np.logical_not(falls(self._scorers))]
        players = rising[np.argsort(scores[rising])[: int(_SURGE_SHARE * len(scores))]]
        leads = self._rng.integers(1, 10 * _MAX_STEP, len(players))
        return self.board.new_batch(players, scores.max() - scores[players] + leads)

    async def write(self, via: Caller, batch: Batch) -> bool:
        """Returns whether it is visible. A batch whose fate is unknown is sent again in a later round."""
        is_small = len(batch.events) <= _BATCH_PLAYERS
        one_by_one = is_small and self._rng.random() < _ONE_BY_ONE_SHARE
        visible = await self.board.submit(via, batch, one_by_one=one_by_one)
        if visible is None:
            self._unknown.append(batch)
        elif is_small:
            self._done.append(batch)
        return bool(visible)

    async def _write_and_read(self, writer: Caller, reader: Caller, view: View) -> bool:
        """Guarantee 2. A writer would wait for its own commit, so only another can show a false `visible`."""
        batch = self._next_batch()
        if not await self.write(writer, batch):
            return False
        answered = await self.board.rank(reader, view, batch.change.players, self.board.exact_mode())
        self._tally.counts["visible writes read back"] += answered
        return answered

    def _next_batch(self) -> Batch:
        if self._unknown:
            return self._unknown.popleft()
        if self._done and self._rng.random() < _REPEAT_SHARE:
            return self._done[self._rng.integers(len(self._done))]
        return self.new_batch()

    async def _read_anything(self, via: Caller) -> bool:
        """A lookup of one player can succeed while a shard is away, and so gets as far as the count."""
        if self._rng.random() < 0.4:
            return await self._any_page(via)()
        players = self._sample(self._changed(), self._rng.choice([1, _SAMPLE]))
        mode = "approx" if self._rng.random() < 0.5 else self.board.exact_mode()
        return await self.board.rank(via, self._any_view(), players, mode)

    def _any_page(self, via: Caller) -> Read:
        """Or any player's neighbours, which a tiered board has only for its leaders."""
        view = self._any_view()
        if self.board.layout != "tiered" and self._rng.random() < 0.4:
            return partial(self.board.neighbours, via, view, int(self._rng.choice(self._changed())))
        last_start = min(self.board.exact_top - _PAGE, self._history.present[view.window].sum() + 1)
        first_row = 1 if self._rng.random() < 0.3 else int(self._rng.integers(last_start)) + 1
        return partial(self.board.page, via, view, first_row, _PAGE)

    def _changed(self) -> Ints:
        return np.unique(np.concatenate([self._scorers[:1], *(c.players for c in self._history.changes)]))

    def _sample(self, players: Ints, count: int) -> Ints:
        return self._rng.permutation(players)[:count]

    def _any_view(self) -> View:
        views = self.board.views
        return View() if self._rng.random() < 0.25 else views[self._rng.integers(len(views))]

    def _any(self, callers: Sequence[Caller]) -> Caller:
        return callers[int(self._rng.integers(len(callers)))]
