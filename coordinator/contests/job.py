"""Long work that several callers wait for."""

from typing import Generic, TypeVar

from coordinator.base.tasks import Task, Tasks, Work
from shardboard.operations import OnProgress
from shardboard.types import Progress

T = TypeVar("T")


class Job(Generic[T]):
    """Long work that runs once for all who ask, and again if it failed."""

    def __init__(self, tasks: Tasks, name: str, work: Work[T]) -> None:
        self._tasks = tasks
        self._name = name
        self._work = work
        self._task: Task[T] | None = None
        self._listeners: list[OnProgress] = []

    @property
    def begun(self) -> bool:
        return self._task is not None

    @property
    def running(self) -> bool:
        return bool(self._task and not self._task.is_done)

    @property
    def succeeded(self) -> bool:
        return bool(self._task and self._task.is_done and not self._task.has_failed)

    async def result(self, on_progress: OnProgress = None) -> T:
        if not self._task or self._task.has_failed:
            self._task = self._tasks.call(self._name, self._work)
        self._listeners.append(on_progress)
        try:
            return await self._task.result()
        finally:
            self._listeners.remove(on_progress)

    def report(self, job: str, done: int, total: int) -> None:
        for listener in filter(None, self._listeners):
            listener(Progress(job=job, done=done, total=total))
