"""Sorting, searching and grouping for arrays of tens of millions.

They run in threads beside the event loop. `np.unique`, `np.repeat` and a `cumsum` that casts hold the GIL
while they work, so they are not used on whole arrays.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shardboard.contests.columns import Ints

Indexes: TypeAlias = NDArray[np.int32]
Flags: TypeAlias = NDArray[np.bool_]

_STEP = 2**16


def steps(count: int, size: int = _STEP) -> Iterator[slice]:
    """Yields slices that cover `count` items. The default size keeps temporaries in the CPU's cache."""
    return (slice(at, min(at + size, count)) for at in range(0, count, size))


def whole_groups(starts: Ints, size: int) -> Iterator[slice]:
    """Yields runs of groups that have `size` members or fewer in all, or else one group that has more.

    `starts` says where each group's members start, and then where the last one's stop.
    """
    start = 0
    while start < starts[-1]:
        first, last = (starts.searchsorted([start, start + size], "right") - 1).tolist()
        yield (groups := slice(first, max(last, first + 1)))
        start = int(starts[groups.stop])


def closed_up(gone: Ints, rows: Ints) -> Ints:
    """The numbers that these rows have once the sorted rows `gone` are taken out."""
    return rows - gone.searchsorted(rows)


def spread_out(gone: Ints, rows: Ints) -> Ints:
    """The reverse of `closed_up`."""
    return rows + (gone - np.arange(len(gone))).searchsorted(rows, "right")


def stable_order(keys: Ints) -> Ints:
    """`argsort(kind="stable")`. Where key and position fit in one integer, sorting those is far quicker."""
    position_bits = len(keys).bit_length()
    if not len(keys) or (int(keys.max()) - (least := int(keys.min()))).bit_length() + position_bits > 63:
        return keys.argsort(kind="stable")
    packed = keys - least
    packed <<= position_bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << position_bits) - 1
    return packed


def run_heads(values: NDArray[Any]) -> Flags:
    """Marks each item that differs from the one before."""
    heads = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=heads[1:])
    return heads


def run_numbers(heads: Flags) -> Indexes:
    """The run that each item is in, from 0."""
    numbers, last = np.empty(len(heads), np.int32), -1
    for step in steps(len(heads)):
        numbers[step] = heads[step].cumsum() + last
        last = numbers[step.stop - 1]
    return numbers


def distinct(values: Ints) -> Ints:
    ordered = np.sort(values)
    return ordered[run_heads(ordered)]


def position(ordered: NDArray[Any], value: int) -> int | None:
    # Given another type, numpy would first convert the whole array to it.
    at = int(ordered.searchsorted(ordered.dtype.type(value)))
    return at if at < len(ordered) and ordered[at] == value else None


def contains(ordered: NDArray[Any], values: NDArray[Any]) -> Flags:
    """Marks each of `values` that is in `ordered`. It is several times quicker if they are sorted too."""
    if not len(ordered):
        return np.zeros(len(values), bool)
    found: Flags = ordered.take(ordered.searchsorted(values), mode="clip") == values
    return found


def positions(ordered: Ints, values: Ints) -> Ints:
    """Where each value is, or -1. Searching for them in order spares most of the cache misses."""
    found = np.full(len(values), -1)
    if len(ordered):
        order = values.argsort()
        wanted = values.take(order)
        at = ordered.searchsorted(wanted)
        at[ordered.take(at, mode="clip") != wanted] = -1
        found[order] = at
    return found


def paired(group: NDArray[Any], member: NDArray[Any]) -> Ints:
    """Packs each group and member into one integer, which sorts by group and then by member."""
    pairs: Ints = np.left_shift(group, 32, dtype=np.int64)
    pairs |= member
    return pairs


class Groups(NamedTuple):
    """A list of members for each group, all in one array."""

    starts: Indexes
    members: Indexes

    @classmethod
    def from_pairs(cls, pairs: Ints, count: int) -> Self:
        """Takes the sorted output of `paired`."""
        starts = np.empty(count + 1, np.int32)
        for step in steps(count + 1):
            firsts = np.arange(step.start, step.stop) << 32
            low, high = pairs.searchsorted(firsts[[0, -1]])
            starts[step] = low + pairs[low:high].searchsorted(firsts)
        return cls(starts, pairs.astype(np.int32))

    def of(self, group: int) -> Indexes:
        return self.members[self.starts[group] : self.starts[group + 1]]
