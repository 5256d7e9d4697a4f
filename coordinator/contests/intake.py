"""Checks teams and entries, and commits them in groups while a match is open."""

import asyncio
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar, get_args

import numpy as np
from msgspec.structs import replace

from coordinator.contests import journal, lineups
from coordinator.contests.arrays import contains, distinct, steps
from coordinator.contests.journal import Journal, Records
from coordinator.contests.seats import Owners, Seats
from coordinator.contests.transitions import current
from coordinator.ledger import Ledger, Session
from coordinator.model.match import MatchState
from shardboard.coalesce import Coalescer
from shardboard.contests.columns import Ints, TeamArrays
from shardboard.contests.limits import MAX_WRITE_ROWS
from shardboard.errors import AlreadyExistsError, FailedPreconditionError, NotFoundError, ShardboardError

T = TypeVar("T")

_INLINE_ROWS = 256
_MAX_QUEUED_ROWS = 16 * MAX_WRITE_ROWS
_RUN_RATIO = 4
_CHECKED_ROWS = 10_000
"""An owner or a seat is a row in the ledger. So many take a fraction of a second, with the match locked."""


class _Write(NamedTuple):
    journal: Journal
    records: Records
    rows: Ints | None
    """One for each record: for `Seats` if those are entries, and for `Owners` if they are teams."""
    withdraw: bool = False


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
        owners = None if teams.owner_ids is None else np.column_stack([teams.team_ids, teams.owner_ids])
        records = journal.make_records(state.rules, "teams", teams.team_ids, packed)
        await self._append(_Write("teams", records, owners), makes_rows=owners is not None)

    async def enter(self, state: MatchState, entries: Ints, *, withdraw: bool) -> None:
        contest_ids, team_ids = entries.T
        for what, known, ids in (("contest", self._contests, contest_ids), ("team", self._teams, team_ids)):
            if len(missing := await known.missing(state, ids)):
                others = f", nor {len(missing) - 1:,} more of those given" if len(missing) > 1 else ""
                raise NotFoundError(f"match {state.name!r} has no {what} {missing[0]}{others}", missing=what)
        marked = ~team_ids if withdraw else team_ids
        records = journal.make_records(state.rules, "entries", contest_ids, marked)
        await self._append(_Write("entries", records, entries, withdraw), makes_rows=state.has_limits)

    def forget_ids(self) -> None:
        self._contests, self._teams = _KnownIds(self._ledger, "contests"), _KnownIds(self._ledger, "teams")

    async def aclose(self) -> None:
        await self._commits.aclose()

    async def _append(self, write: _Write, *, makes_rows: bool) -> None:
        if not makes_rows or write.rows is None or not len(write.rows):
            return await self._commits.submit(write, max(len(write.records), 1))
        for step in steps(len(write.rows), _CHECKED_ROWS):
            part = write._replace(records=write.records[step], rows=write.rows[step])
            weight = len(part.records) * MAX_WRITE_ROWS // _CHECKED_ROWS
            try:
                await self._commits.submit(part, weight, admitted=step.start > 0)
            except ShardboardError as error:
                if not step.start:
                    raise
                raise type(error)(f"{error}; {step.start:,} earlier rows of the call were stored") from None

    async def _commit(self, writes: list[_Write]) -> Sequence[Exception | None]:
        def append_all(session: Session) -> list[Exception | None]:
            state = current(session, self._match_id)
            state.check_open()
            state, refusals = _admit(session, state, writes)
            taken = [write for write, refusal in zip(writes, refusals, strict=True) if not refusal]
            for name in get_args(Journal):
                state = journal.append(session, state, name, [w.records for w in taken if w.journal == name])
            session.contests.save_match(state)
            return refusals

        return await self._ledger.write(append_all)


def _admit(
    session: Session, state: MatchState, writes: list[_Write]
) -> tuple[MatchState, list[Exception | None]]:
    """Gives each write's refusal, if it has one. That spares the other writes of its group."""
    refusals: list[Exception | None] = [None] * len(writes)
    rows_of = {
        name: {at: w.rows for at, w in enumerate(writes) if w.journal == name and w.rows is not None}
        for name in ("teams", "entries")
    }
    if owned := rows_of["teams"]:
        owners = Owners(session, state, np.concatenate([*owned.values()]))
        for at, rows in owned.items():
            try:
                owners.take(rows)
            except AlreadyExistsError as refusal:
                refusals[at] = refusal
        state = replace(state, has_owners=owners.save() or state.has_owners)
    if (entered := rows_of["entries"]) and (state.has_limits or state.removals):
        seats = Seats(session, state, np.concatenate([*entered.values()]))
        for at, rows in entered.items():
            try:
                seats.take(rows, withdraw=writes[at].withdraw)
            except FailedPreconditionError as refusal:
                refusals[at] = refusal
        seats.save()
    return state, refusals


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
