"""The order of a live match's large contests. A version is only its points: ranks follow from the field."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from typing import IO, TypeAlias

import numpy as np

from coordinator.base.tasks import Task, Tasks
from coordinator.contests.field import Field
from coordinator.contests.images import Image, write_image
from coordinator.contests.lineups import Scorer
from coordinator.contests.ranking import Ranking, gather_lineups, rank_contests, ranking_in, ranking_parts
from coordinator.contests.shared import SharedFolder
from coordinator.model.match import MatchRules

MAX_SMALL_CONTEST = 4_096
"""Up to this size a contest is ranked when it is read, which takes well under a millisecond."""

# A worker maps the served version and the next. The host keeps one more, for the workers that lag.
_MAPPED_VERSIONS, _SHARED_VERSIONS = 2, 3
_PRIVATE_ROWS = 2**24
# Several times slower than ranking should be, for how long to wait for another worker's.
_LEAST_PATIENCE_S, _SLOW_ROWS_PER_S = 1, 5_000_000

_Key: TypeAlias = tuple[bytes, int]
"""Points, and a contest."""


class Rankings:
    """The newest versions are ranked whole, once for each host. A worker ranks any other as it is read.

    They are kept by their points, so a ball that changes no points costs nothing.
    """

    def __init__(self, field: Field, rules: MatchRules, folder: SharedFolder, tasks: Tasks) -> None:
        self.field = field
        self.rules = rules
        self._folder = folder
        self._tasks = tasks
        sizes = np.diff(field.teams_in.starts)
        large = np.flatnonzero(sizes > MAX_SMALL_CONTEST)
        self.large = {contest: number for number, contest in enumerate(large.tolist())}
        self._rows = int(sizes[large].sum())
        self._gathered: Image | None = None
        self._prepared: dict[bytes, Task[Image]] = {}
        self._room = max(_PRIVATE_ROWS, 2 * int(sizes.max(initial=0)))
        self._cached: OrderedDict[_Key, Ranking] = OrderedDict()
        self._pending: dict[_Key, Task[dict[int, Ranking]]] = {}

    async def prepare(self, points: bytes) -> None:
        if not self.large:
            return
        if not (task := self._prepared.pop(points, None)) or task.has_failed:
            task = self._tasks.call("rank contests", partial(self._share, points))
        self._prepared[points] = task
        if len(self._prepared) > _MAPPED_VERSIONS:
            del self._prepared[next(iter(self._prepared))]
        await task.result()

    async def of(self, points: bytes, contests: list[int]) -> dict[int, Ranking]:
        if not contests:
            return {}
        task = self._prepared.get(points)
        image = await task.result() if task and not task.has_failed else self._folder.find(_name(points))
        if not image:
            return await self._private(points, contests)
        return {contest: ranking_in(image.arrays, self.large[contest]) for contest in contests}

    async def _share(self, points: bytes) -> Image:
        # With more rows than distinct line-ups, scoring each line-up once is the quicker way.
        if not self._gathered and self._rows <= len(self.field.lineups):
            self._gathered = await self._find_or_make(f"lineups-{MAX_SMALL_CONTEST}", self._write_lineups)
        image = await self._find_or_make(_name(points), partial(self._write_rankings, points))
        self._tasks.start(
            "drop rankings", lambda: asyncio.to_thread(self._folder.keep_newest, "ranks", _SHARED_VERSIONS)
        )
        return image

    async def _find_or_make(self, name: str, write: Callable[[IO[bytes]], None]) -> Image:
        patience_s = _LEAST_PATIENCE_S + self._rows / _SLOW_ROWS_PER_S
        return await self._folder.find_or_make(name, lambda file: asyncio.to_thread(write, file), patience_s)

    def _write_lineups(self, file: IO[bytes]) -> None:
        write_image(file, {"lineups": gather_lineups(self.field, list(self.large))})

    def _write_rankings(self, points: bytes, file: IO[bytes]) -> None:
        gathered = self._gathered.arrays["lineups"] if self._gathered else None
        ranked = rank_contests(self.field, Scorer(self.rules, points), list(self.large), gathered)
        write_image(file, ranking_parts(ranked))

    async def _private(self, points: bytes, contests: list[int]) -> dict[int, Ranking]:
        """Callers that need the same ranking share the work."""
        found, absent, awaited = {}, [], set()
        for contest in contests:
            if (key := (points, contest)) in self._cached:
                self._cached.move_to_end(key)
                found[contest] = self._cached[key]
            elif key in self._pending:
                awaited.add(self._pending[key])
            else:
                absent.append(contest)
        if absent:
            awaited.add(task := self._tasks.call("rank contests", partial(self._rank, points, absent)))
            self._pending |= {(points, contest): task for contest in absent}
        for task in awaited:
            found |= await task.result()
        return found

    async def _rank(self, points: bytes, contests: list[int]) -> dict[int, Ranking]:
        try:
            ranked = await asyncio.to_thread(rank_contests, self.field, Scorer(self.rules, points), contests)
        finally:
            for contest in contests:
                del self._pending[points, contest]
        for contest, ranking in zip(contests, ranked, strict=True):
            self._cached[points, contest] = ranking
            self._room -= len(ranking.teams)
        while self._room < 0:
            self._room += len(self._cached.popitem(last=False)[1].teams)
        return dict(zip(contests, ranked, strict=True))


def _name(points: bytes) -> str:
    """It covers all that the file depends on besides the field."""
    return f"ranks-{MAX_SMALL_CONTEST}-{sha256(points).hexdigest()}"
