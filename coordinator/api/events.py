"""Submits events that arrive one by one, as HTTP objects or gRPC messages.

Unlike `Operations.submit`, this never makes up an event id: only the sender can keep one across retries.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from coordinator.api.calls import check_batch_size
from coordinator.base.errors import drop_frames
from shardboard.columns import LIVE, BatchFlags
from shardboard.errors import ShardboardError
from shardboard.events import Row, rows_to_columns
from shardboard.operations import Operations
from shardboard.types import SubmitResult

Sent = TypeVar("Sent")


async def submit_each(
    operations: Operations,
    board: str,
    events: Sequence[Sent],
    read: Callable[[Sent], Row],
    flags: BatchFlags = LIVE,
) -> list[SubmitResult | ShardboardError]:
    """An event that `read` refuses gives its error in place and spares the rest."""
    check_batch_size(len(events))
    outcomes: list[Row | ShardboardError] = []
    for event in events:
        try:
            outcomes.append(read(event))
        except ShardboardError as error:
            outcomes.append(drop_frames(error))
    columns = rows_to_columns([row for row in outcomes if isinstance(row, tuple)], flags)
    results = iter((await operations.submit_columns(board, columns)).rows(columns.player_ids))
    return [next(results) if isinstance(row, tuple) else row for row in outcomes]


def submit_one(operations: Operations, board: str, row: Row) -> Awaitable[SubmitResult]:
    return operations._submit_row(board, row)
