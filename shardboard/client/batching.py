"""How `AsyncClient` turns concurrent calls into batches, with no task or timer per call. Not public API."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from itertools import accumulate, chain, pairwise
from time import monotonic
from typing import Generic, TypeAlias, TypeVar

from shardboard.coalesce import Coalescer
from shardboard.columns import EventColumns, ResultColumns
from shardboard.errors import ShardboardError
from shardboard.events import Row, rows_to_columns
from shardboard.types import SubmitResult

Item = TypeVar("Item")
Result = TypeVar("Result")
Results: TypeAlias = list[SubmitResult | ShardboardError]

# Small enough that a thousand callers make two batches, so that client and coordinator work at once.
_BATCH_ITEMS = 512
_BATCHES_IN_FLIGHT = 3
_MAX_QUEUED = 1_000_000
_SWEEP_S = 0.02


class Batcher(Generic[Item, Result]):
    """A coalescer whose callers each have a deadline, which counts their time in the queue."""

    def __init__(
        self,
        run: Callable[[list[Item]], Awaitable[Sequence[Result | Exception]]],
        timeout_s: float,
        timeout_error: Callable[[float], ShardboardError],
    ) -> None:
        self._coalescer = Coalescer(
            run, max_batch=_BATCH_ITEMS, max_queued=_MAX_QUEUED, max_in_flight=_BATCHES_IN_FLIGHT
        )
        self._timeout_s = timeout_s
        self._timeout_error = timeout_error
        self._waiting: deque[tuple[float, asyncio.Future[Result]]] = deque()

    @property
    def idle(self) -> bool:
        return self._coalescer.idle

    def submit(self, item: Item, weight: int = 1) -> asyncio.Future[Result]:
        future = self._coalescer.submit(item, weight)
        if not self._waiting:
            future.get_loop().call_later(_SWEEP_S, self._sweep)
        self._waiting.append((monotonic(), future))
        return future

    async def aclose(self) -> None:
        await self._coalescer.aclose()

    def _sweep(self) -> None:
        """All callers have the same timeout, so the oldest is always the next to run out."""
        waiting, overdue = self._waiting, monotonic() - self._timeout_s
        while waiting:
            since, future = waiting[0]
            if not future.done():
                if since > overdue:
                    future.get_loop().call_later(_SWEEP_S, self._sweep)
                    return
                future.set_exception(self._timeout_error(self._timeout_s))
            waiting.popleft()


class OrderedWriter:
    """Sends batches of events side by side, except that one waits for earlier ones with the same player."""

    def __init__(self, send: Callable[[EventColumns], Awaitable[ResultColumns]]) -> None:
        self._send = send
        self._in_flight: dict[asyncio.Event, set[str]] = {}

    async def write(self, calls: list[list[Row]]) -> list[Results]:
        events = rows_to_columns(list(chain.from_iterable(calls)))
        players, ended = set(events.player_ids), asyncio.Event()
        earlier = [event for event, others in self._in_flight.items() if not players.isdisjoint(others)]
        self._in_flight[ended] = players
        try:
            for event in earlier:
                await event.wait()
            results = (await self._send(events)).rows(events.player_ids)
        finally:
            del self._in_flight[ended]
            ended.set()
        return [results[start:end] for start, end in pairwise(accumulate(map(len, calls), initial=0))]
