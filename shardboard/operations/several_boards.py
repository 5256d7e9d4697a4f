"""The operations that cover several boards in one call."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, TypeAlias, TypeVar

from msgspec import Meta
from msgspec.structs import asdict

from shardboard.errors import InvalidArgumentError, ShardboardError
from shardboard.events import Row, event_row
from shardboard.limits import MAX_BATCH, MAX_BOARDS_IN_CALL
from shardboard.operations.arguments import PlayerId, RankMode
from shardboard.operations.declaration import Checked, Envelope, Route, operation
from shardboard.operations.scores import ScoreOperations
from shardboard.types import Event, Standing, SubmitResult
from shardboard.view_types import BoardView

T = TypeVar("T")

_STANDINGS = Envelope(
    "BoardStandings", "standings", "In the order asked, with null where the player is absent."
)


def checked_boards(boards: Mapping[str, Sequence[T]]) -> Mapping[str, Sequence[T]]:
    """Checks the shape and the size of a call, before any work is spent on its events."""
    if not isinstance(boards, Mapping) or not all(
        isinstance(name, str) and isinstance(events, list | tuple) for name, events in boards.items()
    ):
        raise InvalidArgumentError("boards must map each board's name to a list of events")
    _check_count("boards", len(boards))
    if (count := sum(map(len, boards.values()))) > MAX_BATCH:
        raise InvalidArgumentError(f"a call holds at most {MAX_BATCH:,} events on all boards, not {count:,}")
    return boards


def checked_rows(board: str, events: Sequence[Event], standing: bool = False) -> list[Row]:
    rows: list[Row] = []
    seen = set()
    for at, event in enumerate(events):
        with naming_event(board, at):
            if not isinstance(event, Event):
                raise InvalidArgumentError(f"expected an Event, not {type(event).__name__}")
            if not event.event_id:
                raise InvalidArgumentError("it needs an event_id, so that the call is safe to repeat")
            rows.append(event_row(**asdict(event), standing=standing))
            if (key := (event.player_id, event.event_id)) in seen:
                raise InvalidArgumentError("an earlier event on this board has the same player and event_id")
            seen.add(key)
    return rows


def _checked_events(boards: Mapping[str, Sequence[Event]]) -> Mapping[str, Sequence[Event]]:
    """A client must check too, since protobuf would keep just one of an event's `delta` and `value`."""
    for board, events in checked_boards(boards).items():
        checked_rows(board, events)
    return boards


def checked_views(views: Sequence[BoardView]) -> Sequence[BoardView]:
    if not isinstance(views, list | tuple) or not all(isinstance(view, BoardView) for view in views):
        raise InvalidArgumentError("views must be a list of BoardView")
    _check_count("views", len(views))
    return views


@contextmanager
def naming_event(board: str, at: int) -> Iterator[None]:
    """Adds to an error which of the call's events it is about."""
    try:
        yield
    except ShardboardError as error:
        raise type(error)(f"boards[{board!r:.140}][{at}]: {error}") from None


def _check_count(what: str, count: int) -> None:
    if count > MAX_BOARDS_IN_CALL:
        raise InvalidArgumentError(f"a call names at most {MAX_BOARDS_IN_CALL} {what}, not {count:,}")


EventsByBoard: TypeAlias = Annotated[Mapping[str, Sequence[Event]], Checked(_checked_events)]
ResultsByBoard: TypeAlias = dict[str, list[SubmitResult | ShardboardError]]
Views: TypeAlias = Annotated[
    Sequence[BoardView],
    Checked(checked_views),
    Meta(extra_json_schema={"maxItems": MAX_BOARDS_IN_CALL}),
]


class SeveralBoardsOperations(ScoreOperations):
    # Its route is written out in the HTTP server, like that of `submit`.
    @operation(
        "write",
        "SubmitToBoards",
        cost=lambda boards, standing: sum(map(len, boards.values())) * (2 if standing else 1),
        max_cost=2 * MAX_BATCH,
        board_argument="boards",
        repeatable=True,
        writes=True,
    )
    async def submit_to_boards(self, boards: EventsByBoard, *, standing: bool = False) -> ResultsByBoard:
        """Records events on several boards, such as the results of one match. Each needs an `event_id`.

        A missing board, or an event that breaks its board's rules, fails the call before anything is written.
        An event that only the player's stored state rules out gives its error in place and spares the rest.
        """

    @operation(
        "read",
        "RankOnBoards",
        Route("POST", "/v1/standings", envelope=_STANDINGS),
        repeatable=True,
        composed=True,
    )
    async def rank_on_boards(
        self, player_id: PlayerId, views: Views, *, mode: RankMode = "auto"
    ) -> list[Standing | None]:
        """One player's standing on several boards, windows and segments. It is None where they are absent."""

        async def look_up(view: BoardView) -> Standing | None:
            return await self.rank(view.board, player_id, mode=mode, window=view.window, segment=view.segment)

        standings = []
        # Every lookup ends before the call does, and the error is that of the first view that failed.
        for outcome in await asyncio.gather(*map(look_up, checked_views(views)), return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
            standings.append(outcome)
        return standings
