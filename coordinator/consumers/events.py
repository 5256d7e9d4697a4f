"""Turns messages into events."""

from functools import lru_cache
from typing import Generic, NamedTuple

import msgspec

from coordinator.consumers.source import Message, Source
from coordinator.model.rules import LAST_TIME
from shardboard.columns import BatchFlags, EventColumns, time_from_unix
from shardboard.errors import InvalidArgumentError
from shardboard.events import Row, check_id, number_text, rows_to_columns
from shardboard.limits import MAX_NUMBER_CHARS
from shardboard.metadata import compact_metadata
from shardboard.segments import segments_text

LAGGED = BatchFlags(lagged=True)

_FIELDS = frozenset(
    ("player_id", "delta", "value", "event_id", "time", "subscore", "segments", "version", "metadata")
)
_decode_segments = msgspec.json.Decoder(dict[str, str]).decode


class Batch(NamedTuple, Generic[Message]):
    messages: list[Message]
    events: EventColumns
    positions: list[int]
    """For each event, the index of its message."""
    unreadable: dict[int, str]
    """Why each of the other messages holds no event, by index."""


def decode(source: Source[Message], messages: list[Message]) -> Batch[Message]:
    rows, positions, unreadable = [], [], {}
    for at, message in enumerate(messages):
        try:
            rows.append(_completed(source, message))
            positions.append(at)
        except InvalidArgumentError as error:
            unreadable[at] = str(error)
    return Batch(messages, rows_to_columns(rows, LAGGED), positions, unreadable)


def _completed(source: Source[Message], message: Message) -> Row:
    """Every text is bounded here, or one huge message would make the coordinator refuse its whole batch."""
    player_id, amount, is_delta, event_id, time, subscore, segments, version, metadata, _ = source.event(
        message
    )
    check_id(player_id)
    if len(time) > MAX_NUMBER_CHARS:
        raise InvalidArgumentError("time must be an RFC 3339 time such as 2026-10-10T18:30:00Z")
    is_move = not amount  # A move takes no time.
    if not (time or is_move) and (time_ms := source.time_ms(message)) is not None:
        time = f"{_second_text(time_ms // 1000)}.{time_ms % 1000:03}Z"
    event_id = event_id or source.position_id(message)
    return player_id, amount, is_delta, event_id, time, subscore, segments, version, metadata, False


@lru_cache(64)
def _second_text(seconds: int) -> str:
    if seconds > LAST_TIME:
        raise InvalidArgumentError("the event has no time, and the message's own is after the year 9999")
    return time_from_unix(seconds).isoformat().removesuffix("+00:00")


def event_from_fields(names_and_values: list[bytes]) -> Row:
    """Reads a stream entry. An entry cannot hold a null, so an empty field counts as absent."""
    try:
        texts = map(bytes.decode, names_and_values)
        fields = dict(zip(texts, texts, strict=True))
    except UnicodeDecodeError:
        raise InvalidArgumentError("a field is not valid UTF-8") from None
    if 2 * len(fields) < len(names_and_values):
        raise InvalidArgumentError("a field is given twice")
    if not _FIELDS.issuperset(fields):
        raise InvalidArgumentError(f"an event has no field {min(fields.keys() - _FIELDS)!r:.80}")
    given = fields.get
    delta, value, segments = given("delta"), given("value"), _segments(given("segments"))
    if (delta and value) or not (delta or value or segments):
        raise InvalidArgumentError("an event needs either a delta or a value")
    if event_id := given("event_id", ""):
        check_id(event_id, "event_id")
    return (
        given("player_id", ""),
        _number(delta, "delta") or _number(value, "value"),
        bool(delta),
        event_id,
        given("time", ""),
        _number(given("subscore"), "subscore"),
        segments,
        _number(given("version"), "version"),
        compact_metadata(metadata) if (metadata := given("metadata")) else "",
        False,
    )


def _number(text: str | None, what: str) -> str:
    return number_text(text, what) if text else ""


def _segments(text: str | None) -> str:
    try:
        return segments_text(_decode_segments(text)) if text else ""
    except msgspec.DecodeError:
        raise InvalidArgumentError('segments must be a JSON object, such as {"region": "eu"}') from None
