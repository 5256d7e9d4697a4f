"""Runs a call's or a server's tasks in a group, so that none outlives it and no failure goes unseen."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from shardboard.errors import UnavailableError


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """A task group that raises its first failure as it is, because a call reports only one error."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


async def race(*jobs: Coroutine[Any, Any, None]) -> None:
    """Runs the jobs until one of them ends, and cancels the others."""
    async with task_group() as group:
        _, others = await asyncio.wait(map(group.create_task, jobs), return_when=asyncio.FIRST_COMPLETED)
        for task in others:
            task.cancel()


async def fail_at_shutdown(draining: asyncio.Event, advice: str = "connect again") -> None:
    """In a `race`, this ends a stream that has no end of its own."""
    await draining.wait()
    raise UnavailableError(f"the coordinator is shutting down; {advice}")
