"""The textbook rank on a sharded board: ZSCORE, then a gather of one ZCOUNT for each shard."""

import asyncio
from typing import Any

from redis.asyncio import RedisCluster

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

    async def aclose(self) -> None:
        await self._redis.aclose()
