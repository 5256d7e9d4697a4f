"""Starts the work that views are due. While none is, it costs one index probe, however many there are."""

import asyncio
import logging
from collections.abc import Callable, Hashable
from functools import partial

from coordinator.base import clock, metrics
from coordinator.base.tasks import Work
from coordinator.commit.writer import Writer
from coordinator.context import Context
from coordinator.model.calendar import ROLLING
from coordinator.model.state import BoardGoneError, BoardState, existing
from coordinator.projection.leases import Lease, run_leased
from coordinator.upkeep.closing import close_window
from coordinator.upkeep.expiry import expire_days
from coordinator.upkeep.freeing import drop_window, free_retired

_DUE_VIEWS = 2_000
_JOBS_AT_ONCE = 2

log = logging.getLogger(__name__)


class Keeper:
    def __init__(self, context: Context, writer_of: Callable[[BoardState], Writer]) -> None:
        self._context = context
        self._writer_of = writer_of
        self._jobs = context.tasks.child()
        self._permits = {job: asyncio.Semaphore(_JOBS_AT_ONCE) for job in ("archive", "expire", "drop")}

    async def aclose(self) -> None:
        await self._jobs.aclose()

    async def start_due_work(self) -> None:
        now = clock.now()
        due = await self._context.ledger.read(lambda session: session.views.due(now, _DUE_VIEWS))
        if retired := [state for state in due if state.retired and not state.deleted]:
            self._start("retired views", "free", partial(free_retired, self._context, retired))
        for state in due:
            if not (state.view and state.has_work_due(now)):
                continue
            if state.storage == "archived" or state.is_dropped:
                self._start(state.id, "drop", partial(self._drop, state))
            else:
                job = "expire" if state.view.window == ROLLING else "archive"
                self._start(state.id, job, partial(self._run_leased, state.id, job))

    async def _drop(self, window: BoardState) -> None:
        """It needs no lease, since any number of coordinators can delete the same rows."""
        async with self._permits["drop"]:
            await drop_window(self._context, window)
        metrics.JOBS.labels("drop", "done").inc()

    async def _run_leased(self, view_id: int, job: str) -> None:
        async def work(lease: Lease) -> None:
            window = existing(await self._context.ledger.read(lambda session: session.board(view_id)))
            if (
                not (view := window.view)
                or window.storage == "archived"
                or not window.has_work_due(clock.now())
            ):
                return
            if job == "archive":
                await close_window(self._context, window, lease)
            else:
                root = existing(await self._context.ledger.read(lambda session: session.board(view.root)))
                await expire_days(self._context, self._writer_of(root), root.calendar, window, lease)
            metrics.JOBS.labels(job, "done").inc()
            log.info("job done", extra={"board": window.name, "job": job, "window": view.window})

        async with self._permits[job]:
            await run_leased(self._context, view_id, "due", job, work)

    def _start(self, key: Hashable, job: str, work: Work[None]) -> None:
        async def run() -> None:
            try:
                await work()
            except BoardGoneError:
                pass
            except Exception:  # the view stays due, so the next sweep tries again
                metrics.JOBS.labels(job, "failed").inc()
                raise

        self._jobs.start(job, run, key)
