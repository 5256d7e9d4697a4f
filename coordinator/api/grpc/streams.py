"""What a handler sees of a call, and the two shapes of stream: requests answered in order, and a job."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Hashable, Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

from google.protobuf.message import Message

from coordinator.api.calls import public_error
from coordinator.api.tasks import fail_at_shutdown, race, task_group
from shardboard.coalesce import Coalescer
from shardboard.operations import Operations
from shardboard.types import Progress
from shardboard.wire.packed import write_error
from shardboard.wire.rpcs import PROGRESS, Rpc

Request = TypeVar("Request")
Response = TypeVar("Response", bound=Message)

WINDOW = 1024
"""Requests that one stream may have read and not yet answered."""


class Call(Protocol):
    operations: Operations
    """Those that the caller's key may use."""
    draining: asyncio.Event
    """Set when the server begins to shut down."""

    async def write(self, response: Message | bytes) -> None:
        """Sends the next response of a stream, and waits while the caller is behind."""


Handler: TypeAlias = Callable[[Call, Any], Awaitable[Message | bytes | None]]
"""Takes a request or an iterator of them. It returns its response, or writes those of a stream.

A response that is bytes has been encoded already.
"""


async def answer_in_order(
    call: Call,
    requests: AsyncIterator[Request],
    answer: Callable[[list[Request]], Awaitable[Sequence[Response]]],
    weigh: Callable[[Request], int] = lambda _: 1,
) -> None:
    """Reads ahead while a batch is being answered. One batch runs at a time, which keeps the order.

    A request with a large answer weighs more, and takes that many places in the window.
    """
    batches = Coalescer(answer, max_batch=WINDOW, max_queued=WINDOW)
    window = asyncio.Semaphore(WINDOW)
    pending: asyncio.Queue[tuple[asyncio.Future[Response], int] | Exception | None] = asyncio.Queue()

    async def read_requests() -> None:
        await window.acquire()
        async for request in requests:
            weight = weigh(request)
            pending.put_nowait((batches.submit(request), weight))
            for _ in range(weight):
                await window.acquire()

    async def read() -> None:
        """Queues the stream's end or error last, so that all that was read gets its answer first."""
        try:
            await race(read_requests(), fail_at_shutdown(call.draining, "resend what has no answer"))
            pending.put_nowait(None)
        except Exception as error:
            pending.put_nowait(error)

    try:
        async with task_group() as group:
            group.create_task(read())
            while isinstance(oldest := await pending.get(), tuple):
                response, weight = oldest
                await call.write(await response)
                for _ in range(weight):
                    window.release()
        if oldest:
            raise oldest
    finally:
        while not pending.empty():
            if isinstance(unanswered := pending.get_nowait(), tuple):
                unanswered[0].cancel()
        await batches.aclose()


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
            answers = [outcome(error=write_error(public_error(error, operation)))] * len(positions)
        for at, response in zip(positions, answers, strict=True):
            responses[at] = response

    await asyncio.gather(*map(answer_group, groups.values()))
    return responses


async def report_job(call: Call, start: Callable[..., Coroutine[Any, Any, object]], rpc: Rpc) -> None:
    """Writes progress, then the result. A slow reader gets the latest progress and builds no queue."""
    latest: list[Progress] = []
    changed = asyncio.Event()

    def on_progress(progress: Progress) -> None:
        latest[:] = [progress]
        changed.set()

    async with task_group() as group:
        job = group.create_task(start(on_progress=on_progress))
        job.add_done_callback(lambda _: changed.set())
        while latest or not job.done():
            await changed.wait()
            changed.clear()
            if latest:
                await call.write(rpc.response_type(progress=PROGRESS.write(latest.pop())))
    await call.write(rpc.response_type(result=rpc.result.write(job.result())))
