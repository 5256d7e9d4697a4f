"""Answers a layout's questions for an archived view, from the ledger. Any rank costs one chunk's read."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from itertools import accumulate, chain
from typing import ClassVar, NamedTuple, Self, TypeVar

from coordinator.ledger import Ledger, Session
from coordinator.model.state import UNWRITTEN, BoardState, existing
from sharding.keys import END, START, Point
from sharding.layout import Counts, Guess
from sharding.merge import Window

T = TypeVar("T")

_CHUNKS_AT_ONCE = 200


class _Directory(NamedTuple):
    version: tuple[int, int] | None
    bounds: list[Point]
    starts: list[int]
    """How many players come before each chunk, and then the total."""

    def chunk_at(self, position: int) -> int:
        return bisect_right(self.starts, position) - 1


class Archive:
    is_tiered: ClassVar[bool] = False

    def __init__(self, ledger: Ledger, view: BoardState) -> None:
        self._ledger = ledger
        self._view, self._id, self._chunks_id = view, view.id, view.chunks_id
        self._directory = _Directory(None, [START], [0, 0])

    async def lookup(self, players: list[str]) -> list[int | None]:
        found = await self._read(lambda session, _: session.keys(self._id, players))
        return list(map(found.get, players))

    async def key_of(self, player: str) -> int | None:
        return (await self.lookup([player]))[0]

    def shared(self) -> AbstractAsyncContextManager[Self]:
        return nullcontext(self)

    async def count_better(self, keys: list[int]) -> Counts:
        return await self._read(lambda s, d: Counts(self._count_better(s, d, keys), d.starts[-1]))

    async def window(self, anchor: Point, before: int, after: int, reach: int | None = None) -> Window:
        def read(session: Session, directory: _Directory) -> Window:
            _, bounds, starts = directory
            at = bisect_right(bounds, anchor) - 1
            index = starts[at] + bisect_left(session.views.chunks(self._chunks_id, [bounds[at]])[0], anchor)
            start, end = max(0, index - before), min(starts[-1], index + after)
            if start >= end:
                return Window([], 0, start, start + 1, starts[-1])
            first, last = directory.chunk_at(start), directory.chunk_at(end - 1)
            listed = list(
                chain.from_iterable(session.views.chunks(self._chunks_id, bounds[first : last + 1]))
            )
            points = listed[start - starts[first] : end - starts[first]]
            (better,) = self._count_better(session, directory, [points[0][0]])
            return Window(points, index - start, start, better + 1, starts[-1])

        return await self._read(read)

    async def locate(self, position: int, guess: Guess) -> tuple[Point, int]:
        directory = await self._read(lambda _, directory: directory)
        if position >= directory.starts[-1]:
            return END, 0
        at = directory.chunk_at(position)
        return directory.bounds[at], position - directory.starts[at]

    def _count_better(self, session: Session, directory: _Directory, keys: list[int]) -> list[int]:
        """`keys` must be ascending."""
        asked = defaultdict(list)
        for key in keys:
            asked[max(0, bisect_left(directory.bounds, (key, "")) - 1)].append(key)
        better, indexes = [], list(asked)
        for first in range(0, len(indexes), _CHUNKS_AT_ONCE):
            some = indexes[first : first + _CHUNKS_AT_ONCE]
            chunks = session.views.chunk_keys(self._chunks_id, [directory.bounds[at] for at in some])
            for at, chunk in zip(some, chunks, strict=True):
                better += [directory.starts[at] + bisect_left(chunk, key) for key in asked[at]]
        return better

    async def _read(self, work: Callable[[Session, _Directory], T]) -> T:
        def with_directory(session: Session) -> T:
            directory = self._directory
            if self._id != UNWRITTEN:
                state = existing(session.board(self._id)).check_rules_of(self._view)
                if directory.version != (version := (state.restores, state.head)):
                    bounds, sizes = session.views.chunk_sizes(self._chunks_id)
                    if bounds[:1] != [START]:  # The first chunk is not stored if it is empty.
                        bounds, sizes = [START, *bounds], [0, *sizes]
                    directory = self._directory = _Directory(version, bounds, [0, *accumulate(sizes)])
            return work(session, directory)

        return await self._ledger.read(with_directory)
