"""The two shapes of stream: many requests answered in order, and a job that reports its progress."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Hashable, Sequence
from typing import Any, TypeVar

from coordinator.api.calls import public_error
from shardboard import wire
from shardboard.coalesce import Coalescer
from shardboard.errors import UnavailableError
from shardboard.types import Progress
from shardboard.wire_status import write_progress

Request = TypeVar("Request")
Response = TypeVar("Response")
Result = TypeVar("Result")

WINDOW = 1024
"""Requests that one stream may have read and not yet answered."""


async def answer_in_order(
    requests: AsyncIterator[Request],
    answer: Callable[[list[Request]], Awaitable[Sequence[Response]]],
    draining: asyncio.Event,
    weigh: Callable[[Request], int] = lambda _: 1,
) -> AsyncGenerator[Response, None]:
    """Reads ahead while a batch is being answered. One batch runs at a time, which keeps the order.

    A request with a large answer weighs more, and takes that many places in the window.
    """
    batches = Coalescer(answer, max_batch=WINDOW, max_queued=WINDOW)
    window = asyncio.Semaphore(WINDOW)
    pending: asyncio.Queue[tuple[asyncio.Future[Response], int] | None] = asyncio.Queue()

    async def read() -> None:
        await window.acquire()
        async for request in requests:
            weight = weigh(request)
            pending.put_nowait((batches.submit(request), weight))
            for _ in range(weight):
                await window.acquire()

    reader = asyncio.create_task(read())
    reader.add_done_callback(lambda _: pending.put_nowait(None))
    # A stream may stay open for ever, so a drain ends it once all that was read has its answer.
    drain = asyncio.create_task(draining.wait())
    drain.add_done_callback(lambda _: reader.cancel())
    try:
        while (oldest := await pending.get()) is not None:
            response, weight = oldest
            yield await response
            for _ in range(weight):
                window.release()
        if reader.cancelled():
            raise UnavailableError("the coordinator is shutting down; resend what has no answer")
        reader.result()
    finally:
        reader.cancel()
        drain.cancel()
        while not pending.empty():
            if unanswered := pending.get_nowait():
                unanswered[0].cancel()
        await batches.aclose()
        await asyncio.gather(reader, drain, return_exceptions=True)


async def answer_by_group(
    requests: list[Request],
    key: Callable[[Request], Hashable],
    answer: Callable[[list[Request]], Awaitable[Sequence[Response]]],
    outcome: Callable[..., Response],
    operation: str,
) -> list[Response]:
    """Answers the requests that share a key together. A group that fails spares the others."""
    groups: defaultdict[Hashable, list[int]] = defaultdict(list)
    for at, request in enumerate(requests):
        groups[key(request)].append(at)
    responses: list[Any] = [None] * len(requests)

    async def answer_group(positions: list[int]) -> None:
        try:
            answers = await answer([requests[at] for at in positions])
        except Exception as error:
            answers = [outcome(error=wire.write_error(public_error(error, operation)))] * len(positions)
        for at, response in zip(positions, answers, strict=True):
            responses[at] = response

    await asyncio.gather(*map(answer_group, groups.values()))
    return responses


async def report_job(
    start: Callable[..., Awaitable[Result]],
    response: Callable[..., Response],
    write_result: Callable[[Result], Any],
) -> AsyncGenerator[Response, None]:
    """Progress, then the result. A slow reader gets the latest progress and builds no queue."""
    latest: list[Progress] = []
    changed = asyncio.Event()

    def on_progress(progress: Progress) -> None:
        latest[:] = [progress]
        changed.set()

    job = asyncio.ensure_future(start(on_progress=on_progress))
    job.add_done_callback(lambda _: changed.set())
    try:
        while latest or not job.done():
            await changed.wait()
            changed.clear()
            if latest:
                yield response(progress=write_progress(latest.pop()))
        yield response(result=write_result(job.result()))
    finally:
        job.cancel()
        await asyncio.gather(job, return_exceptions=True)
