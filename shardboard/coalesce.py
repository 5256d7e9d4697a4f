"""Batching with no timer: what arrives while a batch is in flight forms the next one."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from math import inf
from time import monotonic
from typing import Generic, TypeVar

from shardboard.errors import ResourceExhaustedError, UnavailableError

Item = TypeVar("Item")
Result = TypeVar("Result")


class Coalescer(Generic[Item, Result]):
    """Turns single calls into calls of `run`, which returns a result or an exception for each item.

    Sizes are in weight: an item that is itself a batch weighs its length. Every item is handled by
    a call that starts after it was submitted, and one whose caller gave up while it waited is dropped.
    A new item is refused at once if `max_queued` wait, or if the oldest has waited for `max_wait_s` and the
    next batch has no room. That bounds the wait of those who are admitted.
    """

    def __init__(
        self,
        run: Callable[[list[Item]], Awaitable[Sequence[Result | Exception]]],
        *,
        max_batch: int,
        max_queued: int,
        max_wait_s: float = inf,
        max_in_flight: int = 1,
    ) -> None:
        self._run = run
        self.max_batch = max_batch
        self._max_queued = max_queued
        self._max_wait_s = max_wait_s
        self._max_in_flight = max_in_flight
        self._queue: deque[tuple[Item, int, asyncio.Future[Result], float]] = deque()
        self._queued = 0
        self._workers: set[asyncio.Task[None]] = set()
        self._running = 0
        self._starting = False

    def submit(self, item: Item, weight: int = 1, *, admitted: bool = False) -> asyncio.Future[Result]:
        """An `admitted` item continues a call that has begun, and is never refused."""
        if not admitted:
            self.check_room(weight)
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._queue.append((item, weight, future, monotonic()))
        self._queued += weight
        if not self._starting:
            self._start_worker()
        return future

    def check_room(self, weight: int) -> None:
        queued, queue = self._queued + weight, self._queue
        overdue = queued > self.max_batch and queue and monotonic() - queue[0][3] > self._max_wait_s
        if queued > self._max_queued or overdue:
            raise ResourceExhaustedError(f"{self._queued} items are waiting already; slow down and retry")

    @property
    def idle(self) -> bool:
        return not self._running

    async def aclose(self) -> None:
        """Stops the batches in flight, and fails their callers and those still waiting."""
        waiting = [future for _, _, future, _ in self._queue]
        self._queue.clear()
        self._queued = 0
        _settle(waiting, [UnavailableError("shutting down")] * len(waiting))
        for worker in self._workers:
            worker.cancel()
        await asyncio.gather(*self._workers, return_exceptions=True)

    def _start_worker(self) -> None:
        if self._running < self._max_in_flight:
            self._running += 1
            self._starting = True
            worker = asyncio.create_task(self._work())
            self._workers.add(worker)
            worker.add_done_callback(self._workers.discard)

    async def _work(self) -> None:
        self._starting = False
        try:
            while self._queue:
                items, futures = self._take_batch()
                if self._queue and not self._starting:
                    self._start_worker()
                if items:
                    await run_batch(self._run, items, futures)
                    # Lets the callers just answered join the next batch.
                    await asyncio.sleep(0)
        finally:
            self._running -= 1

    def _take_batch(self) -> tuple[list[Item], list[asyncio.Future[Result]]]:
        items: list[Item] = []
        futures = []
        queue, room = self._queue, self.max_batch
        while queue and (queue[0][1] <= room or not items):
            item, weight, future, _ = queue.popleft()
            self._queued -= weight
            if not future.done():
                room -= weight
                items.append(item)
                futures.append(future)
        return items, futures


async def run_batch(
    run: Callable[[list[Item]], Awaitable[Sequence[Result | Exception]]],
    items: list[Item],
    futures: list[asyncio.Future[Result]],
) -> None:
    """Gives each item's future its result or error, however `run` ends."""
    try:
        _settle(futures, await run(items))
    except Exception as error:
        _settle(futures, [error] * len(futures))
    except asyncio.CancelledError:
        _settle(futures, [UnavailableError("shutting down")] * len(futures))
        raise


def _settle(futures: list[asyncio.Future[Result]], results: Sequence[Result | Exception]) -> None:
    for future, result in zip(futures, results, strict=True):
        if future.done():
            continue
        if isinstance(result, Exception):
            future.set_exception(result)
        else:
            future.set_result(result)


def shared_call(call: Callable[[], Awaitable[Result]]) -> Coalescer[None, Result]:
    """One call in flight. All who ask while it runs share the next, so none gets an older answer."""

    async def run(callers: list[None]) -> list[Result]:
        return [await call()] * len(callers)

    return Coalescer(run, max_batch=2**20, max_queued=2**20)
