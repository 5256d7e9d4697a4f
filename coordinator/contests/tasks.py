"""Work that outlives the call that started it."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from shardboard.errors import UnavailableError

T = TypeVar("T")


class Tasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._forget)
        return task

    async def join(self, task: asyncio.Task[T]) -> T:
        """A caller who gives up does not stop the task, and a task that is stopped fails its callers."""
        if not task.done():
            await asyncio.wait([task])
        if task.cancelled():
            raise UnavailableError("the coordinator has let go of the match; retry")
        return task.result()

    async def aclose(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled():
            task.exception()  # its callers, who report it, may all have gone
