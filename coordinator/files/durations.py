"""Reads durations, such as 1:02:03, 58:41.3 and PT1H2M3S, as seconds."""

import re

from coordinator.files.options import DurationForm
from coordinator.files.rows import shown
from shardboard.errors import InvalidArgumentError

_DURATION = re.compile(r"([+-]?)(\d{1,12}):([0-5]\d)(?::([0-5]\d))?(?:[.,](\d+))?", re.ASCII)
# An .ods file gives a duration of a day or more in this form.
_ISO_8601 = re.compile(r"PT(?=\d)(?:(\d{1,12})H)?(?:(\d{1,12})M)?(?:(\d{1,12})(\.\d+)?S)?", re.ASCII)


class Durations:
    """Reads the cells of one column, because they settle each other's meaning.

    3:45 may be minutes or hours. It is minutes if another cell has three parts or a fraction, since the
    column then counts seconds. So it is read as minutes, and `finish` raises if no such cell has come.
    """

    def __init__(self, form: DurationForm | None) -> None:
        self._form = form
        self._counts_seconds = False
        self._first_short: str | None = None

    def seconds(self, text: str) -> str | None:
        """Plain decimal text, or None if `text` is no duration."""
        if match := _ISO_8601.fullmatch(text):
            hours, minutes, seconds = (int(part or 0) for part in match.groups()[:3])
            return f"{hours * 3600 + minutes * 60 + seconds}{match[4] or ''}"
        if not (match := _DURATION.fullmatch(text)):
            return None
        sign, first, second, third, fraction = match.groups()
        if sign == "+":
            raise InvalidArgumentError(
                f"score {shown(text)} looks like a gap to the leader, not a whole time"
            )
        whole = int(first) * 60 + int(second)
        if third:
            whole = whole * 60 + int(third)
        elif self._form == "h:mm":
            if fraction:
                raise InvalidArgumentError(f"score {shown(text)} does not go with --duration h:mm")
            whole *= 60
        if third or fraction:
            self._counts_seconds = True
        else:
            self._first_short = self._first_short or text
        return f"{sign}{whole}.{fraction}" if fraction else f"{sign}{whole}"

    def finish(self) -> None:
        if self._first_short and not (self._form or self._counts_seconds):
            raise InvalidArgumentError(
                f"scores such as {shown(self._first_short)} are ambiguous: "
                "pass --duration m:ss for minutes and seconds, or --duration h:mm for hours and minutes"
            )
