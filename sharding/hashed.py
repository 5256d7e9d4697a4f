"""The hash layout: a sorted set per shard, chosen by player id. Every question goes to all of them."""

from collections.abc import Awaitable, Sequence
from itertools import starmap
from math import ceil, sqrt
from typing import NamedTuple

from sharding.generation import home_shards
from sharding.keys import END, KEY_LIMIT, START, Point
from sharding.layout import ITEMS_PER_CALL, Counts, Guess, Layout
from sharding.merge import InTie, Listing, Span, Window, merge_rows, merge_windows
from sharding.shards import Reply

# Finding an anchor takes a shard about as long as listing this many rows.
_ROWS_PER_SEEK = 8
_MAX_MARGIN_ROWS = 40
"""If a shard would have to list more to make up for a guess, a search costs less."""


class _Visit(NamedTuple):
    """One item for each shard."""

    listings: Sequence[Listing]
    replies: list[Reply]
    sizes: list[int]


class HashLayout(Layout):
    packs = False

    @property
    def rows_without_search(self) -> int:
        """Listing this many rows costs less than one more step of a search."""
        return 16 * self.generation.shards

    def sorted_shard(self, point: Point) -> int:
        return home_shards([point[1]], self.generation.shards)[0]

    async def count_better(self, keys: list[int]) -> Counts:
        better: list[int] = []
        proven_to = KEY_LIMIT
        for at in range(0, len(keys) or 1, ITEMS_PER_CALL):
            chunk = keys[at : at + ITEMS_PER_CALL]
            replies = await self.shards.call([self.count_request(shard, chunk) for shard in self.indexes])
            better += map(sum, zip(*(reply.payload for reply in replies), strict=True))
            proven_to = min(proven_to, *(reply.floor_key for reply in replies))
        return Counts(better, sum(map(self.size, replies)), proven_to)

    async def window(self, anchor: Point, before: int, after: int, reach: int | None = None) -> Window:
        return (await self._gather(anchor, before, after, reach))[0]

    async def _gather(
        self, anchor: Point, before: int, after: int, reach: int | None
    ) -> tuple[Window, list[Reply]]:
        """Asks each shard for little more than its share, and again for more if that fell short."""
        spread = self.generation.shards
        while True:
            span = Span(anchor, max(1, _share(before, spread)), _share(after, spread), reach)
            listings, replies, sizes = await self._visit(span)
            window, complete = merge_windows(span, listings, sizes, before, after)
            if complete or (spread == 1 and reach is None):
                window.total = sum(map(self.size, replies))
                return window, replies
            spread, reach = max(1, spread // 4), None

    async def rows_near(self, position: int, count: int, key: int, ahead: int, tied: int) -> Window | None:
        """Lists from a position in one visit, given a key near it, and how many are ahead of it and have it.

        Shards are random samples, so the position is about equally far through each one's part of the tie.
        The figures are a guess. The result is None if they were too far off, or if the tie is too large.
        """
        shards, inside = self.generation.shards, min(max(position - ahead, 0), tied)
        fraction, beyond = inside / max(tied, 1), position - ahead - inside
        margin = ceil(3 * sqrt(tied / shards * fraction * (1 - fraction)))
        if margin + abs(beyond) // shards > _MAX_MARGIN_ROWS:
            return None
        before, after = (
            margin + _share(max(-beyond, 0), shards),
            margin + _share(max(beyond, 0) + count, shards),
        )
        listings, replies, sizes = await self._visit(Span(InTie(key, fraction), before + 1, after))
        if window := merge_rows(listings, sizes, position, count):
            window.total = sum(map(self.size, replies))
        return window

    async def locate(self, position: int, guess: Guess) -> tuple[Point, int]:
        """Searches all shards at once by interpolation, and bisects when a round fails to halve the error.

        Shards are random samples of one board, so a round usually cuts the error to its square root.
        """
        near = self.rows_without_search
        if position <= near:
            return START, position
        if (key := guess(position)) is not None:
            pivots = [(key, "")]
        else:
            pivots = await self.points_at(0, position // self.generation.shards, 1)
        indexes, sizes = await self._seek(pivots[0] if pivots else END)
        if position >= sum(sizes):
            return END, 0
        anchor, lows, highs = START, [0] * len(sizes), sizes
        last_miss, halve = sum(sizes), False
        while True:
            miss = position - sum(indexes)
            if pivots and abs(miss) <= near:
                return pivots[0], miss
            if pivots and miss > 0:
                anchor, lows = pivots[0], indexes
            else:
                highs = indexes
            if (span := sum(highs) - sum(lows)) <= near:
                return anchor, position - sum(lows)
            halve, last_miss = not halve and abs(miss) > last_miss // 2, abs(miss)
            width, shard = max((highs[s] - lows[s], s) for s in self.indexes)
            step = width // 2 if halve else width * (position - sum(lows)) // span
            pivots = await self.points_at(shard, lows[shard] + min(max(step, 1), width - 1), 1)
            indexes, _ = await self._seek(pivots[0] if pivots else END)

    async def _seek(self, point: Point) -> tuple[list[int], list[int]]:
        """For each shard, how many of its sorted players come before the point, and how many it has."""
        listings, _, sizes = await self._visit(Span(point, 0, 0))
        return [listing.anchor_index for listing in listings], sizes

    def _visit(self, span: Span) -> Awaitable[_Visit]:
        return self._together(self._visit_for_all, span, _ROWS_PER_SEEK + span.before + span.after)

    async def _visit_for_all(self, spans: list[Span]) -> list[_Visit]:
        replies = await self.shards.call([self.window_request(shard, *spans) for shard in self.indexes])
        sizes = [reply.sorted for reply in replies]
        by_span = zip(*(starmap(Listing, reply.payload) for reply in replies), strict=True)
        return [_Visit(listings, replies, sizes) for listings in by_span]


def _share(count: int, shards: int) -> int:
    """How many of `count` rows to ask one shard for: its mean share, plus over three standard deviations."""
    mean = count / shards
    return min(count, int(mean + 3 * sqrt(mean)) + 2)
