"""Merges what each shard lists around a point into one stretch of the standings."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from msgspec import Struct

from sharding.keys import END, START, Point


class InTie(NamedTuple):
    """In each shard, the row that is this far through the players who have the key."""

    key: int
    fraction: float


class Span(NamedTuple):
    """Up to `before` players ahead of an anchor, and `after` from it on. An int is an index in a shard."""

    anchor: Point | InTie | int
    before: int
    after: int
    reach: int | None = None
    """If given, only players whose keys are at most this far from the anchor's. A shard may list them all."""

    def limits(self) -> tuple[Point, Point]:
        """The points between which the reach keeps a listing."""
        if self.reach is None or isinstance(self.anchor, int):
            return START, END
        return (self.anchor[0] - self.reach, ""), (self.anchor[0] + self.reach + 1, "")


class Listing(Struct, gc=False):
    """One shard's answer to a span."""

    anchor_index: int
    first_index: int
    better: int
    """How many of the shard's keys are below the first one listed."""
    keys: list[int]
    players: list[str]

    @property
    def points(self) -> list[Point]:
        return list(zip(self.keys, self.players, strict=True))


class Window(Struct):
    """Consecutive players around an anchor point."""

    points: list[Point]
    anchor_index: int
    """How many of `points` come before the anchor."""
    start: int
    """How many players on the board come before `points`."""
    first_rank: int
    total: int | None = None
    """None if the layout would have had to ask more shards for it."""
    exact: bool = True

    def ranks(self) -> list[int]:
        ranks, rank = [], self.first_rank
        for at, (key, _) in enumerate(self.points):
            if at and key != self.points[at - 1][0]:
                rank = self.start + at + 1
            ranks.append(rank)
        return ranks


def merge_windows(
    span: Span, listings: Sequence[Listing], sizes: Sequence[int], before: int, after: int
) -> tuple[Window, bool]:
    """Returns the window, and whether it is complete: as long as was asked, or all that the shards have.

    The window stops where any shard's list does, since that shard's next player is unknown. The span must
    ask for at least one player before the anchor, to show where a tie began.
    """
    earlier: list[Point] = []
    later: list[Point] = []
    lowest, highest, ahead = START, END, 0
    floor, ceiling = span.limits()
    for listing, size in zip(listings, sizes, strict=True):
        ahead += listing.anchor_index
        points, split = listing.points, listing.anchor_index - listing.first_index
        earlier += points[:split]
        later += points[split:]
        if listing.first_index:
            lowest = max(lowest, points[0] if split == span.before else floor)
        if span.after and listing.first_index + len(points) < size:
            highest = min(highest, points[-1] if len(points) - split == span.after else ceiling)
    earlier.sort()
    later.sort()

    seen: set[str] = set()
    tail = _take(later[: bisect_right(later, highest)], after, seen)
    head = _take(earlier[bisect_left(earlier, lowest) :][::-1], before, seen)
    points, start = head[::-1] + tail, ahead - len(head)
    better = _count_below(listings, points[0][0]) if points else start
    complete = (len(head) == before or lowest == START) and (len(tail) == after or highest == END)
    return Window(points, len(head), start, better + 1), complete


def merge_rows(listings: Sequence[Listing], sizes: Sequence[int], position: int, count: int) -> Window | None:
    """Up to `count` players from a position on. None unless each shard's list reaches past both their ends.

    Unlike `merge_windows`, it needs no anchor that the shards have in common.
    """
    at = position - sum(listing.first_index for listing in listings)
    by_shard = [listing.points for listing in listings]
    if at < 0 or not (points := sorted(chain.from_iterable(by_shard))[at : at + count]):
        return None
    last = points[-1] if len(points) == count else END
    for listing, listed, size in zip(listings, by_shard, sizes, strict=True):
        if listing.first_index and not (listed and listed[0] <= points[0]):
            return None
        if listing.first_index + len(listed) < size and not (listed and listed[-1] >= last):
            return None
    return Window(points, 0, position, _count_below(listings, points[0][0]) + 1)


def _take(points: list[Point], count: int, seen: set[str]) -> list[Point]:
    """A player who is crossing between bands can be in both for a moment, and is listed once."""
    taken: list[Point] = []
    for point in points:
        if len(taken) == count:
            break
        if point[1] not in seen:
            seen.add(point[1])
            taken.append(point)
    return taken


def _count_below(listings: Sequence[Listing], key: int) -> int:
    count = 0
    for listing in listings:
        listed = bisect_left(listing.keys, key)
        count += listing.first_index + listed if listed else listing.better
    return count
