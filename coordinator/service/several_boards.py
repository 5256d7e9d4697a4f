"""`Coordinator`'s write to several boards. All are checked first, and then each commits by itself."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial

from coordinator.base import clock
from coordinator.base.errors import drop_frames
from coordinator.commit.submissions import parse_events
from coordinator.model.calendar import check_event_time
from coordinator.service.registry import OpenBoard
from coordinator.service.running import Running
from shardboard.columns import EventColumns
from shardboard.errors import ShardboardError, UnavailableError
from shardboard.events import rows_to_columns
from shardboard.operations.several_boards import ResultsByBoard, checked_boards, checked_rows, naming_event
from shardboard.types import Event


class SeveralBoardsService(Running):
    async def submit_to_boards(
        self, boards: Mapping[str, Sequence[Event]], *, standing: bool = False
    ) -> ResultsByBoard:
        # A protobuf map has no order, and the same call should always get the same error.
        names = sorted(checked_boards(boards))
        batches = {board: rows_to_columns(checked_rows(board, boards[board], standing)) for board in names}
        for board, events in batches.items():
            await self._boards.use(board, partial(_check, events))

        writes = (self.submit_columns(board, events) for board, events in batches.items())
        results: ResultsByBoard = {}
        for board, outcome in zip(
            batches, await asyncio.gather(*writes, return_exceptions=True), strict=True
        ):
            players = batches[board].player_ids
            if not isinstance(outcome, BaseException):
                results[board] = outcome.rows(players)
            elif isinstance(outcome, ShardboardError) and not isinstance(outcome, UnavailableError):
                # Raised, it would say that nothing has changed, and other boards may have committed.
                results[board] = [drop_frames(outcome)] * len(players)
            else:
                raise outcome
        return {board: results[board] for board in boards}


async def _check(events: EventColumns, board: OpenBoard) -> None:
    """Raises if the board would refuse an event whatever its player's score is."""
    state, now = await board.projection.peek(), clock.now()
    parsed, has_windows = parse_events(state.rules, events), bool(state.calendar.kinds)
    for at, (units, moment) in enumerate(zip(parsed.units, parsed.times, strict=True)):
        with naming_event(state.name, at):
            if at in parsed.errors:
                raise parsed.errors[at]
            if units is not None:
                state.bounds.check_amount(state.rules, parsed.is_delta[at], units)
            if moment is not None and has_windows:
                check_event_time(moment, now)
