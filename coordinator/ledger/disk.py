"""Follows whether the ledger's disk is full, from the first write that fails until there is room again."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from coordinator.base import metrics
from shardboard.errors import UnavailableError

T = TypeVar("T")

PROBE_BYTES = 2**20
"""A disk with less room than this counts as full."""


class DiskFullError(UnavailableError):
    pass


class Disk:
    def __init__(self, take_space: Callable[[], Awaitable[None]]) -> None:
        """`take_space` briefly needs `PROBE_BYTES` of the disk, and raises `DiskFullError` without them."""
        self._take_space = take_space
        self._is_full = False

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
            self._note(is_full=True)
            raise

    async def look_for_room(self) -> None:
        """A write that succeeds proves nothing, since many change no row. So this asks for space itself."""
        if self._is_full and await self.has_room():
            self._note(is_full=False)

    def close(self) -> None:
        if self._is_full:
            self._note(is_full=False)

    def _note(self, *, is_full: bool) -> None:
        self._is_full = is_full
        metrics.LEDGER_FULL.set(is_full)
