"""The live top. All who watch one page share one reader, and each takes only its latest result."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Hashable
from functools import partial

from coordinator.base.tasks import Tasks, Work
from shardboard.errors import ResourceExhaustedError
from shardboard.types import Page

_INTERVAL_S = 0.25
_MAX_READS_PER_S = 400


class _Feed:
    def __init__(self, tasks: Tasks, read: Work[Page], interval_s: Callable[[], float]) -> None:
        self._interval_s = interval_s
        self.watchers = 0
        self.page: Page | None = None
        self.changed = asyncio.Event()
        self.task = tasks.call("watch", partial(self._follow, read))

    async def _follow(self, read: Work[Page]) -> None:
        """Polling sees the writes of every coordinator, and costs the same however many there are."""
        try:
            while True:
                before, self.page = self.page, await read()
                if _differs(self.page, before):
                    self.changed.set()
                    self.changed = asyncio.Event()
                await asyncio.sleep(self._interval_s())
        finally:
            self.changed.set()


class Feeds:
    def __init__(self, tasks: Tasks, max_watchers: int) -> None:
        self._tasks = tasks
        self._feeds: dict[Hashable, _Feed] = {}
        self._room = max_watchers

    async def aclose(self) -> None:
        await self._tasks.aclose()

    def _interval_s(self) -> float:
        """Many different pages are read less often, and do not crowd out other calls."""
        return max(_INTERVAL_S, len(self._feeds) / _MAX_READS_PER_S)

    async def watch(self, key: Hashable, read: Work[Page]) -> AsyncGenerator[Page, None]:
        if not self._room:
            raise ResourceExhaustedError("too many are watching already; retry later")
        feed = self._feeds.get(key)
        if not feed or feed.task.is_done:
            feed = self._feeds[key] = _Feed(self._tasks, read, self._interval_s)
        feed.watchers += 1
        self._room -= 1
        try:
            shown = None
            while not feed.task.is_done:
                if feed.page and _differs(feed.page, shown):
                    shown = feed.page
                    yield shown
                else:
                    await feed.changed.wait()
            await feed.task.result()  # raises what ended the feed
        finally:
            feed.watchers -= 1
            self._room += 1
            if not feed.watchers:
                feed.task.cancel()
                if self._feeds.get(key) is feed:
                    del self._feeds[key]


def _differs(page: Page, other: Page | None) -> bool:
    return other is None or (page.window, page.entries) != (other.window, other.entries)
