"""Generated players. A score is a hash of the seed and the player's index, so none is held in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from shardboard.errors import InvalidArgumentError

Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Distribution: TypeAlias = Literal[
    "lognormal", "uniform", "pareto", "half-zero", "normal", "hundreds", "points"
]

ID_BYTES = 11
MAX_PLAYERS = 10**9

# Far enough below 2**53 that no benchmark's deltas overflow a score.
_MAX_SCORE = 10**15
_CHUNK = 250_000
_STREAM_BLOCK = 4_096
_GOLDEN = 0x9E3779B97F4A7C15


def _normal(u: Floats, v: Floats) -> Floats:
    return np.asarray(np.sqrt(-2 * np.log(u)) * np.cos(2 * np.pi * v))


def _lognormal(u: Floats, v: Floats) -> Floats:
    return np.exp(16 + 2 * _normal(u, v))


DISTRIBUTIONS: dict[Distribution, Callable[[Floats, Floats], Floats]] = {
    # The median is 9 million, so that a batch has few equal scores for the coordinator to count just once.
    "lognormal": _lognormal,
    "uniform": lambda u, _: u * 1e9,
    "pareto": lambda u, _: 1_000 * u ** (-1 / 1.1),
    "half-zero": lambda u, v: np.where(v < 0.5, 0, _lognormal(u, 2 * v)),
    "normal": lambda u, v: 1e9 + 5_000 * _normal(u, v),
    "hundreds": lambda u, v: 100 * np.rint(np.exp(4 + _normal(u, v))),
    # A game's points: the median is 60,000, and 200 million players have only 2.4 million distinct scores.
    "points": lambda u, v: np.exp(11 + 1.3 * _normal(u, v)),
}


class Places(NamedTuple):
    """Players' ranks, and their rows in the standings, which list a tie by id. Both start at 1."""

    ranks: Ints
    rows: Ints


def _no_ints() -> Ints:
    return np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Population:
    """Players 0 to `size` - 1 of a board where a higher score is better and ties are shared."""

    size: int
    distribution: Distribution = "lognormal"
    seed: int = 1
    _changed: Ints = field(default_factory=_no_ints, repr=False)
    _deltas: Ints = field(default_factory=_no_ints, repr=False)

    def __post_init__(self) -> None:
        if not 1 <= self.size <= MAX_PLAYERS:
            raise InvalidArgumentError(f"players must be from 1 to {MAX_PLAYERS:,}, not {self.size:,}")
        if self.distribution not in DISTRIBUTIONS:
            raise InvalidArgumentError(f"distribution must be one of {', '.join(DISTRIBUTIONS)}")

    def scores(self, indexes: Ints) -> Ints:
        scores = self._loaded_scores(indexes)
        if len(self._changed):
            at = np.searchsorted(self._changed, indexes).clip(max=len(self._changed) - 1)
            scores += np.where(self._changed[at] == indexes, self._deltas[at], 0)
        return scores

    def _loaded_scores(self, indexes: Ints) -> Ints:
        counters = 2 * indexes.astype(np.uint64)
        u, v = _uniform(counters, self.seed), _uniform(counters + np.uint64(1), self.seed)
        return np.minimum(DISTRIBUTIONS[self.distribution](u, v), _MAX_SCORE).astype(np.int64)

    def loaded_above(self, scores: Ints) -> Ints:
        """How many players were above each score before any delta. It takes a pass over the generator."""
        above = np.zeros_like(scores)
        for chunk in self.chunks():
            above += _count_above(self._loaded_scores(chunk), scores)
        return above

    def risen_above(self, scores: Ints) -> Ints:
        """How many more players the deltas have put above each score."""
        loaded = self._loaded_scores(self._changed)
        return _count_above(loaded + self._deltas, scores) - _count_above(loaded, scores)

    def after(self, indexes: Ints, deltas: Ints | int) -> Self:
        """These players once the deltas have been added. An index may repeat."""
        changed, at = np.unique(np.concatenate([self._changed, indexes]), return_inverse=True)
        totals = np.zeros(len(changed), np.int64)
        np.add.at(totals, at, np.concatenate([self._deltas, np.broadcast_to(deltas, indexes.shape)]))
        return replace(self, _changed=changed, _deltas=totals)

    def chunks(self, size: int = _CHUNK) -> Iterator[Ints]:
        """Every index, in order."""
        for start in range(0, self.size, size):
            yield np.arange(start, min(start + size, self.size), dtype=np.int64)

    def sample(self, count: int, seed: int = 0) -> Ints:
        """Uniformly random indexes, with repeats."""
        return np.random.default_rng([self.seed % 2**64, seed]).integers(self.size, size=count)

    def sample_ids(self, count: int, seed: int = 0) -> list[str]:
        return player_ids(self.sample(count, seed))

    def stream(self) -> Iterator[str]:
        """Uniformly random ids without end, drawn from everyone, in flat memory."""
        random = np.random.default_rng(self.seed % 2**64)
        while True:
            yield from player_ids(random.integers(self.size, size=_STREAM_BLOCK))

    def places(self, indexes: Ints) -> Places:
        """Counts everyone ahead of each player, in one pass over the generator. Owes nothing to a board."""
        order = np.argsort(scores := self.scores(indexes))  # sorted needles search several times faster
        indexes, scores = indexes[order], scores[order]
        better, tied_ahead = np.zeros_like(indexes), np.zeros_like(indexes)
        for chunk in self.chunks():
            others = self.scores(chunk)
            ascending = np.sort(others)
            low, high = np.searchsorted(ascending, scores), np.searchsorted(ascending, scores, "right")
            better += len(chunk) - high
            tied_ahead += np.where(indexes > chunk[-1], high - low, 0)
            tied_here = np.flatnonzero((chunk[0] <= indexes) & (indexes <= chunk[-1]) & (high - low > 1))
            for score in np.unique(scores[tied_here]):
                at = tied_here[scores[tied_here] == score]
                tied_ahead[at] += np.searchsorted(chunk[others == score], indexes[at])
        asked = np.argsort(order)
        return Places(1 + better[asked], 1 + (better + tied_ahead)[asked])


