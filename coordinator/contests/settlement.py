"""Ranks every contest from the ledger alone, and writes the result as series of blobs.

    final_rows      every entry by contest, rank and team, under the number of its first row
    final_contests  where each contest's rows are, under the first contest id
    final_teams     each team's line-up and rows, under the first team id
    prize_changes   the entries whose prize differs from the revision before, under the number of the first

Each revision has series of its own. The same revision always gives the same blobs, so an attempt that was
cut short, or one that runs on another coordinator, is never in the way. No caller reads them until the commit
that ends the settlement.
"""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from hashlib import sha256
from typing import TypeAlias

import numpy as np

from coordinator.contests import blobs, transitions
from coordinator.contests.arrays import (
    Groups,
    Indexes,
    distinct,
    paired,
    run_heads,
    run_numbers,
    stable_order,
    steps,
    whole_groups,
)
from coordinator.contests.field import Field, load_field
from coordinator.contests.final import CHANGE_COLUMNS, CHANGES, CONTESTS, ROWS, TEAMS, FinalView, series_of
from coordinator.contests.lineups import Scorer
from coordinator.contests.prizes import PrizeBook, shares
from coordinator.contests.ranking import team_scorer
from coordinator.contests.removals import Removals, read_removals
from coordinator.contests.revisions import changed_prizes
from coordinator.ledger import Ledger, Session
from coordinator.model.match import MatchState
from shardboard.contests.columns import INT64, RESULT_COLUMNS, Ints
from shardboard.contests.types import Prize, Settlement
from shardboard.errors import FailedPreconditionError

# These decide where blobs begin, so they are part of the format.
_BLOB_ITEMS = 2_048
_GROUP_ROWS = 2**17
_TEAM_BLOB_ROWS = 2**15

_COMMIT_BYTES = 4 * 2**20

_Keyed: TypeAlias = tuple[str, int, bytes]


async def settle(ledger: Ledger, state: MatchState, report: Callable[[str, int, int], None]) -> Settlement:
    field = await load_field(ledger, state, report, by_team=False)
    digests = await asyncio.to_thread(distinct, field.prize_tables)

    def read_terms(session: Session) -> tuple[bytes, dict[int, tuple[Prize, ...]], Removals]:
        tables = transitions.prize_tables_of(session, state.id, digests.tolist())
        return transitions.points_of(session, state, state.posted), tables, read_removals(session, state)

    points, tables, removals = await ledger.read(read_terms)
    teams, entries = len(field.team_ids), field.entries
    field = await asyncio.to_thread(field.without, removals)
    results = _Results(field, Scorer(state.rules, points), tables)
    await _store_all(
        ledger, state, results.blobs(), lambda: report("settle", results.done, field.entries + teams)
    )
    settlement = Settlement(
        version=state.posted,
        checksum=results.checksum.hexdigest(),
        entries=field.entries,
        paid=results.paid,
        revision=len(state.superseded) + 1,
    )
    if state.superseded:
        await _store_changes(ledger, state, settlement)
    return await ledger.write(lambda s: transitions.finish_settlement(s, state, settlement, teams, entries))


async def _store_changes(ledger: Ledger, state: MatchState, settlement: Settlement) -> None:
    def keyed(first: int, rows: Ints) -> Iterator[_Keyed]:
        for step in steps(len(rows), _BLOB_ITEMS):
            yield (
                CHANGES,
                first + step.start,
                blobs.encode(**dict(zip(CHANGE_COLUMNS, rows[step].T, strict=True))),
            )

    count, before = 0, FinalView(ledger, state, state.superseded[-1])
    async for rows in changed_prizes(before, FinalView(ledger, state, settlement)):
        await _store_all(ledger, state, keyed(count, rows), lambda: None)
        count += len(rows)


async def _store_all(
    ledger: Ledger, state: MatchState, keyed: Iterator[_Keyed], after_commit: Callable[[], None]
) -> None:
    """Makes each commit's blobs while the commit before is written."""
    commits = _in_commits(keyed)
    commit = await asyncio.to_thread(next, commits)
    while commit:
        written = ledger.write(partial(_store, state, commit))
        commit, _ = await asyncio.gather(asyncio.to_thread(next, commits, []), written)
        after_commit()


def _store(state: MatchState, commit: list[_Keyed], session: Session) -> None:
    match_id, tables = transitions.still_settling(session, state).id, session.contests
    for kind, key, data in commit:
        series = series_of(kind, len(state.superseded) + 1)
        if tables.add_blob(match_id, series, key, data):
            continue
        if tables.blob_covering(match_id, series, key) != (key, data):
            raise FailedPreconditionError(
                f"the ledger is damaged: an earlier attempt to settle {state.name!r} stored other results"
            )


