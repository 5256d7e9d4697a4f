"""Who is in which contest, kept up with the journal of entries. It serves where a match has no field."""

import asyncio

import numpy as np
from numpy.typing import NDArray

from coordinator.contests.arrays import contains, run_heads
from coordinator.contests.journal import Records, replay
from coordinator.ledger import Ledger
from coordinator.model.match import MatchState
from shardboard.contests.columns import Ints
from shardboard.contests.limits import MAX_ID

_BIG_ENDIAN = np.dtype(">i8")


class Roster:
    """Follows all of a match's contests, or `only` some, whose ids must be sorted."""

    def __init__(self, only: Ints | None = None) -> None:
        self._only = only
        self._keys = _keys(np.empty(0, np.int64), 0)
        self._read = 0
        self._reading = asyncio.Lock()

    async def catch_up(self, ledger: Ledger, state: MatchState) -> None:
        async with self._reading:
            async for records in replay(ledger, state, "entries", self._read):
                self._keys = await asyncio.to_thread(self._after, records)
                self._read += len(records)

    def spans(self, contest_ids: Ints) -> tuple[Ints, Ints]:
        """Where each contest's entries start and stop. They are in the order of team ids."""
        keys = self._keys
        return keys.searchsorted(_keys(contest_ids, 0)), keys.searchsorted(
            _keys(contest_ids, MAX_ID), "right"
        )

    def team_ids_at(self, rows: Ints | slice) -> Ints:
        return self._keys[rows].view(_BIG_ENDIAN)[1::2].astype(np.int64)

    def _after(self, records: Records) -> NDArray[np.bytes_]:
        if self._only is not None:
            records = records[contains(self._only, records["id"].copy())]
        contest_ids, is_entry = records["id"], records["team_id"] >= 0
        team_ids = np.where(is_entry, records["team_id"], ~records["team_id"])
        order = np.lexsort((team_ids, contest_ids))  # It is stable, so an entry's last record comes last.
        keys = _keys(contest_ids[order], team_ids[order])
        is_last = np.roll(run_heads(keys), -1)
        keys, is_in = keys[is_last], is_entry[order][is_last]
        was_in = contains(self._keys, keys)
        kept = np.delete(self._keys, self._keys.searchsorted(keys[was_in & ~is_in]))
        added = keys[is_in & ~was_in]
        return np.insert(kept, kept.searchsorted(added), added)


def _keys(contest_ids: Ints, team_ids: Ints | int) -> NDArray[np.bytes_]:
    """Two ids do not fit in one integer, but as big-endian bytes they sort the same way."""
    pairs = np.empty((len(contest_ids), 2), _BIG_ENDIAN)
    pairs[:, 0], pairs[:, 1] = contest_ids, team_ids
    return pairs.reshape(-1).view("S16")
