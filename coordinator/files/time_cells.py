"""Checks times, and turns them into RFC 3339."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfoNotFoundError

import pyarrow as pa
import pyarrow.compute as pc

from coordinator.base import clock
from coordinator.files.cells import rewrite
from coordinator.files.options import ImportOptions, has_windows
from coordinator.files.rows import shown
from coordinator.model.numbers import parse_units, unix_seconds
from coordinator.model.rules import MAX_AHEAD_S
from coordinator.model.zones import zone
from shardboard.columns import UNIX_EPOCH, time_from_unix
from shardboard.errors import InvalidArgumentError, OutOfRangeError
from shardboard.types import Board

_RFC_3339 = r"^[12]\d{3}-\d\d-\d\d[T ]\d\d:\d\d:[0-5]\d(\.\d{1,6})?(Z|[+-][01]\d:[0-5]\d)$"
_YEAR_FIRST = re.compile(r"(\d{4})[-/](\d\d)[-/](\d\d)([T ]\d\d:.*?)?( ?UTC)?", re.ASCII)
_UNIX_DECIMALS = {"unix": 6, "unix-ms": 3}


def sortable(times: pa.Array) -> pa.Array:
    """Turns checked times into text that sorts in time order, whatever their UTC offsets."""
    microseconds = times.cast(pa.timestamp("us", "UTC")).cast(pa.int64())
    return pc.add(microseconds, 2 * 10**18).cast(pa.string())  # 19 digits in any year


class TimeCells:
    def __init__(self, board: Board, options: ImportOptions) -> None:
        self._format = options.time_format
        try:
            self._zone = zone(options.timezone) if options.timezone else None
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InvalidArgumentError(
                f"--timezone {options.timezone!r} is not a zone such as UTC or Europe/Paris"
            ) from None
        latest = time_from_unix(clock.now() + MAX_AHEAD_S)
        self._span = (board.epoch, max(board.max_time, latest)) if board.epoch and board.max_time else None
        if has_windows(board):
            self._span = max(board.epoch or UNIX_EPOCH, UNIX_EPOCH), latest

    def check(self, cells: pa.Array, reasons: dict[int, str]) -> pa.Array:
        # Neighbouring rows often share their time.
        return rewrite(cells, self._surely_good(cells), lru_cache(4096)(self._read), reasons)

    def _surely_good(self, cells: pa.Array) -> pa.Array:
        if self._format:
            return pa.repeat(False, len(cells))
        good = pc.match_substring_regex(cells, _RFC_3339)
        try:
            times = pc.if_else(good, cells, None).cast(pa.timestamp("us", "UTC"))
        except pa.ArrowInvalid:  # Some date does not exist, such as the 30th of February.
            return pa.repeat(False, len(cells))
        if self._span:
            first, last = self._span
            good = pc.and_(pc.greater_equal(times, first), pc.less_equal(times, last)).fill_null(False)
        return good

    def _read(self, cell: str) -> str:
        text = cell.strip()
        if not text:
            raise InvalidArgumentError("the time is empty")
        try:
            time = self._parse(text)
            if time.tzinfo is None:
                time = self._in_zone(time, text)
            time = time.astimezone(UTC)
        except (ValueError, OverflowError, re.error):
            if self._format:
                raise InvalidArgumentError(f"time {shown(text)} does not fit {self._format!r}") from None
            raise InvalidArgumentError(
                f"time {shown(text)} is not a time such as 2026-10-10T18:30:00Z: "
                "for another form pass --time-format, such as '%d/%m/%Y %H:%M' or unix"
            ) from None
        if self._span:
            first, last = self._span
            if not unix_seconds(first) <= unix_seconds(time) <= unix_seconds(last):
                raise OutOfRangeError(
                    f"time {shown(text)} is outside the board's {first.isoformat()} to {last.isoformat()}"
                )
        return time.isoformat()

    def _parse(self, text: str) -> datetime:
        if self._format in _UNIX_DECIMALS:
            microseconds = parse_units(text, _UNIX_DECIMALS[self._format], "time")
            return UNIX_EPOCH + timedelta(microseconds=microseconds)
        if self._format:
            return datetime.strptime(text, self._format)  # noqa: DTZ007  # the caller adds the zone
        match = _YEAR_FIRST.fullmatch(text.upper())
        if not match:
            raise ValueError(text)
        year, month, day, hour, utc = match.groups()
        return datetime.fromisoformat(f"{year}-{month}-{day}{hour or 'T00:00'}{'Z' if utc else ''}")

    def _in_zone(self, time: datetime, text: str) -> datetime:
        if self._zone is None:
            raise InvalidArgumentError(
                f"time {shown(text)} has no time zone: pass --timezone, such as UTC or Europe/Paris"
            )
        time = time.replace(tzinfo=self._zone)
        if time.utcoffset() != time.replace(fold=1).utcoffset():
            raise InvalidArgumentError(
                f"time {shown(text)} falls in a change of clocks in {self._zone}: write it with its offset"
            )
        return time
