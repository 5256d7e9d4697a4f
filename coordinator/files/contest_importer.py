"""Imports teams, entries and contests. A file is checked to its end before any of it is sent."""

import asyncio
from collections.abc import Awaitable, Callable, Generator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coordinator.contests.lineups import BadTeamError, pack
from coordinator.contests.rules import new_rules
from coordinator.files.header import Wanted
from coordinator.files.loading import iterate_in_thread, nothing_imported
from coordinator.files.opening import InputFile, input_name
from coordinator.files.options import ImportOptions
from coordinator.files.rows import Block, Problem, positions, shown
from shardboard.contests.columns import Ints, TeamArrays
from shardboard.contests.limits import MAX_ID
from shardboard.contests.types import Prize
from shardboard.errors import InvalidArgumentError, ShardboardError
from shardboard.operations import OnProgress
from shardboard.operations.contests import ContestOperations
from shardboard.types import Progress

_SURPLUS = "surplus"


class Column(NamedTuple):
    """A column of whole numbers from 0 to `most`."""

    wanted: Wanted
    most: int = MAX_ID


def _id_column(what: str, name: str | None) -> Column:
    return Column(Wanted(what, (f"{what}_id", what) if name is None else (name,)))


class FileImport:
    """Each method returns how many rows the file has, and takes the names of its columns."""

    def __init__(
        self, api: ContestOperations, match: str, path: Path, options: ImportOptions, on_progress: OnProgress
    ) -> None:
        self._api = api
        self._match = match
        self._path = path
        self._options = options
        self._on_progress = on_progress

    async def teams(
        self, *, team: str | None, captain: str, vice_captain: str | None, athletes: str, owner: str | None
    ) -> int:
        match = await self._api.get_match(self._match)
        rules = new_rules(match.athletes, match.team_size, match.captain_multiplier, match.vice_multiplier)
        vice_names = ("vice_captain", "vice") if vice_captain is None else (vice_captain,)
        picks = [
            Wanted("captain", (captain,)),
            Wanted("vice-captain", vice_names),
            *(
                Wanted(f"athlete {n}", (f"{athletes}{n}",), flag="athletes")
                for n in range(1, match.team_size + 1)
            ),
        ]
        surplus = Wanted(_SURPLUS, (f"{athletes}{match.team_size + 1}",), required=False)
        columns = [
            _id_column("team", team),
            *(Column(pick, match.athletes - 1) for pick in picks),
            *([] if owner is None else [_id_column("owner", owner)]),
            Column(surplus),
        ]

        def as_teams(rows: Ints) -> TeamArrays:
            numbers = rows[:, 1 : 1 + len(picks)].astype(np.uint8)
            owner_ids = None if owner is None else rows[:, -1]
            return TeamArrays(rows[:, 0], numbers[:, 2:], numbers[:, 0], numbers[:, 1], owner_ids)

        return await self._run(
            columns,
            lambda rows: self._api.store_teams(self._match, as_teams(rows)),
            lambda rows: pack(rules, as_teams(rows)),
        )

    async def entries(self, *, contest: str | None, team: str | None) -> int:
        await self._api.get_match(self._match)
        columns = [_id_column("contest", contest), _id_column("team", team)]
        return await self._run(columns, partial(self._api.enter, self._match))

    async def contests(
        self, *, contest: str | None, prizes: list[Prize], capacity: int | None, per_owner: int | None
    ) -> int:
        await self._api.get_match(self._match)
        create = partial(
            self._api.create_contests,
            self._match,
            prizes=prizes,
            capacity=capacity,
            max_entries_per_owner=per_owner,
        )
        return await self._run([_id_column("contest", contest)], lambda rows: create(rows[:, 0]))

    async def _run(
        self,
        columns: list[Column],
        send: Callable[[Ints], Awaitable[None]],
        check: Callable[[Ints], object] = len,
    ) -> int:
        with ExitStack() as files:
            total = 0
            with nothing_imported(input_name(self._path)):
                file = await asyncio.to_thread(InputFile, self._path, self._options, files)
                with closing(self._read(file, columns, check)) as blocks:
                    async for rows, fraction in iterate_in_thread(blocks):
                        total += len(rows)
                        self._report("check", int(fraction * 1000), 1000)
            await self._send(self._read(file, columns, len), send, total)
        return total

    async def _send(
        self,
        blocks: Generator[tuple[Ints, float], None, None],
        send: Callable[[Ints], Awaitable[None]],
        total: int,
    ) -> None:
        done = 0
        try:
            with closing(blocks):
                async for rows, _ in iterate_in_thread(blocks):
                    # A block may exceed the key's rate limit, in which case this waits.
                    await self._api.send_part(partial(send, rows), later_part=done > 0)
                    done += len(rows)
                    self._report("import", done, total)
        except ShardboardError as error:
            raise type(error)(
                f"the import stopped after {done:,} of {total:,} rows, and can safely be run again: {error}"
            ) from error

    def _read(
        self, file: InputFile, columns: list[Column], check: Callable[[Ints], object]
    ) -> Generator[tuple[Ints, float], None, None]:
        with ExitStack() as files:
            source = file.source([column.wanted for column in columns], files)
            if _SURPLUS in source.columns:
                raise InvalidArgumentError(
                    f"there is a column {source.columns[_SURPLUS]!r}, but the match's teams are smaller"
                )
            present = [column for column in columns if column.wanted.role in source.columns]
            for block in source.blocks:
                rows, problems = _numbers(block, present, check)
                if problems:
                    raise InvalidArgumentError(f"{source.unit} {min(problems).line}: {min(problems).reason}")
                yield rows, block.fraction_read

    def _report(self, job: str, done: int, total: int) -> None:
        if self._on_progress:
            self._on_progress(Progress(job=job, done=done, total=total))


def _numbers(
    block: Block, columns: list[Column], check: Callable[[Ints], object]
) -> tuple[Ints, list[Problem]]:
    """The cells as a table, and the first problem of each kind."""
    lines, problems = block.rows["line"], list(block.problems)
    rows = np.empty((len(lines), len(columns)), np.int64)
    for at, (wanted, most) in enumerate(columns):
        cells = pc.utf8_trim_whitespace(block.rows[wanted.role])
        plain = pc.and_(pc.ascii_is_decimal(cells), pc.less_equal(pc.binary_length(cells), len(str(MAX_ID))))
        numbers = pc.if_else(plain, cells, "0").cast(pa.uint64())
        for row in positions(pc.or_(pc.invert(plain), pc.greater(numbers, pa.scalar(most, pa.uint64()))))[:1]:
            problems.append(Problem(lines[row].as_py(), _reason(wanted.role, cells[row].as_py(), most)))
        rows[:, at] = numbers.to_numpy()
    first_bad = min(problems).line if problems else MAX_ID
    try:
        check(rows[: lines.to_numpy().searchsorted(first_bad)])
    except BadTeamError as error:
        problems.append(Problem(lines[error.row].as_py(), str(error)))
    return rows, problems


def _reason(what: str, cell: str, most: int) -> str:
    if not cell:
        return f"the {what} is empty"
    if cell[0].isdigit() and not cell.isalnum():
        return f"{what} {shown(cell)} must be plain digits: save the column as text or as integers"
    return f"{what} {shown(cell)} is not a whole number from 0 to {most:,}"
