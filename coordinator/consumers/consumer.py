"""Takes batches of messages to a coordinator, and acknowledges each once the ledger has it.

A crash between those two steps has the batch delivered again. Its events have ids, so they count once.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from time import time
from typing import Generic, TypeVar

from coordinator.consumers import metrics
from coordinator.consumers.events import Batch, decode
from coordinator.consumers.source import Message, Refusal, Source
from shardboard.columns import EventColumns, ResultColumns
from shardboard.errors import (
    DeadlineExceededError,
    FailedPreconditionError,
    ResourceExhaustedError,
    UnavailableError,
)
from shardboard.operations import Operations

log = logging.getLogger(__name__)

T = TypeVar("T")

_FIRST_PAUSE_S = 0.1
_LONGEST_PAUSE_S = 2.0
_BACKLOG_INTERVAL_S = 1.0


class Consumer(Generic[Message]):
    def __init__(self, source: Source[Message], api: Operations, board: str) -> None:
        self.outcomes = Counter[str]()
        self._source = source
        self._api = api
        self._board = board
        self._stopping = False
        self._oldest_ms: int | None = None

    def stop(self) -> None:
        """Has `run` return once the messages that it has read are acknowledged."""
        self._stopping = True

    async def run(self) -> None:
        """One batch at a time is at the coordinator, which keeps their order. The next is read meanwhile."""
        metrics.LAG_SECONDS.set_function(self._lag_s)
        async with asyncio.TaskGroup() as tasks:
            measuring = tasks.create_task(self._measure_backlog())
            # An empty batch finds a wrong board or key before any message is taken from the group.
            await self._submit(decode(self._source, []).events)
            log.info("consuming", extra={"board": self._board})
            reading: asyncio.Task[Batch[Message]] | None = tasks.create_task(self._read())
            while reading:
                batch = await reading
                await self._wait_for_turn(batch)
                reading = None if self._stopping else tasks.create_task(self._read())
                await self._deliver(batch)
            measuring.cancel()

    async def _read(self) -> Batch[Message]:
        return decode(self._source, await _retried("queue", self._source.read))

    async def _wait_for_turn(self, batch: Batch[Message]) -> None:
        self._note_oldest(batch)
        while earlier := await _retried("queue", partial(self._source.abandoned_before, batch.messages)):
            await self._deliver(decode(self._source, earlier))

    async def _deliver(self, batch: Batch[Message]) -> None:
        if not batch.messages:
            return
        self._note_oldest(batch)
        source, messages, result = self._source, batch.messages, await self._submit(batch.events)
        repeats, stale = len(result.duplicates), len(set(result.stale).difference(result.duplicates))
        counted = len(batch.positions) - len(result.errors) - repeats - stale
        self._count(counted=counted, duplicate=repeats, stale=stale)
        reasons = batch.unreadable | {batch.positions[at]: str(error) for at, error in result.errors.items()}
        if reasons and source.dead_letter is None:
            if first := min(reasons):
                await _retried("queue", partial(source.acknowledge, messages[:first]))
            raise FailedPreconditionError(
                f"{source.origin(messages[first])} was refused: {reasons[first]}. "
                "Give --dead-letter to set such messages aside"
            )
        if reasons:
            await self._set_aside([Refusal(messages[at], reasons[at]) for at in sorted(reasons)])
        await _retried("queue", partial(source.acknowledge, messages))

    async def _submit(self, events: EventColumns) -> ResultColumns:
        return await _retried("coordinator", partial(self._api.submit_columns, self._board, events))

    async def _set_aside(self, refusals: list[Refusal[Message]]) -> None:
        await _retried("queue", partial(self._source.set_aside, refusals))
        self._count(dead_letter=len(refusals))
        first, reason = refusals[0]
        details = {"messages": len(refusals), "first": self._source.origin(first), "reason": reason}
        log.warning("sent to the dead letter", extra=details)

    def _count(self, **outcomes: int) -> None:
        self.outcomes.update(outcomes)
        for outcome, messages in outcomes.items():
            metrics.MESSAGES.labels(outcome).inc(messages)

    def _note_oldest(self, batch: Batch[Message]) -> None:
        self._oldest_ms = min(filter(None, map(self._source.time_ms, batch.messages)), default=None)

    def _lag_s(self) -> float:
        oldest_ms = self._oldest_ms
        return 0.0 if oldest_ms is None else max(0.0, time() - oldest_ms / 1000)

    async def _measure_backlog(self) -> None:
        while True:
            with suppress(UnavailableError):  # Reading meets the same fault, and reports it.
                metrics.LAG_MESSAGES.set(await self._source.backlog())
            await asyncio.sleep(_BACKLOG_INTERVAL_S)


async def _retried(peer: str, call: Callable[[], Awaitable[T]]) -> T:
    """Waits out an outage of any length. The queue keeps the messages meanwhile."""
    pause_s, reported = _FIRST_PAUSE_S, None
    while True:
        try:
            result = await call()
        except (UnavailableError, DeadlineExceededError, ResourceExhaustedError) as fault:
            metrics.FAULTS.labels(peer).inc()
            if reported != fault.code:
                reported = fault.code
                log.warning(f"waiting for the {peer}", extra={"cause": str(fault)})
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
        else:
            if reported:
                log.info(f"the {peer} answers again")
            return result
