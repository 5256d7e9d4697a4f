"""A deterministic quantile summary that also takes removals.

Added and removed keys are summarised apart, each as a ladder of levels where a key on level n
stands for 2**n keys. A full level is sorted and every other key goes up one. That shifts any
count by at most 2**n, in a known direction, so the error is tracked exactly and depends only on
how many keys went through, never on their values.
"""

from collections.abc import Callable
from typing import Self

import msgspec
import numpy as np

from histogram.estimate import Histogram, Keys, Steps, WeightedRun

LEVEL_CAPACITY = 65_536
_MAX_RECENT = 16_384
_NO_KEYS: Keys = np.empty(0, np.int64)


class _StoredLadder(msgspec.Struct):
    levels: list[bytes]
    halvings: list[int]


class _Ladder:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.levels: list[Keys] = []
        self.halvings: list[int] = []

    def add(self, keys: Keys) -> None:
        level = 0
        while len(keys):
            if level == len(self.levels):
                self.levels.append(_NO_KEYS)
                self.halvings.append(0)
            held = np.concatenate((self.levels[level], keys))
            keys = _NO_KEYS
            if len(held) > self.capacity:
                held.sort()
                paired = len(held) & ~1
                # Alternating between the first and second of each pair lets errors cancel.
                keys, held = held[self.halvings[level] % 2 : paired : 2], held[paired:].copy()
                self.halvings[level] += 1
            self.levels[level] = held
            level += 1

    @property
    def over(self) -> int:
        return sum((count + 1) // 2 << level for level, count in enumerate(self.halvings))

    @property
    def under(self) -> int:
        return sum(count // 2 << level for level, count in enumerate(self.halvings))

    @property
    def count(self) -> int:
        return sum(len(keys) << level for level, keys in enumerate(self.levels))

    def runs(self, sign: int) -> list[WeightedRun]:
        return [(np.sort(keys), sign << level) for level, keys in enumerate(self.levels)]


class Sketch:
    def __init__(self, level_capacity: int = LEVEL_CAPACITY) -> None:
        self._added = _Ladder(level_capacity)
        self._removed = _Ladder(level_capacity)
        self._base: Histogram | None = None
        self._recent: list[WeightedRun] = []
        self._recent_size = 0

    @property
    def total(self) -> int:
        return self._added.count - self._removed.count

    @property
    def max_error(self) -> int:
        """The most by which any estimate can miss. It only grows, until the keys are counted anew."""
        return max(self._over_and_under())

    def update(self, added: Keys, removed: Keys = _NO_KEYS) -> None:
        self._added.add(added)
        self._removed.add(removed)
        self._recent += [(run, sign) for run, sign in ((added, 1), (removed, -1)) if len(run)]
        self._recent_size += len(added) + len(removed)
        if self._base is None or self._recent_size > _MAX_RECENT or len(self._recent) > 256:
            self._base, self._recent, self._recent_size = None, [], 0

    def histogram(self) -> Histogram:
        recent = Steps.from_runs(self._recent)
        if self._base is None:
            steps = Steps.from_runs(self._added.runs(1) + self._removed.runs(-1))
            self._base = Histogram(steps, recent, self.total, *self._over_and_under())
        return Histogram(self._base.base, recent, self.total, self._base.over, self._base.under)

    def convert(self, convert: Callable[[list[int]], list[int]]) -> None:
        """Replaces every key. The error bounds still hold if no two keys swap their order."""
        for ladder in self._added, self._removed:
            ladder.levels = [np.array(convert(keys.tolist()), np.int64) for keys in ladder.levels]
        self._base, self._recent, self._recent_size = None, [], 0

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode(
            [
                _StoredLadder([keys.astype("<i8").tobytes() for keys in ladder.levels], ladder.halvings)
                for ladder in (self._added, self._removed)
            ]
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        sketch = cls()
        stored = msgspec.msgpack.decode(data, type=list[_StoredLadder])
        for ladder, saved in zip((sketch._added, sketch._removed), stored, strict=True):
            ladder.levels = [np.frombuffer(keys, "<i8").astype(np.int64) for keys in saved.levels]
            ladder.halvings = saved.halvings
        return sketch

    def _over_and_under(self) -> tuple[int, int]:
        return self._added.over + self._removed.under, self._added.under + self._removed.over
