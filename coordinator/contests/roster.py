"""Who is in which contest, kept up with the journal of entries. It serves where a match has no field."""

import asyncio
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from coordinator.contests.arrays import contains, run_heads
from coordinator.contests.journal import Records, replay
from coordinator.ledger import Ledger
from coordinator.model.match import MatchState
from shardboard.contests.columns import Ints
from shardboard.contests.limits import MAX_ID

_Keys: TypeAlias = NDArray[np.bytes_]

_BIG_ENDIAN = np.dtype(">i8")
_MAX_UNMERGED = 4_096
"""A merge copies every key, so a count lets this many records wait for one."""


class Roster:
    """Follows all of a match's contests, or `only` some, whose ids must be sorted."""

    def __init__(self, only: Ints | None = None) -> None:
        self._only = only
        self._keys = _keys(np.empty(0, np.int64), 0)
        self._unmerged: Records | None = None
        self._read = 0
        self._reading = asyncio.Lock()

    async def catch_up(self, ledger: Ledger, state: MatchState, max_unmerged: int = 0) -> None:
        async with self._reading:
            async for fresh in replay(ledger, state, "entries", self._read):
                records = fresh if self._unmerged is None else np.concatenate([self._unmerged, fresh])
                if len(records) > max_unmerged:
                    self._keys, self._unmerged = await asyncio.to_thread(self._merged, records), None
                else:
                    self._unmerged = records
                self._read += len(fresh)

    async def count(self, ledger: Ledger, state: MatchState, contest_ids: Ints) -> Ints:
        """The entries of each of these contests, whose ids must be sorted."""
        await self.catch_up(ledger, state, _MAX_UNMERGED)
        counts = _sizes(self._keys, contest_ids)
        if self._unmerged is None:
            return counts
        added, removed = self._changes(self._unmerged, contest_ids)
        return counts + _sizes(added, contest_ids) - _sizes(removed, contest_ids)

    def spans(self, contest_ids: Ints) -> tuple[Ints, Ints]:
        """Where each contest's merged entries start and stop. They are in the order of team ids."""
        return _spans(self._keys, contest_ids)

    def team_ids_at(self, rows: Ints | slice) -> Ints:
        return self._keys[rows].view(_BIG_ENDIAN)[1::2].astype(np.int64)

    def _merged(self, records: Records) -> _Keys:
        added, removed = self._changes(records, self._only)
        kept = np.delete(self._keys, self._keys.searchsorted(removed))
        return np.insert(kept, kept.searchsorted(added), added)

    def _changes(self, records: Records, only: Ints | None) -> tuple[_Keys, _Keys]:
        """The keys that these records add, and those that they remove."""
        if only is not None:
            records = records[contains(only, records["id"].copy())]
        contest_ids, is_entry = records["id"], records["team_id"] >= 0
        team_ids = np.where(is_entry, records["team_id"], ~records["team_id"])
        order = np.lexsort((team_ids, contest_ids))  # It is stable, so an entry's last record comes last.
        keys = _keys(contest_ids[order], team_ids[order])
        is_last = np.roll(run_heads(keys), -1)
        keys, is_in = keys[is_last], is_entry[order][is_last]
        was_in = contains(self._keys, keys)
        return keys[is_in & ~was_in], keys[was_in & ~is_in]


def _spans(keys: _Keys, contest_ids: Ints) -> tuple[Ints, Ints]:
    return keys.searchsorted(_keys(contest_ids, 0)), keys.searchsorted(_keys(contest_ids, MAX_ID), "right")


def _sizes(keys: _Keys, contest_ids: Ints) -> Ints:
    starts, stops = _spans(keys, contest_ids)
    return stops - starts


def _keys(contest_ids: Ints, team_ids: Ints | int) -> _Keys:
    """Two ids do not fit in one integer, but as big-endian bytes they sort the same way."""
    pairs = np.empty((len(contest_ids), 2), _BIG_ENDIAN)
    pairs[:, 0], pairs[:, 1] = contest_ids, team_ids
    return pairs.reshape(-1).view("S16")
