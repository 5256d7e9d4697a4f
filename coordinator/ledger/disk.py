"""Follows whether the ledger's disk is full, from the first write that fails until there is room again."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from coordinator.base import metrics
from shardboard.errors import ShardboardError, UnavailableError

T = TypeVar("T")

PROBE_BYTES = 2**20
"""A disk with less room than this counts as full."""

_PROBE_EVERY_S = 2.0


class DiskFullError(UnavailableError):
    pass


class Disk:
    def __init__(self, take_space: Callable[[], Awaitable[None]]) -> None:
        """`take_space` briefly needs `PROBE_BYTES` of the disk, and raises `DiskFullError` without them."""
        self._take_space = take_space
        self._waiting: asyncio.Task[None] | None = None

    async def has_room(self) -> bool:
        try:
            await self.watch(self._take_space())
        except DiskFullError:
            return False
        return True

    async def watch(self, write: Awaitable[T]) -> T:
        try:
            return await write
        except DiskFullError:
            if not self._waiting or self._waiting.done():
                metrics.LEDGER_FULL.set(1)
                self._waiting = asyncio.create_task(self._wait_for_room())
            raise

    async def _wait_for_room(self) -> None:
        """A write that succeeds proves nothing, since many change no row. So this asks for space itself."""
        while True:
            await asyncio.sleep(_PROBE_EVERY_S)
            with suppress(ShardboardError):
                await self._take_space()
                return metrics.LEDGER_FULL.set(0)

    async def aclose(self) -> None:
        if self._waiting:
            self._waiting.cancel()
            await asyncio.wait([self._waiting])
            metrics.LEDGER_FULL.set(0)
