"""A frozen match's field: which teams are in which contests, as arrays built once from its journals.

Teams and contests are numbered in the order of their ids, and the arrays hold those numbers.
"""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from coordinator.contests import lineups
from coordinator.contests.arrays import (
    Groups,
    Indexes,
    paired,
    position,
    positions,
    run_heads,
    stable_order,
    steps,
)
from coordinator.contests.journal import Journal, Records, replay
from coordinator.contests.removals import Removals
from coordinator.ledger import Ledger
from coordinator.model.match import MatchState
from shardboard.contests.columns import Bytes, Ints

_VOID = np.iinfo(np.int64).max
"""Replaces an entry that does not count, so that it sorts last and can be cut off."""


class Field(NamedTuple):
    contest_ids: Ints
    prize_tables: Ints
    team_ids: Ints
    lineups: Bytes
    """Each distinct line-up, once. `lineup_of` gives each team's index into it."""
    lineup_of: Indexes
    teams_in: Groups
    contests_of: Groups

    @property
    def entries(self) -> int:
        return len(self.teams_in.members)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """For an image. The ledger stores that, so these arrays and their order are part of the format."""
        arrays: list[Any] = [*self[:-2], *self.teams_in, *self.contests_of]
        return {str(at): array for at, array in enumerate(arrays)}

    @classmethod
    def of(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        contest_ids, prize_tables, team_ids, lineups, lineup_of, *groups = arrays.values()
        return cls(
            contest_ids, prize_tables, team_ids, lineups, lineup_of, Groups(*groups[:2]), Groups(*groups[2:])
        )

    def lineups_of(self, teams: Indexes | slice) -> Bytes:
        return self.lineups.take(self.lineup_of[teams], axis=0)

    def spans(self, contest_ids: Ints) -> tuple[Ints, Ints]:
        """Where each contest's entries start and stop. They are in the order of team ids."""
        contests, starts = self.contest_ids.searchsorted(contest_ids), self.teams_in.starts
        return starts[contests].astype(np.int64), starts[contests + 1].astype(np.int64)

    def team_ids_at(self, rows: Ints | slice) -> Ints:
        return self.team_ids.take(self.teams_in.members[rows])

    def has_entry(self, contest_id: int, team_id: int) -> bool:
        contest, team = position(self.contest_ids, contest_id), position(self.team_ids, team_id)
        return (
            contest is not None and team is not None and position(self.teams_in.of(contest), team) is not None
        )

    def without(self, removals: Removals) -> Self:
        """Only `teams_in` loses the entries."""
        if not removals.cancelled and not removals.disqualified:
            return self
        starts, members = self.teams_in
        kept, sizes = np.ones(len(members), bool), np.diff(starts)
        for contest_id, team_ids in removals.disqualified.items():
            contest, teams = (
                int(self.contest_ids.searchsorted(contest_id)),
                self.team_ids.searchsorted([*team_ids]),
            )
            kept[starts[contest] + self.teams_in.of(contest).searchsorted(teams.astype(np.int32))] = False
            sizes[contest] -= len(teams)
        for contest in positions(self.contest_ids, np.array([*removals.cancelled], np.int64)).tolist():
            kept[starts[contest] : starts[contest + 1]], sizes[contest] = False, 0
        return self._replace(teams_in=Groups(np.append(0, sizes.cumsum()).astype(np.int32), members[kept]))


async def load_field(
    ledger: Ledger, state: MatchState, report: Callable[[str, int, int], None], *, by_team: bool = True
) -> Field:
    """Works a step at a time in a thread: the event loop stays free, and a cancelled load stops soon.

    Without `by_team`, `contests_of` is left empty.
    """
    done, total = 0, sum(state.records.values())

    async def read_journal(name: Journal, add: Callable[[slice, Records], None]) -> None:
        nonlocal done
        at = 0
        async for records in replay(ledger, state, name):
            await asyncio.to_thread(add, slice(at, at + len(records)), records)
            at, done = at + len(records), done + len(records)
            report("load", done, total)

    contests = _Latest("prize_table", np.empty(state.records.get("contests", 0), np.int64))
    await read_journal("contests", contests.add)
    await asyncio.to_thread(contests.finish)

    shape = state.records.get("teams", 0), lineups.lineup_bytes(state.rules)
    teams = _Latest("lineup", np.empty(shape, np.uint8))
    await read_journal("teams", teams.add)
    await asyncio.to_thread(teams.finish)
    distinct, lineup_of = await asyncio.to_thread(lineups.deduplicate, teams.values)

    entries = _Entries(state.records.get("entries", 0), contests.ids, teams.ids)
    await read_journal("entries", entries.add)
    await asyncio.to_thread(entries.void_withdrawn)
    teams_in = await asyncio.to_thread(entries.by_contest)
    contests_of = await asyncio.to_thread(entries.by_team) if by_team else Groups(*np.empty((2, 0), np.int32))
    return Field(contests.ids, contests.values, teams.ids, distinct, lineup_of, teams_in, contests_of)


class _Latest:
    """Collects a journal's records. After `finish`, it holds the sorted ids and each one's last value."""

    def __init__(self, column: str, values: np.ndarray) -> None:
        self._column = column
        self.ids = np.empty(len(values), np.int64)
        self.values = values

    def add(self, rows: slice, records: Records) -> None:
        self.ids[rows], self.values[rows] = records["id"], records[self._column]

    def finish(self) -> None:
        self.ids, last = _last_of_each(self.ids)
        self.values = self.values.take(last, axis=0)


def _last_of_each(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys in order, and where each comes last."""
    order = stable_order(keys)
    ordered = keys.take(order)
    tails = np.roll(run_heads(ordered), -1)
    return ordered[tails], order[tails]


class _Entries:
    def __init__(self, records: int, contest_ids: Ints, team_ids: Ints) -> None:
        self._contest_ids = contest_ids
        self._team_ids = team_ids
        self._pairs = np.empty(records, np.int64)
        self._withdrawals: list[Ints] = []

    def add(self, rows: slice, records: Records) -> None:
        team_ids = records["team_id"].copy()
        if len(withdrawn := np.flatnonzero(team_ids < 0)):
            team_ids[withdrawn] = ~team_ids[withdrawn]
            self._withdrawals.append(withdrawn + rows.start)
        pairs = paired(
            positions(self._contest_ids, records["id"].copy()), positions(self._team_ids, team_ids)
        )
        pairs[pairs < 0] = _VOID  # Its team or contest was lost in a restore of the ledger.
        self._pairs[rows] = pairs

    def void_withdrawn(self) -> None:
        """Voids every record of an entry up to its last withdrawal."""
        if not self._withdrawals:
            return
        rows = np.concatenate(self._withdrawals)
        withdrawn, last = _last_of_each(self._pairs[rows])
        last_rows = np.append(rows[last], -1)
        for step in steps(len(self._pairs), 2**20):
            pairs = self._pairs[step]
            pairs[np.arange(step.start, step.stop) <= last_rows[positions(withdrawn, pairs)]] = _VOID

    def by_contest(self) -> Groups:
        self._pairs.sort()
        counted = self._pairs[: self._pairs.searchsorted(_VOID)]
        heads = run_heads(counted)
        self._pairs = counted if heads.all() else counted[heads]
        return Groups.from_pairs(self._pairs, len(self._contest_ids))

    def by_team(self) -> Groups:
        for step in steps(len(self._pairs)):
            pairs = self._pairs[step]
            pairs[:] = paired(pairs.astype(np.int32), pairs >> 32)
        self._pairs.sort()
        return Groups.from_pairs(self._pairs, len(self._team_ids))
