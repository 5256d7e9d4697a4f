"""The durable leaderboard that a team would write: one PostgreSQL transaction for each event, then ZINCRBY.

The transaction is one statement, which stores the event's id and adds its points unless the id was known.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

import redis.asyncio
from psycopg import AsyncConnection

from bench.baselines.unsharded import KEY
from bench.population import Population, player_ids
from bench.subject import DELTA, RANDOM_ID_BYTES

CONNECTIONS = 32

_TABLES = b"""
    CREATE TABLE points (player text COLLATE "C" NOT NULL, score bigint NOT NULL) WITH (fillfactor = 90);
    CREATE TABLE event_ids (id text COLLATE "C" PRIMARY KEY, accepted_at timestamptz NOT NULL DEFAULT now());
"""
_ADD = b"""
    WITH new AS (INSERT INTO event_ids VALUES (%s) ON CONFLICT DO NOTHING RETURNING id)
    INSERT INTO points SELECT %s, %s FROM new
    ON CONFLICT (player) DO UPDATE SET score = points.score + excluded.score RETURNING score
"""


@asynccontextmanager
async def durable_writer(
    postgres_url: str, redis_url: str, population: Population
) -> AsyncIterator[Callable[[str], Awaitable[int]]]:
    """Gives a call that adds `DELTA` to a player and returns the new score. Its table of ids starts empty."""
    free: asyncio.Queue[AsyncConnection] = asyncio.Queue()

    async def write(player: str) -> int:
        connection = await free.get()
        try:
            cursor = await connection.execute(_ADD, (os.urandom(RANDOM_ID_BYTES).hex(), player, DELTA))
            ((score,),) = await cursor.fetchall()
        finally:
            free.put_nowait(connection)
        await sorted_set.zincrby(KEY, DELTA, player)
        return int(score)

    async with AsyncExitStack() as exits:
        sorted_set = await exits.enter_async_context(redis.asyncio.Redis.from_url(redis_url, protocol=2))
        for _ in range(CONNECTIONS):
            connection = await AsyncConnection.connect(postgres_url, autocommit=True)
            free.put_nowait(await exits.enter_async_context(connection))
        await _load(connection, population)
        yield write


async def _load(connection: AsyncConnection, population: Population) -> None:
    await connection.execute(_TABLES)
    async with connection.cursor().copy("COPY points FROM STDIN") as copy:
        for indexes in population.chunks():
            rows = zip(player_ids(indexes), population.scores(indexes).tolist(), strict=True)
            await copy.write("".join(f"{player}\t{score}\n" for player, score in rows))
    for sql in b"ALTER TABLE points ADD PRIMARY KEY (player)", b"VACUUM ANALYZE points", b"CHECKPOINT":
        await connection.execute(sql)