def _count_above(others: Ints, scores: Ints) -> Ints:
    return len(others) - np.searchsorted(np.sort(others), scores, "right")


def id_bytes(indexes: Ints) -> NDArray[np.uint8]:
    """A row of ASCII for each player: `u_000000042`. Ids sort as their indexes do."""
    text = np.empty((len(indexes), ID_BYTES), np.uint8)
    text[:, :2] = list(b"u_")
    rest = indexes.astype(np.uint32)
    for column in range(ID_BYTES - 1, 1, -1):
        rest, digit = np.divmod(rest, 10)
        text[:, column] = digit + ord("0")
    return text


def id_array(indexes: Ints) -> pa.Array:
    offsets = np.arange(len(indexes) + 1, dtype=np.int32) * ID_BYTES
    return pa.StringArray.from_buffers(len(indexes), pa.py_buffer(offsets), pa.py_buffer(id_bytes(indexes)))


def player_ids(indexes: Ints) -> list[str]:
    ids: list[str] = id_array(indexes).to_numpy(zero_copy_only=False).tolist()
    return ids


def indexes_of(ids: Sequence[str]) -> Ints:
    return np.fromiter((int(player[2:]) for player in ids), np.int64, len(ids))


def number_texts(numbers: Ints) -> list[str]:
    texts: list[str] = pa.array(numbers).cast(pa.string()).to_numpy(zero_copy_only=False).tolist()
    return texts


def _uniform(counters: NDArray[np.uint64], seed: int) -> Floats:
    """SplitMix64 at each counter, as numbers strictly between 0 and 1."""
    bits = counters * np.uint64(_GOLDEN) + np.uint64((seed + 1) * 0xD1342543DE82EF95 % 2**64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(multiplier)
    bits ^= bits >> np.uint64(31)
    return ((bits >> np.uint64(12)).astype(np.float64) + 0.5) / 2**52
