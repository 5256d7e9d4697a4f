"""Tells a PostgreSQL that hangs from one that is slow.

The kernel of a frozen server still acknowledges packets, so no TCP timeout ever fires. A limit on each
transaction would fail long but healthy ones. So when a call is slow, the watchdog pings the server on a
spare connection, and calls fail only if nothing at all is answered.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager

from shardboard.errors import UnavailableError

_TICK_S = 0.25
# Silence is counted in ticks, not read from a clock, so a pause of this process is not blamed on the server.
_SILENT_TICKS = 8


class Watchdog:
    def __init__(self, ping: Callable[[], Future[None]], disconnect: Callable[[], None]) -> None:
        self._ping = ping
        self._disconnect = disconnect
        self._calls: set[asyncio.Timeout] = set()
        self._last_ping: Future[None] | None = None
        self._ticking = self._stopped = False
        self._silent_ticks = 0

    def stop(self) -> None:
        self._stopped = True

    def note_answer(self) -> None:
        """Any thread may call it."""
        self._silent_ticks = 0

    @asynccontextmanager
    async def watch(self) -> AsyncIterator[asyncio.Timeout]:
        """Ends the block with `UnavailableError` if the server hangs."""
        try:
            async with asyncio.timeout(None) as call:
                self._calls.add(call)
                if not self._ticking:
                    self._schedule_tick()
                try:
                    yield call
                finally:
                    self._calls.discard(call)
        except TimeoutError:
            raise UnavailableError("the ledger does not answer") from None

    def _schedule_tick(self) -> None:
        self._ticking = bool(self._calls)
        if self._ticking:
            asyncio.get_running_loop().call_later(_TICK_S, self._tick, set(self._calls))

    def _tick(self, earlier_calls: set[asyncio.Timeout]) -> None:
        slow_calls = earlier_calls & self._calls
        if self._last_ping and not self._last_ping.done():
            self._silent_ticks += 1
            if self._silent_ticks == _SILENT_TICKS:
                # This frees the threads, and lets them connect to another host if the URL lists one.
                self._disconnect()
        else:
            self._silent_ticks = 0
            if slow_calls and not self._stopped:
                self._last_ping = self._ping()
        if self._silent_ticks >= _SILENT_TICKS:
            self._calls -= slow_calls
            for call in slow_calls:
                call.reschedule(0)
        self._schedule_tick()
