"""The hash layout: a sorted set per shard, chosen by player id. Every question goes to all of them."""

from math import isqrt

from sharding.generation import home_shards
from sharding.keys import END, KEY_LIMIT, START, Point
from sharding.layout import ITEMS_PER_CALL, Counts, Guess, Layout
from sharding.merge import Window, merge_windows
from sharding.shards import Reply


class HashLayout(Layout):
    packs = False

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

    async def window(self, anchor: Point, before: int, after: int) -> Window:
        return (await self._gather(anchor, before, after))[0]

    async def _gather(self, anchor: Point, before: int, after: int) -> tuple[Window, list[Reply]]:
        """Asks each shard for little more than its share, and again for more if that fell short."""
        spread = self.generation.shards
        while True:
            shares = _share(before, spread) + 1, _share(after, spread)
            replies = await self.shards.call([self.window_request(s, anchor, *shares) for s in self.indexes])
            window, complete = merge_windows(replies, before, after)
            if complete or spread == 1:
                window.total = sum(map(self.size, replies))
                return window, replies
            spread = max(1, spread // 4)

    async def locate(self, position: int, guess: Guess) -> tuple[Point, int]:
        """Searches all shards at once by interpolation, and bisects when a round fails to halve the error.

        Shards are random samples of one board, so a round usually cuts the error to its square root.
        """
        near = 16 * self.generation.shards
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
        replies = await self.shards.call([self.window_request(shard, point, 0, 0) for shard in self.indexes])
        return [reply.payload[0] for reply in replies], [reply.sorted for reply in replies]


def _share(count: int, shards: int) -> int:
    """How many of `count` rows to ask one shard for: its mean share, plus about four standard deviations."""
    mean = count // shards
    return min(count, mean + 4 * isqrt(mean) + 5)