def _in_commits(keyed: Iterator[_Keyed]) -> Iterator[list[_Keyed]]:
    """Groups blobs into small commits, because on SQLite boards wait for the same writer."""
    commit, size = [], 0
    for blob in keyed:
        commit.append(blob)
        if (size := size + len(blob[2])) >= _COMMIT_BYTES:
            yield commit
            commit, size = [], 0
    yield commit


def _team_steps(starts: Indexes) -> Iterator[slice]:
    """Puts fewer teams in a blob if they are in many contests, since reading one team reads the blob."""
    first = 0
    while first < len(starts) - 1:
        ends = starts[first + 1 : first + 1 + _BLOB_ITEMS]
        count = max(int(np.count_nonzero(ends - starts[first] <= _TEAM_BLOB_ROWS)), 1)
        yield slice(first, first + count)
        first += count


class _Results:
    def __init__(self, field: Field, scorer: Scorer, tables: dict[int, tuple[Prize, ...]]) -> None:
        self._field = field
        self._scorer = scorer
        self._tables = tables
        self._team_rows = np.empty(field.entries, np.int64)
        self.checksum = sha256()
        self.paid = 0
        self.done = 0

    def blobs(self) -> Iterator[_Keyed]:
        yield from self._row_blobs()
        yield from self._contest_blobs()
        yield from self._team_blobs()

    def _row_blobs(self) -> Iterator[_Keyed]:
        if not self._field.entries:
            return
        starts, book = self._field.teams_in.starts.astype(np.int64), PrizeBook(self._tables)
        scores_of = team_scorer(self._field, self._scorer, self._field.entries)
        for group in whole_groups(starts, _GROUP_ROWS):
            start, stop = int(starts[group.start]), int(starts[group.stop])
            contests = starts.searchsorted(np.arange(start, stop), "right") - 1
            scores = scores_of(self._field.teams_in.members[start:stop])
            columns = self._rank(start, contests, starts, scores, book)
            for step in steps(stop - start, _BLOB_ITEMS):
                part = {name: column[step] for name, column in columns.items()}
                self.checksum.update(np.stack([part[name] for name in RESULT_COLUMNS], 1, dtype=INT64).data)
                self.done = start + step.stop
                yield ROWS, start + step.start, blobs.encode(**part)

    def _rank(
        self, start: int, contests: Ints, starts: Ints, scores: Ints, book: PrizeBook
    ) -> dict[str, Ints]:
        field, rows = self._field, np.arange(len(scores))
        tops = starts[contests] - start
        # One key sorts by contest and then by score. The limits on points keep it under 2^17 * 2^46.
        keys = tops * (np.ptp(scores) + 1) + (scores.max() - scores)
        order = stable_order(keys)
        teams = field.teams_in.members[start : start + len(rows)].take(order)
        self._team_rows[start : start + len(rows)] = paired(teams, start + rows)

        heads = run_heads(keys.take(order))
        tie_of, firsts = run_numbers(heads), np.flatnonzero(heads)
        sizes, ahead = np.diff(firsts, append=len(rows)), firsts - tops[firsts]
        pools = book.pools(field.prize_tables[contests[firsts]], ahead, sizes)
        prizes = shares(pools[tie_of], sizes[tie_of], rows - firsts[tie_of])
        self.paid += int(prizes.sum())
        return {
            "contest_id": field.contest_ids[contests],
            "team_id": field.team_ids.take(teams),
            "score": scores.take(order),
            "rank": ahead[tie_of] + 1,
            "prize": prizes,
            "total": starts[contests + 1] - starts[contests],
        }

    def _contest_blobs(self) -> Iterator[_Keyed]:
        ids, starts = self._field.contest_ids, self._field.teams_in.starts
        for step in steps(len(ids), _BLOB_ITEMS):
            data = blobs.encode(id=ids[step], start=starts[step.start : step.stop + 1])
            yield CONTESTS, int(ids[step.start]), data

    def _team_blobs(self) -> Iterator[_Keyed]:
        field = self._field
        self._team_rows.sort()
        rows_of = Groups.from_pairs(self._team_rows, len(field.team_ids))
        for step in _team_steps(rows_of.starts):
            starts = rows_of.starts[step.start : step.stop + 1]
            data = blobs.encode(
                id=field.team_ids[step],
                lineup=field.lineups_of(step).ravel(),
                start=starts - starts[0],
                row=rows_of.members[starts[0] : starts[-1]],
            )
            self.done = field.entries + step.stop
            yield TEAMS, int(field.team_ids[step.start]), data
