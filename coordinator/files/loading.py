"""Loads rows into a board: checks all of them, sorts them by player, and only then writes.

The ledger is a B-tree keyed by player, and takes rows several times faster in that order. Sorting
also puts each player's rows in one batch, so batches can be in flight together.

A player's rows keep the file's order, unless they reach windows or segments and have times. Then they
go by time, so that each window ends on its last value, in the segment that the player was in by then.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, aclosing, contextmanager
from typing import TypeVar

import pyarrow.compute as pc

from coordinator.files.batches import Batch, cut_batches
from coordinator.files.checks import RowChecks
from coordinator.files.conflicts import Conflicts
from coordinator.files.opening import scratch_file
from coordinator.files.options import ImportOptions, backfills, has_windows
from coordinator.files.profiles import profile_fields, update_profiles
from coordinator.files.repeats import deciding_rows, note_repeated_players
from coordinator.files.rows import Block, Problem, Rows, Source, of_member
from coordinator.files.sending import send, wait_until_visible
from coordinator.files.sorter import Sorter
from coordinator.files.summary import ImportSummary
from coordinator.files.time_cells import sortable
from coordinator.files.visibility import UnconfirmedBatches
from shardboard.columns import ResultColumns
from shardboard.errors import InvalidArgumentError, PermissionDeniedError, ShardboardError
from shardboard.events import new_event_id
from shardboard.operations import OnProgress, Operations
from shardboard.types import Board, Progress

T = TypeVar("T")


class Load:
    """Progress comes as the job `check`, in thousandths of the source, and then `import`, in rows."""

    def __init__(
        self, board: Board, options: ImportOptions, on_progress: OnProgress, files: ExitStack
    ) -> None:
        self._board = board
        self._options = options
        self._on_progress = on_progress
        self._files = files
        self._backfill = backfills(board, options)
        self._reaches_views = has_windows(board) or bool(options.segments)
        self._good_rows = 0
        self.summary = ImportSummary()

    async def check(self, source: Source, blocks: AsyncIterator[Block]) -> Iterator[Rows]:
        """Returns the good rows in the order to write them. A bad one raises, unless it may be skipped."""
        summary, checks = self.summary, RowChecks(self._board, source, self._options)
        summary.unit = source.unit
        by_time = self._reaches_views and "time" in source.columns
        sorter = Sorter("order" if by_time else "player", scratch_file(self._files))
        conflicts = Conflicts(scratch_file(self._files), source.unit) if "event" in source.columns else None

        async for unchecked in blocks:
            block = await asyncio.to_thread(checks.check, unchecked)
            self._skip(block.problems)
            self._good_rows += len(block.rows)
            await asyncio.to_thread(sorter.add, _with_order(block.rows) if by_time else block.rows)
            if conflicts:
                await asyncio.to_thread(conflicts.add, block.rows)
            self._report("check", int(block.fraction_read * 1000), 1000)
        checks.finish()
        summary.unescaped_ids, summary.omitted = checks.unescaped_ids, checks.omitted
        if summary.skipped and not self._good_rows:
            raise InvalidArgumentError(f"every row is bad; {summary.describe(summary.skipped_rows[0])}")

        rows = sorter.sorted()
        if conflicts:
            async for problems in iterate_in_thread(conflicts.find()):
                self._skip(problems)
                self._good_rows -= len(problems)
            rows = map(conflicts.without_conflicts, rows)
        if not self._options.add:
            rows = note_repeated_players(rows, summary)
        # Under --if-absent a player's first row would keep out the later ones.
        if self._options.if_absent or source.unit == "key":
            rows = deciding_rows(rows, self._board, summary)
        return rows

    async def write(self, api: Operations, rows: Iterator[Rows], id_prefix: str | None = None) -> None:
        """With an `id_prefix`, a row that has no event id gets that and its line number."""
        board, options, done, visible = self._board.name, self._options, 0, True
        if id_prefix is None and (self._reaches_views or self._board.bounds.events_per_minute):
            id_prefix = new_event_id()  # These ids only make it safe to retry a batch.
        batches = cut_batches(
            rows, id_prefix, add=options.add, backfill=self._backfill, if_absent=options.if_absent
        )
        unconfirmed = UnconfirmedBatches(scratch_file(self._files))
        self._report("import", 0, self._good_rows)
        try:
            async with aclosing(send(api, board, batches)) as answers:
                async for batch, result in answers:
                    self._count(batch, result)
                    unwritten = {*result.errors, *result.skipped}
                    if given := profile_fields(batch, unwritten):
                        self.summary.profiles += len(await update_profiles(api, board, given))
                    if self._reaches_views and not result.visible:
                        unconfirmed.add(batch.events, unwritten)
                    visible &= result.visible
                    done += len(batch.lines)
                    self._report("import", done, self._good_rows - self.summary.superseded)
        except ShardboardError as error:
            if isinstance(error, PermissionDeniedError) and self._backfill and not done:
                raise PermissionDeniedError(
                    f"{error}: use an admin key, or pass --no-backfill to send the rows as live events. "
                    "Nothing was imported."
                ) from error
            raise type(error)(
                f"the import stopped after {done:,} of {self._good_rows:,} rows, "
                f"and the same command can safely be run again: {error}"
            ) from error
        if not visible:
            await wait_until_visible(api, board)
            await unconfirmed.confirm(api, board)

    def _count(self, batch: Batch, result: ResultColumns) -> None:
        summary, players = self.summary, batch.events.player_ids
        summary.refuse(
            [
                Problem(
                    batch.lines[at].as_py(),
                    of_member(players[at], str(error)) if summary.keys else str(error),
                )
                for at, error in result.errors.items()
            ]
        )
        repeats = len({*result.duplicates, *result.scoreless})
        summary.repeats += repeats
        summary.present += len(result.skipped)
        summary.applied += len(players) - repeats - len(result.errors) - len(result.skipped)
        summary.missed += len(result.missed)
        summary.banned += len(result.banned)
        summary.held += len(result.held)
        if has_windows(self._board) and not batch.events.times:
            summary.untimed = summary.applied

    def _skip(self, problems: list[Problem]) -> None:
        if problems and not self._options.skip_bad:
            lines = "" if self.summary.keys else ", ".join(str(problem.line) for problem in problems[1:6])
            others = f" (also bad: {lines}{', ...' if len(problems) > 6 else ''})" if lines else ""
            raise InvalidArgumentError(f"{self.summary.describe(problems[0])}{others}")
        self.summary.skip(problems)

    def _report(self, job: str, done: int, total: int) -> None:
        if self._on_progress:
            self._on_progress(Progress(job=job, done=done, total=total))


def _with_order(rows: Rows) -> Rows:
    return rows.append_column(
        "order", pc.binary_join_element_wise(rows["player"], sortable(rows["time"]), "\0")
    )


@contextmanager
def nothing_imported(source_name: str) -> Iterator[None]:
    """Wraps the checks that come before the first write."""
    try:
        yield
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{source_name}: {error}. Nothing was imported.") from None


async def iterate_in_thread(items: Iterator[T]) -> AsyncIterator[T]:
    """Produces each item in a thread, so the event loop stays free and a cancelled import stops soon."""
    while (item := await asyncio.to_thread(next, items, None)) is not None:
        yield item
