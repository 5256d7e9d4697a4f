"""Load generators. Each draws ready-made items from an iterator, so a call costs it the same on any side.

Pass `itertools.cycle(ids)` as the items, and the same iterator again to go on where a run stopped.
"""

import asyncio
import gc
import signal
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter
from typing import Any, Generic, Self, TypeVar

import numpy as np
import uvloop
from msgspec import Struct
from numpy.typing import NDArray

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_MAX_OUTSTANDING = 50_000


class Latency(Struct, frozen=True, kw_only=True):
    calls: int
    p50_ms: float
    p99_ms: float
    max_ms: float

    @classmethod
    def of(cls, delays_s: Sequence[float]) -> Self:
        p50_ms, p99_ms, max_ms = (1000 * np.percentile(delays_s, [50, 99, 100], method="higher")).tolist()
        return cls(calls=len(delays_s), p50_ms=p50_ms, p99_ms=p99_ms, max_ms=max_ms)


class Run(Generic[Item, Answer]):
    """The calls of one measurement. `items`, `answers` and `delays_s` line up, for checking afterwards."""

    def __init__(self) -> None:
        self.items: list[Item] = []
        self.answers: list[Answer] = []
        self.delays_s: list[float] = []
        self.unsent_delays_s: list[float] = []
        """Open loop: calls given up under overload, and how late each was by the end."""
        self.elapsed_s = 0.0

    @property
    def per_s(self) -> float:
        """Calls a second. Multiply by the batch size for items."""
        return len(self.items) / self.elapsed_s

    @property
    def latency(self) -> Latency:
        return Latency.of(self.delays_s + self.unsent_delays_s)

    def record(self, item: Item, answer: Answer, since: float) -> float:
        now = perf_counter()
        self.items.append(item)
        self.answers.append(answer)
        self.delays_s.append(now - since)
        return now


async def closed_loop(
    call: Callable[[Item], Awaitable[Answer]], items: Iterator[Item], *, callers: int, seconds: float
) -> Run[Item, Answer]:
    """Peak throughput: each caller calls again as soon as it is answered. Its delays hide queueing."""
    run: Run[Item, Answer] = Run()

    async def caller() -> None:
        now = perf_counter()
        for item in items:
            now = run.record(item, await call(item), now)
            if now >= deadline:
                return

    with _timed(run) as started:
        deadline = started + seconds
        async with asyncio.TaskGroup() as group:
            for _ in range(callers):
                group.create_task(caller())
    return run


async def lone_calls(
    call: Callable[[Item], Awaitable[Answer]], items: Iterator[Item], *, seconds: float
) -> Run[Item, Answer]:
    """One call at a time, for the delay on an otherwise idle system."""
    return await closed_loop(call, items, callers=1, seconds=seconds)


def blocking_loop(
    call: Callable[[Item], Answer], items: Iterator[Item], *, seconds: float
) -> Run[Item, Answer]:
    """One blocking caller."""
    run: Run[Item, Answer] = Run()
    with _timed(run) as now:
        deadline = now + seconds
        for item in items:
            now = run.record(item, call(item), now)
            if now >= deadline:
                break
    return run


async def open_loop(
    call: Callable[[Item], Awaitable[Answer]], items: Iterator[Item], *, per_s: float, seconds: float
) -> Run[Item, Answer]:
    """Poisson arrivals that never wait for an answer. A delay counts from when its call was due.

    So a stall, here or in the server, is charged to every call it held up. That includes the event loop's
    timer, which is good to about a millisecond.
    """
    run: Run[Item, Answer] = Run()
    offsets_s, sent = _arrivals_s(per_s, seconds), 0

    async def one(item: Item, due: float) -> None:
        run.record(item, await call(item), due)

    with _timed(run) as started:
        schedule = (started + offsets_s).tolist()
        async with asyncio.TaskGroup() as group:
            for due, item in zip(schedule, items, strict=False):
                while (early_s := due - perf_counter()) > 0:  # noqa: ASYNC110
                    await asyncio.sleep(max(early_s, 0.001))  # uvloop would spin on anything shorter
                if sent - len(run.items) >= _MAX_OUTSTANDING:
                    break
                group.create_task(one(item, due))
                sent += 1
                if sent % 256 == 0:
                    await asyncio.sleep(0)  # even when behind, the calls made so far have to run
    run.unsent_delays_s = [max(0.0, started + run.elapsed_s - due) for due in schedule[sent:]]
    return run


async def shedding_loop(
    call: Callable[[Item], Awaitable[Answer]],
    items: Iterator[Item],
    *,
    per_s: float,
    seconds: float,
    in_flight: int,
) -> Run[Item, Answer]:
    """Like `open_loop`, but it drops the arrivals that find `in_flight` calls unanswered, so it ends on time.

    An arrival is dropped before it has an item, so what is served has the same mix as what is offered.
    """
    run: Run[Item, Answer] = Run()
    offsets_s, arrived, sent = _arrivals_s(per_s, seconds), 0, 0

    async def one(item: Item, due: float) -> None:
        run.record(item, await call(item), due)

    with _timed(run) as started:
        async with asyncio.TaskGroup() as group:
            while arrived < len(offsets_s):
                await asyncio.sleep(0.001)
                first, arrived = arrived, int(np.searchsorted(offsets_s, perf_counter() - started))
                room = in_flight - (sent - len(run.items))
                for offset_s in offsets_s[max(first, arrived - room) : arrived].tolist():
                    group.create_task(one(next(items), started + offset_s))
                    sent += 1
    return run


def _arrivals_s(per_s: float, seconds: float) -> NDArray[np.float64]:
    return np.sort(np.random.default_rng(0).uniform(0, seconds, max(1, round(per_s * seconds))))


def run_benchmark(main: Coroutine[Any, Any, Answer]) -> Answer:
    """Runs on uvloop. SIGTERM unwinds as Ctrl-C does, so that a stack is always taken down."""
    previous = signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    # A background job starts with SIGINT ignored, and asyncio takes over only the default handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return uvloop.run(main)
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def _timed(run: Run[Any, Any]) -> Iterator[float]:
    """The answers kept for checking must not cost either side a walk by the garbage collector."""
    gc.disable()
    started = perf_counter()
    try:
        yield started
    finally:
        run.elapsed_s = perf_counter() - started
        gc.enable()
