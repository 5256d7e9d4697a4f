"""Finds whose prize a revision changed, by comparing its stored rows with those of the revision before."""

import asyncio
from collections.abc import AsyncIterator

import numpy as np

from coordinator.contests.arrays import run_heads, run_numbers, whole_groups
from coordinator.contests.final import FinalView
from shardboard.contests.columns import Ints

_GROUP_ROWS = 2**20  # This decides where blobs begin, so it is part of the format.


async def changed_prizes(before: FinalView, after: FinalView) -> AsyncIterator[Ints]:
    """Yields rows of `CHANGE_COLUMNS` in order, for some whole contests at a time."""
    old_starts, new_starts = await before.contest_starts(), await after.contest_starts()
    # Entries are only ever removed, so a contest with no rows before has none after.
    for contests in whole_groups(old_starts, _GROUP_ROWS):
        old, new = await asyncio.gather(
            before.winners(*old_starts[[contests.start, contests.stop]].tolist()),
            after.winners(*new_starts[[contests.start, contests.stop]].tolist()),
        )
        yield await asyncio.to_thread(_differences, old, new)


def _differences(old: Ints, new: Ints) -> Ints:
    """Each has rows of a contest id, a team id and a prize."""
    both = np.concatenate([old, new])
    order = np.lexsort((both[:, 1], both[:, 0]))
    both = both[order]
    heads = run_heads(both[:, 0]) | run_heads(both[:, 1])
    prizes = np.zeros((np.count_nonzero(heads), 2), np.int64)
    prizes[run_numbers(heads), (order >= len(old)).astype(np.intp)] = both[:, 2]
    changes: Ints = np.column_stack([both[heads, :2], prizes])[prizes[:, 0] != prizes[:, 1]]
    return changes
