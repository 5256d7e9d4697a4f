"""Fills a board with a population, as fast as the coordinator takes it."""

import asyncio
from collections.abc import Callable, Iterator
from time import perf_counter

from bench.population import Ints, Population, number_texts, player_ids
from coordinator.files.sending import wait_until_visible
from shardboard.columns import EventColumns
from shardboard.limits import MAX_BATCH
from shardboard.operations import Operations

_IN_FLIGHT = 4
_POLL_S = 0.1


async def load(
    client: Operations,
    board: str,
    population: Population,
    on_progress: Callable[[int], None] | None = None,
    *,
    batches: Iterator[Ints] | None = None,
    segments: Callable[[Ints], list[str]] = lambda _: [],
) -> float:
    """Submits everyone's score, or those of `batches`. Returns the seconds until reads showed them all."""
    remaining, done = batches or population.chunks(MAX_BATCH), 0

    async def send() -> None:
        nonlocal done
        for indexes in remaining:
            events = EventColumns(
                player_ids=player_ids(indexes),
                amounts=number_texts(population.scores(indexes)),
                is_delta=[False] * len(indexes),
                segments=segments(indexes),
            )
            for error in (await client.submit_columns(board, events)).errors.values():
                raise error
            done += len(indexes)
            if on_progress:
                on_progress(done)

    started = perf_counter()
    async with asyncio.TaskGroup() as senders:
        for _ in range(_IN_FLIGHT):
            senders.create_task(send())
    await wait_until_visible(client, board)
    return perf_counter() - started


async def settle(client: Operations, board: str) -> float:
    """Evens out a range board, and waits for background jobs to end. Returns the seconds that took."""
    started = perf_counter()
    if (await client.get_board(board)).layout == "range":
        await client.rebalance(board)
    while True:
        status = await client.board_status(board)
        if not status.jobs and all(shard.state == "ready" and not shard.lag for shard in status.shards):
            return perf_counter() - started
        await asyncio.sleep(_POLL_S)
