"""The tiered layout: everyone in packed buckets, and each shard's leaders in a sorted set as well."""

from bisect import bisect_left
from math import isqrt

from sharding import scripts
from sharding.generation import Generation
from sharding.hashed import HashLayout
from sharding.keys import END, Point
from sharding.merge import Window
from sharding.shards import Reply, Request

_BUCKETS_PER_REFILL_STEP = 8


def leaders_per_shard(generation: Generation) -> int:
    """A shard's share of the exact top, with slack for chance and for leaders who fall."""
    share = generation.exact_top // generation.shards
    return share * 12 // 10 + 6 * isqrt(share) + 16


class TieredLayout(HashLayout):
    """A shard's sorted set holds everyone before its floor. The best of the floors is the horizon.

    The order of players is known only up to the horizon. A refill scans the buckets to push it back.
    """

    is_tiered = True
    packs = True

    def size(self, reply: Reply) -> int:
        return reply.packed

    async def window(self, anchor: Point, before: int, after: int, reach: int | None = None) -> Window:
        """Ends at `exact_top`. If the horizon comes first, it ends there and is not `exact`."""
        window, replies = await self._gather(anchor, before, after, reach)
        horizon = min(reply.floor for reply in replies)
        known = bisect_left(window.points, horizon)
        room = max(0, self.generation.exact_top - window.start)
        wanted = min(room, window.anchor_index + after)
        window.exact = horizon == END or known >= wanted
        del window.points[min(known, room) :]
        return window

    async def start_refill(self, states: list[Reply]) -> bool:
        """Starts a search for leaders where the horizon has come close to the exact top.

        Returns whether any shard has a search to carry on with.
        """
        if any(state.scan >= 0 for state in states):
            return True
        horizon, limiting = min((state.floor, shard) for shard, state in enumerate(states))
        if horizon == END or sum((await self._seek(horizon))[0]) > self.generation.exact_top * 11 // 10:
            return False
        keeps = {
            shard: state.keep
            for shard, state in enumerate(states)
            if state.floor != END and state.sorted < state.keep * 0.95
        }
        # A full shard that still sets the horizon has more than its share of leaders, so it keeps more.
        keeps.setdefault(limiting, 2 * states[limiting].keep)
        await self.shards.call(
            [Request(s, scripts.REFILL, self.fields(s, scan=-1, keep=keep)) for s, keep in keeps.items()]
        )
        return True

    async def continue_refill(self, states: list[Reply]) -> list[Reply]:
        """Takes each search one step on, and returns the shards' new states."""
        requests = [
            Request(
                shard,
                scripts.REFILL,
                self.fields(shard, scan=state.scan),
                range(state.scan, min(state.scan + _BUCKETS_PER_REFILL_STEP, state.buckets)),
            )
            for shard, state in enumerate(states)
            if state.scan >= 0
        ]
        stepped = dict(zip((r.shard for r in requests), await self.shards.call(requests), strict=True))
        return [stepped.get(shard, state) for shard, state in enumerate(states)]
