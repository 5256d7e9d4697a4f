"""The JSON of a write to several boards. The command line reads and prints the same."""

from typing import Annotated, TypedDict

from msgspec import Raw

from coordinator.api.http.answers import Described, result_answer
from coordinator.api.http.arguments import sent_as
from coordinator.api.http.events import EventBody
from coordinator.api.http.input import Strict, decode
from coordinator.api.http.output import Error, error_body
from shardboard.errors import ShardboardError
from shardboard.operations.several_boards import ResultsByBoard, checked_boards, naming_event
from shardboard.types import Event, SubmitResult
from shardboard.wire.shapes import shape_of

_EVENT = sent_as(shape_of(Event), "event")


class SubmitToBoardsBody(Strict):
    """The events of up to 100 boards, by the board's name. Each event needs an `event_id`."""

    # They are counted before they are decoded.
    boards: dict[str, list[Annotated[Raw, Described(EventBody)]]]


class BoardResults(TypedDict):
    """Each board's results, in the order sent. An event that stored state rules out gives an error."""

    boards: dict[str, list[SubmitResult | Error]]


def read_boards(body: bytes) -> dict[str, list[Event]]:
    sent = decode(body, SubmitToBoardsBody).boards
    checked_boards(sent)
    return {board: [_read_event(board, *numbered) for numbered in enumerate(sent[board])] for board in sent}


def _read_event(board: str, at: int, data: Raw) -> Event:
    assert _EVENT.convert
    with naming_event(board, at):
        event: Event = _EVENT.convert(decode(data, _EVENT.type))
        return event


def board_results(results: ResultsByBoard) -> BoardResults:
    return {
        "boards": {
            board: [
                error_body(each) if isinstance(each, ShardboardError) else result_answer(each)
                for each in outcomes
            ]
            for board, outcomes in results.items()
        }
    }
