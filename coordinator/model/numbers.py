"""Reads scores and times from text, exactly: no float touches them."""

import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

from shardboard.columns import UNIX_EPOCH
from shardboard.errors import InvalidArgumentError, OutOfRangeError
from shardboard.limits import MAX_NUMBER_CHARS

_NUMBER = re.compile(r"([+-]?)(?=\.?\d)(\d*)\.?(\d*)(?:[eE]([+-]?\d{1,9}))?", re.ASCII)
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)", re.ASCII)
# No board holds a number this long, and refusing it here keeps 1e999999999 cheap.
_MAX_DIGITS = 18
_MILLISECOND = timedelta(milliseconds=1)
_ROUNDING = Context(prec=MAX_NUMBER_CHARS, rounding=ROUND_HALF_UP)

PERCENT_DECIMALS = 6
WHOLE_SHARE = 100 * 10**PERCENT_DECIMALS


def parse_units(text: str, decimals: int, what: str = "score") -> int:
    """The number in `text` times 10**decimals, which must be whole."""
    match = _NUMBER.fullmatch(text) if len(text) <= MAX_NUMBER_CHARS else None
    if not match:
        raise InvalidArgumentError(f"{what} {text[:MAX_NUMBER_CHARS]!r} is not a finite decimal number")
    sign, whole, fraction, exponent = match.groups()
    digits = (whole + fraction).lstrip("0")
    significant = digits.rstrip("0")
    if not significant:
        return 0
    zeros = decimals + int(exponent or 0) - len(fraction) + len(digits) - len(significant)
    if zeros < 0:
        allowed = f"has more than {decimals} decimals" if decimals else "is not a whole number"
        raise InvalidArgumentError(f"{what} {text} {allowed}")
    if len(significant) + zeros > _MAX_DIGITS:
        raise OutOfRangeError(f"{what} {text} is too large")
    return int(sign + significant + "0" * zeros)


def parse_share(text: str, what: str) -> int:
    """A percentage, as a whole number out of `WHOLE_SHARE`."""
    if not 0 < (share := parse_units(text, PERCENT_DECIMALS, what)) <= WHOLE_SHARE:
        raise InvalidArgumentError(f"{what} must be above 0 and at most 100")
    return share


def is_number(text: str) -> bool:
    return len(text) <= MAX_NUMBER_CHARS and _NUMBER.fullmatch(text) is not None


def rounded_units(text: str, decimals: int) -> int:
    """Like `parse_units`, but rounds half away from zero."""
    if is_number(text) and (number := Decimal(text)).adjusted() < _MAX_DIGITS:
        text = str(number.quantize(Decimal(f"1e-{decimals}"), context=_ROUNDING))
    return parse_units(text, decimals)


def parse_time(text: str, what: str = "time") -> datetime:
    if len(text) <= MAX_NUMBER_CHARS and _RFC_3339.fullmatch(upper := text.upper()):
        try:
            return datetime.fromisoformat(upper)
        except ValueError:
            pass
    raise InvalidArgumentError(
        f"{what} {text[:MAX_NUMBER_CHARS]!r} is not an RFC 3339 time such as 2026-10-10T18:30:00Z"
    )


def unix_seconds(time: datetime) -> int:
    return (time - UNIX_EPOCH) // timedelta(seconds=1)


def unix_ms(time: datetime) -> int:
    return (time - UNIX_EPOCH) // _MILLISECOND
