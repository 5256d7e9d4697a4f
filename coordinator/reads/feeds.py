"""The live top. All who watch one page share one reader, and each takes only its latest result."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Hashable

from shardboard.errors import ResourceExhaustedError
from shardboard.types import Page

_INTERVAL_S = 0.25
_MAX_READS_PER_S = 400


class _Feed:
    def __init__(self, read: Callable[[], Awaitable[Page]], interval_s: Callable[[], float]) -> None:
        self._interval_s = interval_s
        self.watchers = 0
        self.page: Page | None = None
        self.changed = asyncio.Event()
        self.task = asyncio.create_task(self._follow(read))
        self.task.add_done_callback(lambda _: self.changed.set())

    async def _follow(self, read: Callable[[], Awaitable[Page]]) -> Exception:
        """Polling sees the writes of every coordinator, and costs the same however many there are."""
        while True:
            try:
                before, self.page = self.page, await read()
            except Exception as fault:
                return fault
            if _differs(self.page, before):
                self.changed.set()
                self.changed = asyncio.Event()
            await asyncio.sleep(self._interval_s())


class Feeds:
    def __init__(self, max_watchers: int) -> None:
        self._feeds: dict[Hashable, _Feed] = {}
        self._room = max_watchers

    def _interval_s(self) -> float:
        """Many different pages are read less often, and do not crowd out other calls."""
        return max(_INTERVAL_S, len(self._feeds) / _MAX_READS_PER_S)

    async def watch(self, key: Hashable, read: Callable[[], Awaitable[Page]]) -> AsyncGenerator[Page, None]:
        if not self._room:
            raise ResourceExhaustedError("too many are watching already; retry later")
        feed = self._feeds.get(key)
        if not feed or feed.task.done():
            feed = self._feeds[key] = _Feed(read, self._interval_s)
        feed.watchers += 1
        self._room -= 1
        try:
            shown = None
            while not feed.task.done():
                if feed.page and _differs(feed.page, shown):
                    shown = feed.page
                    yield shown
                else:
                    await feed.changed.wait()
            raise feed.task.result()
        finally:
            feed.watchers -= 1
            self._room += 1
            if not feed.watchers:
                feed.task.cancel()
                if self._feeds.get(key) is feed:
                    del self._feeds[key]


def _differs(page: Page, other: Page | None) -> bool:
    return other is None or (page.window, page.entries) != (other.window, other.entries)
