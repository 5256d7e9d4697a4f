"""Scores and times, as protobuf carries them."""

from datetime import UTC, datetime
from decimal import Decimal

from google.protobuf.timestamp_pb2 import Timestamp

from shardboard.errors import InvalidArgumentError
from shardboard.events import check_time
from shardboard.types import Score


def write_score(score: Score) -> str:
    return f"{score:f}" if isinstance(score, Decimal) else str(score)


def read_score(text: str) -> Score:
    return Decimal(text) if "." in text else int(text)


def write_time(time: datetime, what: str) -> Timestamp:
    check_time(time, what)  # Protobuf would take a time with no zone as UTC.
    stamp = Timestamp()
    stamp.FromDatetime(time)
    return stamp


def read_time(stamp: Timestamp, what: str) -> datetime:
    try:
        return stamp.ToDatetime(UTC)
    except ValueError:
        raise InvalidArgumentError(f"{what} is not a valid timestamp") from None


def read_event_time(stamp: Timestamp) -> datetime:
    """protobuf.js sends a `Date` as an empty timestamp, which would count the event in 1970."""
    if not (stamp.seconds or stamp.nanos):
        raise InvalidArgumentError(
            "time is an empty timestamp, which means 1970: set its seconds, or leave it out for the present "
            "(a JavaScript Date must be sent as {seconds, nanos})"
        )
    return read_time(stamp, "time")
