"""The range layout: a sorted set per band of the standings, and packed buckets to find a player's key.

Shard i holds band i, and the buckets of the players whose ids hash to i.
"""

from bisect import bisect_left, bisect_right
from itertools import accumulate

from sharding.keys import END, START, Point
from sharding.layout import ITEMS_PER_CALL, Counts, Guess, Layout
from sharding.merge import Listing, Span, Window, merge_windows


class RangeLayout(Layout):
    packs = True

    def sorted_shard(self, point: Point) -> int:
        return bisect_right(self.generation.bounds, point) - 1

    async def count_better(self, keys: list[int]) -> Counts:
        """Each key costs one ZCOUNT, in the band where its tie begins. Other bands give only their size."""
        ends = [bisect_left(keys, bound, key=lambda key: (key, "")) for bound in self.generation.bounds[1:]]
        requests = [
            self.count_request(band, keys[at : min(at + ITEMS_PER_CALL, end)])
            for band, (first, end) in enumerate(zip([0, *ends], [*ends, len(keys)], strict=True))
            for at in range(first, max(end, first + 1), ITEMS_PER_CALL)
        ]
        replies = await self.shards.call(requests)
        sizes = {request.shard: reply.sorted for request, reply in zip(requests, replies, strict=True)}
        ahead = [0, *accumulate(sizes.values())]
        better = [
            ahead[request.shard] + inside
            for request, reply in zip(requests, replies, strict=True)
            for inside in reply.payload
        ]
        return Counts(better, ahead[-1])

    async def window(self, anchor: Point, before: int, after: int, reach: int | None = None) -> Window:
        """Lists from the anchor's band, and from those beside it only if that one runs out."""
        first = last = self.sorted_shard(anchor)
        final, reach = self.generation.shards - 1, 1
        while True:
            span = Span(anchor, before + 1, after)
            requests = [self.window_request(band, span) for band in range(first, last + 1)]
            replies = await self.shards.call([*map(self.count_request, range(first)), *requests])
            listings = [Listing(*reply.payload[0]) for reply in replies[first:]]
            window, _ = merge_windows(span, listings, [r.sorted for r in replies[first:]], before, after)
            ahead = sum(reply.sorted for reply in replies[:first])
            short_before = window.anchor_index < before and ahead > 0
            short_after = len(window.points) - window.anchor_index < after and last < final
            if not (short_before or short_after):
                break
            first = max(0, first - reach * short_before)
            last = min(final, last + reach * short_after)
            reach *= 4
        window.start += ahead
        window.first_rank += ahead
        if ahead and window.points and self.generation.bounds[first][0] == window.points[0][0]:
            window.first_rank = (await self.count_better([window.points[0][0]])).better[0] + 1
        return window

    async def locate(self, position: int, guess: Guess) -> tuple[Point, int]:
        if not position:
            return START, 0
        for band, state in enumerate(await self.ready_states()):
            if position < state.sorted and (points := await self.points_at(band, position, 1)):
                return points[0], 0
            position = max(0, position - state.sorted)
        return END, 0
