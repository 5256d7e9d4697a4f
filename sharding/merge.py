"""Merges what each shard lists around a point into one stretch of the standings."""

import heapq
from bisect import bisect_left
from collections.abc import Iterable
from itertools import takewhile

from msgspec import Struct

from sharding.keys import END, START, Point
from sharding.shards import Reply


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


def merge_windows(replies: list[Reply], before: int, after: int) -> tuple[Window, bool]:
    """Returns the window, and whether it is complete: as long as was asked, or all that the shards have.

    The window stops where any shard's list does, since that shard's next player is unknown. Each shard must
    have been asked for at least one player before the anchor, to show where a tie began.
    """
    earlier, later = [], []
    lowest, highest = START, END
    for reply in replies:
        index, first, _, keys, players = reply.payload
        points: list[Point] = list(zip(keys, players, strict=True))
        earlier.append(reversed(points[: index - first]))
        later.append(points[index - first :])
        if points and first > 0:
            lowest = max(lowest, points[0])
        if points and first + len(points) < reply.sorted:
            highest = min(highest, points[-1])

    seen: set[str] = set()
    tail = _take(takewhile(highest.__ge__, heapq.merge(*later)), after, seen)
    head = _take(takewhile(lowest.__le__, heapq.merge(*earlier, reverse=True)), before, seen)
    points = head[::-1] + tail
    start = sum(reply.payload[0] for reply in replies) - len(head)
    better = sum(_count_below(reply, points[0][0]) for reply in replies) if points else start
    complete = (len(head) == before or lowest == START) and (len(tail) == after or highest == END)
    return Window(points, len(head), start, better + 1), complete


def _take(points: Iterable[Point], count: int, seen: set[str]) -> list[Point]:
    """A player who is crossing between bands can be in both for a moment, and is listed once."""
    taken: list[Point] = []
    for point in points:
        if len(taken) == count:
            break
        if point[1] not in seen:
            seen.add(point[1])
            taken.append(point)
    return taken


def _count_below(reply: Reply, key: int) -> int:
    _, first, below_first, keys, _ = reply.payload
    listed = bisect_left(keys, key)
    return int(first + listed if listed else below_first)
