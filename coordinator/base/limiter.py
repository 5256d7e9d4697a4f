"""Limits how many reads run at once, and refuses new ones while the queue is both long and slow."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import monotonic

from shardboard.errors import ResourceExhaustedError


class ConcurrencyLimiter:
    def __init__(self, at_once: int, max_wait_s: float) -> None:
        self._at_once = at_once
        self._max_wait_s = max_wait_s
        self._permits = asyncio.Semaphore(at_once)
        self._waiting_since: dict[object, float] = {}

    @asynccontextmanager
    async def permit(self) -> AsyncIterator[None]:
        waiting, ticket, now = self._waiting_since, object(), monotonic()
        if len(waiting) >= self._at_once and now - next(iter(waiting.values())) > self._max_wait_s:
            raise ResourceExhaustedError(f"{len(waiting)} reads are waiting already; slow down and retry")
        waiting[ticket] = now
        try:
            await self._permits.acquire()
        finally:
            del waiting[ticket]
        try:
            yield
        finally:
            self._permits.release()
