"""The operations that record events on one board."""

from abc import ABC
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from shardboard.columns import LIVE, BatchFlags, EventColumns, ResultColumns
from shardboard.errors import ShardboardError
from shardboard.events import Row, event_row, rows_to_columns
from shardboard.limits import MAX_BATCH
from shardboard.operations.declaration import operation
from shardboard.types import Event, Number, SubmitResult


class SubmitOperations(ABC):
    # The servers take events as text, so the RPCs and the route of these two are written out there.

    async def submit(
        self,
        board: str,
        player_id: str,
        *,
        delta: Number | None = None,
        value: Number | None = None,
        event_id: str | None = None,
        time: datetime | None = None,
        subscore: int | None = None,
        segments: Mapping[str, str] | None = None,
        version: int | None = None,
        metadata: Mapping[str, Any] | None = None,
        standing: bool = False,
    ) -> SubmitResult:
        """Records one event, and returns once the ledger has it. Makes an `event_id` if given none.

        `standing` adds the player's previous score and new standing to the result.
        """
        row = event_row(
            player_id, delta, value, event_id, time, subscore, segments, version, metadata, standing
        )
        return await self._submit_row(board, row)

    async def submit_many(
        self,
        board: str,
        events: Iterable[Event],
        *,
        backfill: bool = False,
        if_absent: bool = False,
        lagged: bool = False,
        standing: bool = False,
    ) -> list[SubmitResult | ShardboardError]:
        """Records events in order. A refused one gives its error in place and spares the rest.

        `backfill` is for history: it counts in closed windows too, and not against `events_per_minute`.
        `if_absent` skips the value of a player who has a score.
        `lagged` is for events from a queue: each counts in the windows and the minute of its own time.
        """
        outcomes: list[Row | ShardboardError] = []
        for e in events:
            try:
                outcomes.append(
                    event_row(
                        e.player_id,
                        e.delta,
                        e.value,
                        e.event_id,
                        e.time,
                        e.subscore,
                        e.segments,
                        e.version,
                        e.metadata,
                        standing,
                    )
                )
            except ShardboardError as error:
                outcomes.append(error)
        rows = [row for row in outcomes if isinstance(row, tuple)]
        results = iter(await self._submit_rows(board, rows, BatchFlags(backfill, if_absent, lagged)))
        return [next(results) if isinstance(row, tuple) else row for row in outcomes]

    # Not public API: the batch form that the calls above and the servers are built on.

    @operation(
        "write",
        cost=lambda events, **_: len(events.player_ids) + sum(events.standing),
        max_cost=2 * MAX_BATCH,
    )
    async def submit_columns(self, board: str, events: EventColumns) -> ResultColumns: ...

    async def _submit_rows(
        self, board: str, rows: list[Row], flags: BatchFlags = LIVE
    ) -> list[SubmitResult | ShardboardError]:
        events = rows_to_columns(rows, flags)
        return (await self.submit_columns(board, events)).rows(events.player_ids)

    async def _submit_row(self, board: str, row: Row) -> SubmitResult:
        (result,) = await self._submit_rows(board, [row])
        if isinstance(result, ShardboardError):
            try:
                raise result
            finally:
                del result  # or the error and this frame would keep each other, and the request
        return result
