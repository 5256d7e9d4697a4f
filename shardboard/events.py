"""Turns callers' arguments into batch columns. What one caller got wrong must not fail a shared batch."""

import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from time import time_ns
from typing import Any, TypeAlias, get_args

from shardboard.columns import LIVE, BatchFlags, EventColumns
from shardboard.errors import InvalidArgumentError
from shardboard.limits import MAX_ID_BYTES, MAX_NUMBER_CHARS
from shardboard.metadata import metadata_text
from shardboard.segments import segments_text
from shardboard.types import Number, Period

Row: TypeAlias = tuple[str, str, bool, str, str, str, str, str, str, bool]
"""One event, in the order of the fields of `EventColumns`."""


def new_event_id() -> str:
    """Time comes first, so that the ledger need not search a player's older events for a new id."""
    return f"{time_ns() >> 20:x}{os.urandom(8).hex()}"


def check_id(text: str, what: str = "player_id") -> None:
    check_text(text, what, 1, MAX_ID_BYTES)


def checked_id(player_id: str) -> str:
    check_id(player_id)
    return player_id


def check_text(text: str, what: str, least_bytes: int, most_bytes: int) -> None:
    if not isinstance(text, str):
        raise InvalidArgumentError(f"{what} must be text, not {type(text).__name__}")
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise InvalidArgumentError(f"{what} is not valid Unicode") from None
    if not least_bytes <= size <= most_bytes:
        raise InvalidArgumentError(f"{what} must be {least_bytes} to {most_bytes:,} bytes long, not {size}")
    if "\0" in text:
        raise InvalidArgumentError(f"{what} must not contain a NUL character")


def id_errors(ids: list[str], what: str = "player_id") -> dict[int, InvalidArgumentError]:
    """The ids that `check_id` refuses, by position. A clean batch is passed without a loop."""
    try:
        joined = "".join(ids)
        longest = max(map(len, ids if joined.isascii() else map(str.encode, ids)), default=0)
        if longest <= MAX_ID_BYTES and all(ids) and "\0" not in joined:
            return {}
    except (TypeError, UnicodeEncodeError):
        pass
    errors = {}
    for at, text in enumerate(ids):
        try:
            check_id(text, what)
        except InvalidArgumentError as error:
            errors[at] = error
    return errors


def checked_ids(player_ids: Iterable[str]) -> list[str]:
    if isinstance(player_ids, str):
        raise InvalidArgumentError("player_ids must be a list of ids, not one id")
    ids = list(player_ids)
    for at, error in id_errors(ids).items():
        raise InvalidArgumentError(f"player_ids[{at}]: {error}")
    return ids


def checked_periods(windows: Iterable[Period]) -> tuple[Period, ...]:
    """Each once, and shortest first."""
    given = list(windows) if isinstance(windows, Iterable) else [windows]
    if not all(period in get_args(Period) for period in given):
        raise InvalidArgumentError(f"windows must be a list of any of {', '.join(get_args(Period))}")
    return tuple(period for period in get_args(Period) if period in given)


def number_text(number: Number, what: str) -> str:
    try:
        text = str(number)
    except ValueError:  # an int with thousands of digits
        text = ""
    if not (0 < len(text) <= MAX_NUMBER_CHARS and text.isascii()):
        raise InvalidArgumentError(f"{what} must be a number of at most {MAX_NUMBER_CHARS} characters")
    return text


def check_time(time: datetime, what: str) -> None:
    if not isinstance(time, datetime) or time.utcoffset() is None:
        raise InvalidArgumentError(f"{what} must be a datetime with a time zone")


def time_text(time: datetime, what: str = "time") -> str:
    check_time(time, what)
    return time.isoformat()


def event_row(
    player_id: str,
    delta: Number | None,
    value: Number | None,
    event_id: str | None,
    time: datetime | None,
    subscore: int | None,
    segments: Mapping[str, str] | None,
    version: int | None,
    metadata: Mapping[str, Any] | None,
    standing: bool = False,
) -> Row:
    check_id(player_id)
    if delta is not None and value is None:
        amount = number_text(delta, "delta")
    elif value is not None and delta is None:
        amount = number_text(value, "value")
    elif segments and delta is None:
        amount = ""
    else:
        raise InvalidArgumentError("an event needs either a delta or a value")
    if event_id is None:
        event_id = new_event_id()
    else:
        check_id(event_id, "event_id")
    return (
        player_id,
        amount,
        delta is not None,
        event_id,
        "" if time is None else time_text(time),
        "" if subscore is None else number_text(subscore, "subscore"),
        "" if segments is None else segments_text(segments),
        "" if version is None else number_text(version, "version"),
        "" if metadata is None else metadata_text(metadata),
        standing,
    )


def rows_to_columns(rows: list[Row], flags: BatchFlags = LIVE) -> EventColumns:
    if not rows:
        return EventColumns(player_ids=[], amounts=[], is_delta=[], **flags._asdict())
    player_ids, amounts, is_delta, event_ids, times, subscores, segments, versions, metadata, standing = zip(
        *rows, strict=True
    )
    return EventColumns(
        player_ids=list(player_ids),
        amounts=list(amounts),
        is_delta=list(is_delta),
        event_ids=list(event_ids) if any(event_ids) else [],
        times=list(times) if any(times) else [],
        subscores=list(subscores) if any(subscores) else [],
        segments=list(segments) if any(segments) else [],
        versions=list(versions) if any(versions) else [],
        metadata=list(metadata) if any(metadata) else [],
        standing=list(map(bool, standing)) if any(standing) else [],
        backfill=flags.backfill,
        if_absent=flags.if_absent,
        lagged=flags.lagged,
    )
