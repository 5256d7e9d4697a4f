"""The textbook rank on a sharded board: ZSCORE, then one ZCOUNT for each shard, gathered or pipelined."""

import asyncio
from typing import Any

from redis.asyncio import RedisCluster

from shardboard.coalesce import Coalescer
from sharding.generation import home_shards

LOOKUPS_IN_FLIGHT = (4, 16, 48)
"""The limits to try. redis-py needs a connection for each command in flight, and files are limited."""


class Textbook:
    def __init__(self, url: str, keys: list[str]) -> None:
        self._redis: Any = RedisCluster.from_url(
            url, protocol=2, max_connections=max(LOOKUPS_IN_FLIGHT) * len(keys)
        )
        self._keys = keys
        self.limit(LOOKUPS_IN_FLIGHT[0])
        self._batches = Coalescer(self._ranks, max_batch=128, max_queued=2**20, max_in_flight=2)

    def limit(self, lookups_in_flight: int) -> None:
        self._permits = asyncio.Semaphore(lookups_in_flight)

    async def rank(self, player: str) -> int:
        async with self._permits:
            (home,) = home_shards([player], len(self._keys))
            score = await self._redis.zscore(self._keys[home], player)
            above = f"({score!r}"
            counts: list[int] = await asyncio.gather(
                *(self._redis.zcount(k, above, "+inf") for k in self._keys)
            )
        return 1 + sum(counts)

    async def pipelined_rank(self, player: str) -> int:
        """Concurrent calls share one pipeline of ZSCOREs, and then one of ZCOUNTs."""
        return await self._batches.submit(player)

    async def _ranks(self, players: list[str]) -> list[int]:
        shards, scores, counts = len(self._keys), self._redis.pipeline(), self._redis.pipeline()
        for player, home in zip(players, home_shards(players, shards), strict=True):
            scores.zscore(self._keys[home], player)
        for score in await scores.execute():
            for key in self._keys:
                counts.zcount(key, f"({score!r}", "+inf")
        above: list[int] = await counts.execute()
        return [1 + sum(above[at : at + shards]) for at in range(0, len(above), shards)]

    async def aclose(self) -> None:
        await self._batches.aclose()
        await self._redis.aclose()
