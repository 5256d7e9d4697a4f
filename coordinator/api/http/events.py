"""Events as JSON. They go straight into rows of text, since this is the busiest route."""

from typing import Annotated, Any, TypedDict

from msgspec import Meta, Raw, Struct

from coordinator.api.http.answers import Described
from coordinator.api.http.input import NULL, Strict, decode, metadata_json, number
from coordinator.api.http.output import Error
from shardboard.errors import InvalidArgumentError
from shardboard.events import Row, check_id
from shardboard.segments import segments_text
from shardboard.types import SubmitResult


class EventBody(Strict):
    """A `delta` to add, which needs an `event_id`, or a `value` to keep. With neither, a move."""

    player_id: str
    delta: Raw = NULL
    value: Raw = NULL
    event_id: str | None = None
    time: Annotated[str | None, Meta(extra_json_schema={"format": "date-time"})] = None
    subscore: Raw = NULL
    segments: dict[str, str] | None = None
    version: Raw = NULL
    metadata: Annotated[Raw, Described(dict[str, Any])] = NULL


class _MaybeBatch(Struct):
    events: Raw = NULL


class BatchBody(Strict):
    """`backfill` counts the events in closed windows too, and needs the scope `admin`.

    `if_absent` skips the value of a player who has a score. `lagged` counts each event in the windows and
    the minute of its own time, and needs the scope `consume` or `admin`.
    """

    # Each is decoded by itself, so that a malformed one spares the rest.
    events: list[Annotated[Raw, Described(EventBody)]]
    backfill: bool = False
    if_absent: bool = False
    lagged: bool = False


class SubmitResults(TypedDict):
    """In the order sent. A refused event gives an error and spares the rest."""

    results: list[SubmitResult | Error]


def is_batch(body: bytes) -> bool:
    if b"events" not in body and b"\\" not in body:  # An escape could spell the field's name.
        return False
    return decode(body, _MaybeBatch).events != NULL


def read_event(data: bytes | Raw, standing: bool = False) -> Row:
    event = decode(data, EventBody)
    delta, value = number(event.delta, "delta"), number(event.value, "value")
    amount = delta or value or ""
    if not (amount or event.segments) or (delta and value):
        raise InvalidArgumentError("an event needs either a delta or a value")
    # In a row, "" means absent.
    if event.event_id is not None:
        check_id(event.event_id, "event_id")
    if event.time == "":
        raise InvalidArgumentError("time must not be empty")
    return (
        event.player_id,
        amount,
        delta is not None,
        event.event_id or "",
        event.time or "",
        number(event.subscore, "subscore") or "",
        segments_text(event.segments) if event.segments else "",
        number(event.version, "version") or "",
        "" if event.metadata is NULL else metadata_json(event.metadata),
        standing,
    )
