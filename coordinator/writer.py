"""The write path of one board: group, commit, apply, acknowledge."""

from time import perf_counter

from coordinator import metrics
from coordinator.commits import commit_submissions
from coordinator.context import Context
from coordinator.projection import Projection
from coordinator.submissions import Submission
from shardboard.coalesce import Coalescer
from shardboard.columns import ResultColumns
from shardboard.limits import MAX_BATCH

_BATCH_SIZE = metrics.BATCH_SIZE.labels("commit")
_ACCEPTED, _DUPLICATE, _REFUSED = map(metrics.EVENTS.labels, ("accepted", "duplicate", "refused"))


class Writer:
    def __init__(self, context: Context, projection: Projection) -> None:
        self._ledger = context.ledger
        self._projection = projection
        # Two in flight: the ledger commits one group while Redis applies the one before.
        self._groups = Coalescer(
            self._write, max_batch=2 * MAX_BATCH, max_queued=context.settings.max_queued, max_in_flight=2
        )

    async def aclose(self) -> None:
        await self._groups.aclose()

    async def submit(self, submission: Submission) -> ResultColumns:
        return await self._groups.submit(submission, len(submission.players) or 1)

    async def _write(self, submissions: list[Submission]) -> list[ResultColumns]:
        board_id, started = self._projection.state.id, perf_counter()
        commit, results = await self._ledger.write(lambda s: commit_submissions(s, board_id, submissions))
        metrics.COMMIT_SECONDS.observe(perf_counter() - started)

        events = sum(len(submission.players) for submission in submissions)
        refused = sum(len(result.errors) for result in results)
        duplicates = sum(len(result.duplicates) for result in results)
        _BATCH_SIZE.observe(events)
        _ACCEPTED.inc(events - refused - duplicates)
        _DUPLICATE.inc(duplicates)
        _REFUSED.inc(refused)

        some_changed_nothing = events - refused > commit.after.head - commit.before.head
        if await self._projection.show(commit, and_earlier=some_changed_nothing):
            for result in results:
                result.visible = True
        else:
            metrics.INVISIBLE_COMMITS.inc()
        return results
