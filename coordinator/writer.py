"""The write path of one board: group, commit, apply, acknowledge."""

import asyncio
from contextlib import suppress
from functools import partial
from time import perf_counter

from coordinator import metrics
from coordinator.commits import Commit, commit_submissions
from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.projection import Projection
from coordinator.submissions import Submission
from shardboard.coalesce import Coalescer
from shardboard.columns import ResultColumns
from shardboard.errors import UnavailableError
from shardboard.limits import MAX_BATCH

_BATCH_SIZE = metrics.BATCH_SIZE.labels("commit")
_ACCEPTED, _DUPLICATE, _REFUSED = map(metrics.EVENTS.labels, ("accepted", "duplicate", "refused"))


class _NewConnectionError(Exception):
    def __init__(self, connection: object) -> None:
        self.connection = connection


class Writer:
    def __init__(self, context: Context, projection: Projection) -> None:
        self._ledger = context.ledger
        self._projection = projection
        self._trusted_connection: object = None
        self._vetting = asyncio.Lock()
        # Two in flight: the ledger commits one group while Redis applies the one before.
        self._groups = Coalescer(
            self._write,
            max_batch=2 * MAX_BATCH,
            max_queued=context.settings.max_queued,
            max_wait_s=context.settings.max_queue_wait_s,
            max_in_flight=2,
        )

    async def aclose(self) -> None:
        await self._groups.aclose()

    async def submit(self, submission: Submission) -> ResultColumns:
        return await self._groups.submit(submission, len(submission.players) or 1)

    async def _write(self, submissions: list[Submission]) -> list[ResultColumns]:
        known, started = self._projection.state, perf_counter()
        commit, results = await self._commit(known.id, submissions)
        metrics.COMMIT_SECONDS.observe(perf_counter() - started)

        events = sum(len(submission.players) for submission in submissions)
        refused = sum(len(result.errors) for result in results)
        duplicates = sum(len(result.duplicates) for result in results)
        _BATCH_SIZE.observe(events)
        _ACCEPTED.inc(events - refused - duplicates)
        _DUPLICATE.inc(duplicates)
        _REFUSED.inc(refused)

        some_changed_nothing = events - refused > commit.after.head - commit.before.head
        if restored := commit.before.is_before(known):
            with suppress(UnavailableError):
                await self._projection.start_over(known)
        if not restored and await self._projection.show(commit, and_earlier=some_changed_nothing):
            for result in results:
                result.visible = True
        else:
            metrics.INVISIBLE_COMMITS.inc()
        return results

    async def _commit(
        self, board_id: int, submissions: list[Submission]
    ) -> tuple[Commit, list[ResultColumns]]:
        """A ledger that has gone back shows only until new commits reach Redis's cursors, so look first."""

        def work(trusted: object, session: Session) -> tuple[Commit, list[ResultColumns]]:
            if session.connection is not trusted:
                raise _NewConnectionError(session.connection)
            return commit_submissions(session, board_id, submissions)

        while True:
            try:
                return await self._ledger.write(partial(work, self._trusted_connection), board_id)
            except _NewConnectionError as new:
                async with self._vetting:  # first come, first served, so groups keep their order
                    if new.connection is not self._trusted_connection:
                        await self._projection.look_for_restore()
                        self._trusted_connection = new.connection
