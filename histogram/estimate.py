"""A frozen histogram: how many keys lie below a given key, and how far off that can be."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Keys: TypeAlias = NDArray[np.int64]
WeightedRun: TypeAlias = tuple[Keys, int]


@dataclass(frozen=True)
class Steps:
    """A step function. Every distinct key is an edge, so a tie of any size has a bucket to itself."""

    edges: Keys
    below: Keys
    """below[i] is the weight before edges[i]; its last item is the whole weight."""

    @classmethod
    def from_runs(cls, runs: list[WeightedRun]) -> Self:
        keys = np.concatenate([np.empty(0, np.int64), *(run for run, _ in runs)])
        weights = np.repeat(np.array([w for _, w in runs], np.int64), [len(run) for run, _ in runs])
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        below = np.concatenate(([0], np.cumsum(weights[order])))
        starts = np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))
        return cls(keys[starts], np.append(below[starts], below[-1]))

    def weight_below(self, keys: Keys) -> Keys:
        return self.below[np.searchsorted(self.edges, keys)]


@dataclass(frozen=True)
class Histogram:
    base: Steps
    recent: Steps
    """Exact changes since `base` was merged, kept apart so that a refresh costs little."""
    total: int
    over: int
    under: int
    """A count from the steps is at most `over` too high and `under` too low."""

    def ranks(self, keys: Keys) -> tuple[Keys, Keys, Keys]:
        """For each key, 1 + the number of smaller keys: the estimate, and the least and most it can be."""
        below = self._below(keys)
        low = np.clip(below - self.over, 0, self.total)
        high = np.clip(below + self.under, 0, self.total)
        return np.clip(below, low, high) + 1, low + 1, high + 1

    def key_at(self, rank: int) -> int:
        """Estimates the key that has this rank, for 1 <= rank <= total."""
        edges, reached = self._inverse
        return int(edges[min(int(np.searchsorted(reached, rank)), len(edges) - 1)])

    def key_near(self, rank: int) -> int | None:
        """A rougher `key_at`, which costs no pass over the edges. None if there are none."""
        edges, below = self.base.edges, self.base.below
        return int(edges[min(int(np.searchsorted(below[1:], rank)), len(edges) - 1)]) if len(edges) else None

    def reach(self, key: int, count: int) -> int | None:
        """Guesses how far from `key` lie the next `count` keys on either side. None near the ends."""
        rank = int(self.base.below[self.base.edges.searchsorted(key)])
        # The density is taken over a stretch in which the histogram's error is small.
        stretch = min(rank // 4, (self.total - rank) // 4, self.total // 256)
        if stretch <= 2 * max(count, self.over, self.under):
            return None
        low, high = (self.key_near(rank + side * stretch) or 0 for side in (-1, 1))
        return (high - low) * count // (2 * stretch) + 1

    def _below(self, keys: Keys) -> Keys:
        return self.base.weight_below(keys) + self.recent.weight_below(keys)

    @cached_property
    def _inverse(self) -> tuple[Keys, Keys]:
        edges = np.sort(np.concatenate((self.base.edges, self.recent.edges)), kind="stable")
        # Removals are sampled apart from additions, so the counts can dip a little.
        return edges, np.maximum.accumulate(self._below(edges + 1))
