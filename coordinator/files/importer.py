"""Imports a file: reads and checks all of it, sorts it by player, and only then writes to the board.

The ledger is a B-tree keyed by player, and takes rows several times faster in that order. Sorting
also puts each player's rows in one batch, so batches can be in flight together.

A player's rows keep the file's order, unless they reach windows or segments and have times. Then they
go by time, so that each window ends on its last value, in the segment that the player was in by then.
"""

import asyncio
import hashlib
import json
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, aclosing, closing
from pathlib import Path
from typing import TypeVar

import msgspec
import pyarrow.compute as pc
from msgspec import Struct

from coordinator.files.batches import Batch, cut_batches
from coordinator.files.checks import RowChecks
from coordinator.files.conflicts import Conflicts
from coordinator.files.delimited import open_delimited
from coordinator.files.header import Wanted, wanted_columns
from coordinator.files.json_lines import open_json_lines
from coordinator.files.options import ImportOptions, backfills, format_of, has_windows
from coordinator.files.parquet import open_parquet
from coordinator.files.profiles import check_profile_access, profile_fields, update_profiles
from coordinator.files.rows import Problem, Rows, Source
from coordinator.files.sending import send, wait_until_visible
from coordinator.files.sorter import Sorter
from coordinator.files.text import Text
from coordinator.files.time_cells import sortable
from coordinator.files.visibility import UnconfirmedBatches
from shardboard.columns import ResultColumns
from shardboard.errors import InvalidArgumentError, PermissionDeniedError, ShardboardError
from shardboard.events import new_event_id
from shardboard.operations import OnProgress, Operations
from shardboard.types import Board, Progress

T = TypeVar("T")

MAX_LISTED_PROBLEMS = 1000


class ImportSummary(Struct, kw_only=True):
    """What became of the rows. The two lists stop at `MAX_LISTED_PROBLEMS`; the counts do not."""

    applied: int = 0
    repeats: int = 0
    skipped: int = 0
    refused: int = 0
    missed: int = 0
    """Rows that count for all-time, but not in some window that had closed."""
    banned: int = 0
    """Rows that count, but whose players show nowhere."""
    untimed: int = 0
    """Rows that count in the current windows, because the file has no times."""
    profiles: int = 0
    """Profiles that changed."""
    unescaped_ids: int = 0
    skipped_rows: list[Problem] = []
    refused_rows: list[Problem] = []


async def import_file(
    api: Operations,
    board: str,
    path: Path,
    options: ImportOptions | None = None,
    *,
    on_progress: OnProgress = None,
) -> ImportSummary:
    """Progress comes as the job `check`, in thousandths of the file, and then `import`, in rows."""
    options = options or ImportOptions()
    job = _Import(await api.get_board(board), path, options, on_progress)
    if options.profile:
        await check_profile_access(api, board)
    with ExitStack() as files:
        try:
            batches = await job.prepare(files)
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"{path}: {error}. Nothing was imported.") from None
        await job.write(api, batches, UnconfirmedBatches(files.enter_context(tempfile.TemporaryFile())))
    return job.summary


def line_unit(path: Path, options: ImportOptions) -> str:
    return "row" if format_of(path, options.format) == "parquet" else "line"


def open_source(path: Path, options: ImportOptions, wanted: list[Wanted], files: ExitStack) -> Source:
    kind = format_of(path, options.format)
    if kind in ("jsonl", "parquet") and (options.delimiter or options.decimal_mark == ","):
        raise InvalidArgumentError("--delimiter and --decimal-comma are only for CSV and TSV")
    if not path.is_file():
        raise InvalidArgumentError("not a regular file" if path.exists() else "no such file")
    file = files.enter_context(path.open("rb"))
    if kind == "parquet":
        return open_parquet(file, wanted)
    text = files.enter_context(closing(Text(file, options.encoding)))
    if kind == "jsonl":
        return open_json_lines(text, wanted)
    return open_delimited(text, wanted, options.delimiter)


