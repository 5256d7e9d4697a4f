"""Background work. Every task of a coordinator runs in the task group of one supervisor.

A task that fails never takes another down. Its error is logged, and counted if nobody expected it.
Cancellation is anyio's: once a task is cancelled, each later `await` in it is cancelled too, so
clean-up that must wait for something needs a shielded scope.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from contextlib import asynccontextmanager
from time import monotonic
from typing import Any, Generic, TypeAlias, TypeVar

import anyio
from anyio.abc import TaskGroup

from coordinator.base import metrics
from shardboard.errors import ShardboardError, UnavailableError

T = TypeVar("T")
Work: TypeAlias = Callable[[], Awaitable[T]]

_REPEAT_WARNING_S = 60.0

log = logging.getLogger(__name__)


class Task(Generic[T]):
    def __init__(self, handle: anyio.TaskHandle[T | Exception]) -> None:
        self._handle = handle
        self.cancel = handle.cancel
        self.wait = handle.wait

    @property
    def is_done(self) -> bool:
        return self._handle.status not in (self._handle.Status.PENDING, self._handle.Status.CANCELLING)

    @property
    def has_failed(self) -> bool:
        return self.is_done and isinstance(self._outcome(), Exception)

    async def result(self) -> T:
        """A caller who gives up does not stop the task. A task that is stopped fails its callers."""
        await self.wait()
        if isinstance(outcome := self._outcome(), Exception):
            raise outcome
        return outcome

    def _outcome(self) -> T | Exception:
        if self._handle.status is self._handle.Status.CANCELLED:
            return UnavailableError("the coordinator has stopped this work; retry")
        return self._handle.return_value


class Tasks:
    """The tasks of one part of the coordinator, which that part can stop without stopping the others.

    A task's `name` is a metric label, so it must not hold the name of a board.
    """

    def __init__(self, group: TaskGroup, **log_fields: str) -> None:
        self._group = group
        self._log_fields = log_fields
        self._warned: dict[str, tuple[str, float]] = {}
        self._is_closed = False
        self.running: dict[Hashable, Task[Any]] = {}

    def child(self, **log_fields: str) -> "Tasks":
        return Tasks(self._group, **log_fields)

    def call(self, name: str, work: Work[T], key: Hashable = None) -> Task[T]:
        """Starts work whose result somebody waits for. An expected error is theirs to report."""
        key = object() if key is None else key

        async def run() -> T | Exception:
            try:
                return await work()
            except Exception as fault:
                if not isinstance(fault, ShardboardError):
                    self._report(name, fault)
                return fault
            finally:
                del self.running[key]

        if self._is_closed or self._group.cancel_scope.cancel_called:
            raise UnavailableError("shutting down")
        task = Task[T](self._group.create_task(run(), name=name))
        self.running[key] = task
        return task

    def start(self, name: str, work: Work[object], key: Hashable = None) -> None:
        """Starts work that nobody waits for, unless work with the same `key` is running."""

        async def run() -> None:
            try:
                await work()
            except ShardboardError as fault:
                self._report(name, fault)

        if key not in self.running and not self._is_closed:
            self.call(name, run, key)

    def keep_running(self, name: str, loop: Work[object], *, restart_after_s: float) -> None:
        """Starts a loop again each time that it fails, until it returns or is stopped."""

        async def run() -> None:
            while True:
                try:
                    await loop()
                    return
                except Exception as fault:
                    self._report(name, fault)
                await asyncio.sleep(restart_after_s)

        self.start(name, run)

    def repeat(self, name: str, step: Work[object], *, every_s: float) -> None:
        async def loop() -> None:
            while True:
                await step()
                await asyncio.sleep(every_s)

        self.keep_running(name, loop, restart_after_s=every_s)

    async def stop(self) -> None:
        """Cancels the tasks that are running, and waits until they have cleaned up."""
        tasks = list(self.running.values())
        for task in tasks:
            task.cancel()
        for task in tasks:
            await task.wait()

    async def aclose(self) -> None:
        self._is_closed = True
        await self.stop()

    def _report(self, name: str, fault: Exception) -> None:
        """Failed work is tried again and again, so a lasting fault is logged only once a minute."""
        crashed, cause, now = not isinstance(fault, ShardboardError), str(fault), monotonic()
        if crashed:
            metrics.TASK_CRASHES.labels(name).inc()
        last_cause, warned_at = self._warned.get(name, (None, now))
        if cause != last_cause or now - warned_at > _REPEAT_WARNING_S:
            self._warned[name] = cause, now
            fields = {**self._log_fields, "job": name, "cause": cause}
            log.warning("job failed", extra=fields, exc_info=fault if crashed else None)


@asynccontextmanager
async def supervisor() -> AsyncIterator[Tasks]:
    """Leaving cancels whatever still runs, and waits for it.

    anyio requires the task that enters a group to leave it, and would cancel that task along with the group.
    A coordinator is entered by its caller's task, so the group lives in a task of its own.
    """
    entered: asyncio.Future[TaskGroup] = asyncio.get_running_loop().create_future()

    async def host() -> None:
        async with anyio.create_task_group() as group:
            entered.set_result(group)
            await anyio.sleep_forever()

    hosting = asyncio.create_task(host(), name="supervisor")
    try:
        yield Tasks(await asyncio.shield(entered))
    finally:
        hosting.cancel()
        await asyncio.wait([hosting])
