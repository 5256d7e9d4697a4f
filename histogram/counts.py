"""Exact counts of keys, for a board whose players share few enough distinct ones to hold in memory.

The counts are a few sorted runs that add up to the whole. A batch of changes becomes a small new run, in
which a removed key counts -1. Runs of like size are merged, so there are never many, and a change is not
paid for by rewriting the largest. A run never changes, so a thread can merge runs that are being read.
"""

from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from histogram.estimate import Keys

MAX_TOTAL = 2**31 - 1

_SIZE_RATIO = 8
_KEY_SPAN = 2**53
_AIMS = 4


class Run(NamedTuple):
    keys: Keys
    """Ascending and distinct."""
    below: NDArray[np.int32]
    """below[i] is the sum of the counts before keys[i]. The last item is the sum of them all."""


Runs: TypeAlias = tuple[Run, ...]


def run_of(added: Keys, removed: Keys) -> Run:
    plus, minus = (np.unique(keys, return_counts=True) for keys in (added, removed))
    return _merged(_run(*plus), _run(minus[0], -minus[1]))


def compacted(runs: Iterable[Run]) -> Runs:
    """The same counts, in runs that are each many times the size of the next."""
    stack: list[Run] = []
    for run in runs:
        while stack and len(stack[-1].keys) < _SIZE_RATIO * len(run.keys):
            run = _merged(stack.pop(), run)
        if len(run.keys):
            stack.append(run)
    return tuple(stack)


def count_below(runs: Runs, keys: Keys) -> Keys:
    counts = np.zeros(len(keys), np.int64)
    for run in runs:
        counts += run.below[run.keys.searchsorted(keys)]
    return counts


def total(runs: Runs) -> int:
    return sum(int(run.below[-1]) for run in runs)


def stored_keys(runs: Runs) -> int:
    """Each takes 12 bytes."""
    return sum(len(run.keys) for run in runs)


def key_at(runs: Runs, row: int) -> int:
    """The key in that row of all the keys in order. Rows run from 1 to the total."""
    candidates = range(-_KEY_SPAN, _KEY_SPAN)
    return candidates[bisect_left(candidates, row, key=lambda key: count_below(runs, np.array([key + 1]))[0])]


def tie_near(runs: Runs, position: int) -> tuple[int, int, int] | None:
    """A key close to that position, how many keys are below it, and its count. Far quicker than `key_at`.

    It chooses among the keys of the largest run, and takes the other runs for a random sample of the whole.
    """
    if not 0 <= position < (whole := total(runs)):
        return None
    keys, below = runs[0]
    share, at, ahead = int(below[-1]) / whole, 0, 0
    for _ in range(_AIMS):
        # With a wider type, numpy would first convert the whole run.
        aim = np.int32(min(max(int(below[at]) + round(share * (position - ahead)), 0), MAX_TOTAL))
        at = min(int(below.searchsorted(aim, "right")), len(keys)) - 1
        ahead, through = count_below(runs, keys[at] + np.arange(2)).tolist()
        if ahead <= position < through:
            break
    return int(keys[at]), ahead, through - ahead


def _merged(large: Run, small: Run) -> Run:
    if not len(large.keys):
        return small
    counts, more = np.diff(large.below), np.diff(small.below)
    places = large.keys.searchsorted(small.keys)
    known = large.keys[np.minimum(places, len(large.keys) - 1)] == small.keys
    counts[places[known]] += more[known]
    places, new = places[~known], ~known
    return _run(np.insert(large.keys, places, small.keys[new]), np.insert(counts, places, more[new]))


def _run(keys: Keys, counts: NDArray[np.integer]) -> Run:
    if not counts.all():
        held = counts != 0
        keys, counts = keys[held], counts[held]
    below = np.zeros(len(keys) + 1, np.int32)
    np.cumsum(counts, out=below[1:], dtype=np.int32)
    return Run(keys, below)
