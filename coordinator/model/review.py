"""What a board usually sees, and whether an event is far beyond it. Pure.

A value is judged by its *size* in the better direction: the value itself, or on an ascending board its
negative. A delta's size is its distance from zero. Sizes are scores and not scaled units, so that they stay
right when a board's decimals change.
"""

from array import array
from math import nan
from typing import NamedTuple
from zlib import crc32

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from shardboard.errors import InvalidArgumentError
from shardboard.limits import MAX_REVIEW_FACTOR
from shardboard.types import Order, Review

_BUCKETS = 200
_BUCKET_EVENTS = 10
_MIN_EVENTS = 300
_RECOUNT_EVERY = 50
_SURPRISES_TO_RESTART = 200
_EMPTY = array("f", [nan] * _BUCKETS * _BUCKET_EVENTS).tobytes()


class SampleRecord(Struct, array_like=True):
    """A `Sample` as the ledger stores it."""

    sizes: bytes = _EMPTY
    usual: float | None = None
    added: int = 0
    surprises: int = 0


class FlagRecord(Struct, frozen=True, kw_only=True, omit_defaults=True):
    raised_at: int
    event_id: str | None
    is_delta: bool
    amount: str
    size: float
    reason: str
    metadata: str | None = None


class Excess(NamedTuple):
    """An event's size, and the usual size that it is far beyond."""

    size: float
    usual: float


class Sample:
    """The sizes of a board's recent deltas, or of its recent values.

    Each player hashes to a bucket, which keeps its latest few events. The usual size leaves out at least a
    bucketful of the largest, so no one player can raise it, however many events they send.
    """

    def __init__(self, record: SampleRecord, *, of_deltas: bool) -> None:
        self._sizes = array("f", record.sizes)
        self._usual, self._added, self._surprises = record.usual, record.added, record.surprises
        self._of_deltas = of_deltas

    @property
    def usual(self) -> float | None:
        """The 99th percentile. None until there is enough history."""
        return self._usual

    def record(self) -> SampleRecord:
        return SampleRecord(self._sizes.tobytes(), self._usual, self._added, self._surprises)

    def excess(self, size: float, factor: float, cleared: float | None = None) -> Excess | None:
        """`cleared` is the largest size that an admin has accepted from the same player."""
        if self._usual is None:
            return None
        usual = self._usual if cleared is None else max(self._usual, cleared)
        # Below zero, as with race times, a size is beyond the usual when it is a small part of it.
        limit = usual * factor if usual > 0 else usual / factor
        return Excess(size, self._usual) if usual and size > limit else None

    def add(self, player: str, size: float) -> None:
        if self._of_deltas and not size:  # Most deltas may be zero, which says nothing about the others.
            return
        first = crc32(player.encode()) % _BUCKETS * _BUCKET_EVENTS
        self._sizes[first + 1 : first + _BUCKET_EVENTS] = self._sizes[first : first + _BUCKET_EVENTS - 1]
        self._sizes[first] = size
        self._surprises = max(0, self._surprises - 1)
        self._added = (self._added + 1) % _RECOUNT_EVERY
        if not self._added:
            self._recount()

    def note_flagged_player(self) -> bool:
        """Starts again, and returns True, if so many players surprise it that the game must have changed."""
        self._surprises += 1
        if self._surprises < _SURPRISES_TO_RESTART:
            return False
        self._sizes, self._usual, self._added, self._surprises = array("f", _EMPTY), None, 0, 0
        return True

    def _recount(self) -> None:
        sizes = np.array(self._sizes, np.float32)
        if len(sizes := sizes[~np.isnan(sizes)]) >= _MIN_EVENTS:
            at = len(sizes) - 1 - max(_BUCKET_EVENTS, len(sizes) // 100)
            self._usual = float(np.partition(sizes, at)[at])


def size_of(amount: float, is_delta: bool, order: Order) -> float:
    return abs(amount) if is_delta else amount if order == "desc" else -amount


def reason_for(amount: str, is_delta: bool, order: Order, excess: Excess) -> str:
    size, usual = excess
    how_far = "far"
    if size * usual > 0:
        times = max(size / usual, usual / size)
        how_far = f"{times:,.{0 if times >= 10 else 1 if times >= 2 else 3}f} times"
    edge = np.format_float_positional(np.float32(size_of(usual, is_delta, order)), trim="-")
    if is_delta:
        kind, bound = "delta", f"within {edge} of zero"
    else:
        kind, bound = "value", f"at most {edge}" if order == "desc" else f"at least {edge}"
    return f"{kind} {amount} is {how_far} beyond the usual: nearly all recent {kind}s are {bound}"


def checked_review(given: Review) -> Review:
    if not isinstance(given, Review) or not isinstance(given.hold, bool):
        raise InvalidArgumentError("review must be a Review, whose hold is true or false")
    if not isinstance(given.factor, int | float) or not 1 < given.factor <= MAX_REVIEW_FACTOR:
        raise InvalidArgumentError(f"review's factor must be above 1 and at most {MAX_REVIEW_FACTOR:,}")
    return replace(given, factor=float(given.factor))