class _Import:
    def __init__(self, board: Board, path: Path, options: ImportOptions, on_progress: OnProgress) -> None:
        self._board = board
        self._path = path
        self._options = options
        self._unit = line_unit(path, options)
        self._on_progress = on_progress
        self._backfill = backfills(board, options)
        self._reaches_views = has_windows(board) or bool(options.segments)
        self._good_rows = 0
        self.summary = ImportSummary()

    async def prepare(self, files: ExitStack) -> Iterator[Batch]:
        source = await asyncio.to_thread(self._open, files)
        checks = RowChecks(self._board, source, self._options)
        by_time = self._reaches_views and "time" in source.columns
        # These files have no name, so not even a kill leaves them behind.
        sorter = Sorter("order" if by_time else "player", files.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
        conflicts = None
        if "event" in source.columns:
            conflicts = Conflicts(files.enter_context(tempfile.TemporaryFile()), self._unit)  # noqa: SIM115

        async for block in iterate_in_thread(map(checks.check, source.blocks)):
            self._skip(block.problems)
            self._good_rows += len(block.rows)
            await asyncio.to_thread(sorter.add, _with_order(block.rows) if by_time else block.rows)
            if conflicts:
                await asyncio.to_thread(conflicts.add, block.rows)
            self._report("check", int(block.fraction_read * 1000), 1000)
        self.summary.unescaped_ids = checks.unescaped_ids
        if self.summary.skipped and not self._good_rows:
            raise InvalidArgumentError(f"every row is bad; {self._describe(self.summary.skipped_rows[0])}")

        rows = sorter.sorted()
        if conflicts:
            async for problems in iterate_in_thread(conflicts.find()):
                self._skip(problems)
                self._good_rows -= len(problems)
            rows = map(conflicts.without_conflicts, rows)
        id_prefix = None if conflicts else await asyncio.to_thread(self._id_prefix, source)
        return cut_batches(rows, id_prefix, add=self._options.add, backfill=self._backfill)

    async def write(self, api: Operations, batches: Iterator[Batch], unconfirmed: UnconfirmedBatches) -> None:
        board, done, visible = self._board.name, 0, True
        self._report("import", 0, self._good_rows)
        try:
            async with aclosing(send(api, board, batches)) as answers:
                async for batch, result in answers:
                    self._count(batch, result)
                    if given := profile_fields(batch, result.errors):
                        self.summary.profiles += len(await update_profiles(api, board, given))
                    if self._reaches_views and not result.visible:
                        unconfirmed.add(batch.events, result.errors)
                    visible &= result.visible
                    done += len(batch.lines)
                    self._report("import", done, self._good_rows)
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
        summary = self.summary
        refused = [Problem(batch.lines[at].as_py(), str(error)) for at, error in result.errors.items()]
        repeats = len({*result.duplicates, *result.scoreless})
        summary.refused += len(refused)
        summary.refused_rows = _listed(summary.refused_rows, refused)
        summary.repeats += repeats
        summary.applied += len(batch.lines) - repeats - len(refused)
        summary.missed += len(result.missed)
        summary.banned += len(result.banned)
        if has_windows(self._board) and not batch.events.times:
            summary.untimed = summary.applied

    def _open(self, files: ExitStack) -> Source:
        return open_source(self._path, self._options, wanted_columns(self._board, self._options), files)

    def _id_prefix(self, source: Source) -> str | None:
        """Returns the prefix of generated event ids, or None if the rows need no ids."""
        if self._options.add:
            # An import begun by one version may be finished by the next: this must not change.
            return self._digest(json.dumps([source.columns["player"], source.columns["score"]]).encode())
        if has_windows(self._board) and "time" in source.columns:
            # Without stable ids, a second run would put a player's last segment into their first windows.
            return self._digest(msgspec.json.encode(self._options))
        if self._reaches_views or self._board.bounds.events_per_minute:
            return new_event_id()  # The ids only make it safe to retry a batch.
        return None

    def _digest(self, reading: bytes) -> str:
        """The same for every run that reads this file in this way, so that a rerun counts nothing twice."""
        with self._path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update(reading)
        return digest.hexdigest()[:24]

    def _skip(self, problems: list[Problem]) -> None:
        if problems and not self._options.skip_bad:
            lines = ", ".join(str(problem.line) for problem in problems[1:6])
            others = f" (also bad: {lines}{', ...' if len(problems) > 6 else ''})" if lines else ""
            raise InvalidArgumentError(f"{self._describe(problems[0])}{others}")
        self.summary.skipped += len(problems)
        self.summary.skipped_rows = _listed(self.summary.skipped_rows, problems)

    def _describe(self, problem: Problem) -> str:
        return f"{self._unit} {problem.line}: {problem.reason}"

    def _report(self, job: str, done: int, total: int) -> None:
        if self._on_progress:
            self._on_progress(Progress(job=job, done=done, total=total))


def _with_order(rows: Rows) -> Rows:
    return rows.append_column(
        "order", pc.binary_join_element_wise(rows["player"], sortable(rows["time"]), "\0")
    )


def _listed(known: list[Problem], new: list[Problem]) -> list[Problem]:
    return sorted(known + new)[:MAX_LISTED_PROBLEMS] if new else known


async def iterate_in_thread(items: Iterator[T]) -> AsyncIterator[T]:
    """Produces each item in a thread, so the event loop stays free and a cancelled import stops soon."""
    while (item := await asyncio.to_thread(next, items, None)) is not None:
        yield item
