"""Counts as people write them: `200M`, `20k`, `1,500`."""

import re
from decimal import Decimal

from shardboard.errors import InvalidArgumentError

_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}
_COUNT = re.compile(r"((?:\d{1,3}(?:[,_]\d{3}){1,4}|\d{1,15})(?:\.\d{1,9})?)([kmb]?)", re.ASCII)


def parse_count(text: str) -> int:
    if match := _COUNT.fullmatch(text.strip().lower()):
        count = Decimal(match[1].replace(",", "")) * _MULTIPLES[match[2]]
        if count == int(count):
            return int(count)
    raise InvalidArgumentError(f"{text!r} is not a whole count such as 5000, 20k or 1.5M")


def format_count(count: float) -> str:
    """Three significant digits: `200M`, `20.5k`."""
    rounded = float(f"{count:.3g}")
    for suffix, multiple in (("B", 10**9), ("M", 10**6), ("k", 10**3)):
        if rounded >= multiple:
            return f"{rounded / multiple:g}{suffix}"
    return f"{rounded:g}"


def format_bytes(count: float) -> str:
    for unit, multiple in (("TB", 10**12), ("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= multiple:
            return f"{count / multiple:,.1f} {unit}"
    return f"{count:.0f} B"
