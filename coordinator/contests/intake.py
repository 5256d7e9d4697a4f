"""Checks teams and entries, and commits them in groups while a match is open."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TypeVar, get_args

import numpy as np

from coordinator.contests import journal, lineups
from coordinator.contests.arrays import contains, distinct
from coordinator.contests.journal import Journal, Records
from coordinator.contests.transitions import current
from coordinator.ledger import Ledger, Session
from coordinator.model.match import MatchState
from shardboard.coalesce import Coalescer
from shardboard.contests.columns import Ints, TeamArrays
from shardboard.contests.limits import MAX_WRITE_ROWS
from shardboard.errors import NotFoundError

T = TypeVar("T")

_INLINE_ROWS = 256
_MAX_QUEUED_ROWS = 16 * MAX_WRITE_ROWS
_RUN_RATIO = 4


class Intake:
    def __init__(self, ledger: Ledger, match_id: int, max_wait_s: float) -> None:
        self._ledger = ledger
        self._match_id = match_id
        self._contests = _KnownIds(ledger, "contests")
        self._teams = _KnownIds(ledger, "teams")
        self._commits = Coalescer(
            self._commit, max_batch=MAX_WRITE_ROWS, max_queued=_MAX_QUEUED_ROWS, max_wait_s=max_wait_s
        )

    async def put_teams(self, state: MatchState, teams: TeamArrays) -> None:
        packed = await _offload_if_large(len(teams.team_ids), lambda: lineups.pack(state.rules, teams))
        await self._append("teams", journal.make_records(state.rules, "teams", teams.team_ids, packed))

    async def enter(self, state: MatchState, entries: Ints, *, withdraw: bool) -> None:
        contest_ids, team_ids = entries.T
        for what, known, ids in (("contest", self._contests, contest_ids), ("team", self._teams, team_ids)):
            if len(missing := await known.missing(state, ids)):
                others = f", nor {len(missing) - 1:,} more of those given" if len(missing) > 1 else ""
                raise NotFoundError(f"match {state.name!r} has no {what} {missing[0]}{others}", missing=what)
        marked = ~team_ids if withdraw else team_ids
        await self._append("entries", journal.make_records(state.rules, "entries", contest_ids, marked))

    def forget_ids(self) -> None:
        self._contests, self._teams = _KnownIds(self._ledger, "contests"), _KnownIds(self._ledger, "teams")

    async def aclose(self) -> None:
        await self._commits.aclose()

    async def _append(self, name: Journal, records: Records) -> None:
        await self._commits.submit((name, records), max(len(records), 1))

    async def _commit(self, writes: list[tuple[Journal, Records]]) -> Sequence[None]:
        def append_all(session: Session) -> None:
            state = current(session, self._match_id)
            state.check_open()
            for name in get_args(Journal):
                parts = [records for to, records in writes if to == name]
                state = journal.append(session, state, name, parts)
            session.contests.save_match(state)

        await self._ledger.write(append_all)
        return [None] * len(writes)


class _KnownIds:
    """Caches the ids in a journal. No id is ever removed, so only a miss needs a read of the ledger."""

    def __init__(self, ledger: Ledger, name: Journal) -> None:
        self._ledger = ledger
        self._name = name
        self._runs: list[Ints] = []
        self._read = 0
        self._reading = asyncio.Lock()

    async def missing(self, state: MatchState, ids: Ints) -> Ints:
        missing = await _offload_if_large(len(ids), lambda: _absent(self._runs, ids))
        if not len(missing):
            return missing
        async with self._reading:
            async for records in journal.replay(self._ledger, state, self._name, self._read):
                self._runs = await asyncio.to_thread(_merged, self._runs, records["id"])
                self._read += len(records)
        return await _offload_if_large(len(missing), lambda: _absent(self._runs, missing))


async def _offload_if_large(rows: int, work: Callable[[], T]) -> T:
    """For a few rows, handing over to a thread would cost more than the work."""
    return work() if rows <= _INLINE_ROWS else await asyncio.to_thread(work)


def _absent(runs: list[Ints], ids: Ints) -> Ints:
    ids = distinct(ids)
    for run in runs:
        ids = ids[~contains(run, ids)]
    return ids


def _merged(runs: list[Ints], ids: Ints) -> list[Ints]:
    """Adds ids to sorted runs of decreasing size, so that adding a few ids does not copy millions."""
    kept, merging = list(runs), [ids]
    while kept and len(kept[-1]) <= _RUN_RATIO * sum(map(len, merging)):
        merging.append(kept.pop())
    run = np.concatenate(merging)
    run.sort()
    return [*kept, run]
