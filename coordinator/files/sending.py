"""Keeps a few batches in flight, so that the client, the ledger and Redis work at the same time."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterator
from time import monotonic

from coordinator.files.batches import Batch
from shardboard.columns import EventColumns, ResultColumns
from shardboard.errors import ResourceExhaustedError, UnavailableError
from shardboard.operations import Operations

_IN_FLIGHT = 4
POLL_S = 0.2
_QUEUE_PATIENCE_S = 60.0
VISIBLE_PATIENCE_S = 60.0


async def send(
    api: Operations, board: str, batches: Iterator[Batch]
) -> AsyncGenerator[tuple[Batch, ResultColumns], None]:
    flying: deque[tuple[Batch, asyncio.Task[ResultColumns]]] = deque()
    try:
        while True:
            batch = await asyncio.to_thread(next, batches, None)
            if batch is not None:
                flying.append((batch, asyncio.create_task(submit(api, board, batch.events))))
            may_fly = 0 if batch is None or batch.splits_player else _IN_FLIGHT - 1
            while len(flying) > may_fly:
                oldest, call = flying.popleft()
                yield oldest, await call
            if batch is None:
                return
    finally:
        for _, call in flying:
            call.cancel()
        await asyncio.gather(*(call for _, call in flying), return_exceptions=True)


async def submit(api: Operations, board: str, events: EventColumns) -> ResultColumns:
    """Waits out a full queue: an import is in no hurry, and live traffic may be what fills it."""
    deadline = monotonic() + _QUEUE_PATIENCE_S
    while True:
        try:
            return await api.submit_columns(board, events)
        except ResourceExhaustedError:
            if monotonic() >= deadline:
                raise
        await asyncio.sleep(POLL_S)


async def wait_until_visible(api: Operations, board: str) -> None:
    """Returns once each shard has been seen level with the ledger. Gives up when nothing moves."""
    level: set[int] = set()
    last_seen: object = None
    deadline = monotonic() + VISIBLE_PATIENCE_S
    while True:
        status = await api.board_status(board)
        # Under live traffic the shards may never all be level at one instant, and they need not be.
        level |= {s.index for s in status.shards if s.state in ("ready", "refilling") and not s.lag}
        behind = [shard for shard in status.shards if shard.index not in level]
        if not behind:
            return
        seen = ([(shard.index, shard.players) for shard in behind], status.jobs)
        if seen != last_seen:
            last_seen, deadline = seen, monotonic() + VISIBLE_PATIENCE_S
        if monotonic() >= deadline:
            raise UnavailableError(
                f"every row is in the ledger, but shard {behind[0].index} on {behind[0].node} is "
                f"{behind[0].state}; reads will show the rows once it has caught up"
            )
        await asyncio.sleep(POLL_S)
