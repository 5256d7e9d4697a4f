"""Reads amounts as accounts show them: with a currency sign, and negative as (15.75) or 4.25-."""

import re
import unicodedata

from coordinator.files.rows import shown
from shardboard.errors import InvalidArgumentError

_PARTS = re.compile(r"(?P<before>[^0-9.,]{0,12})(?P<number>[.,]?[0-9](?:.*[0-9])?)(?P<after>[^0-9.,]{0,12})")
_SIGN = re.compile(r"[A-Z]{0,3}[^\w\s()+-]")  # As in $ and €, or R$ and US$.
# What may stand before and after the digits, apart from the currency sign.
_NEGATIVE = {("", ""): False, ("+", ""): False, ("-", ""): True, ("", "-"): True, ("(", ")"): True}


class Amounts:
    """Reads the cells of one column, which must not mix currencies."""

    def __init__(self) -> None:
        self._currency: str | None = None

    def number(self, text: str) -> str | None:
        """The digits and separators with any minus sign in front, or None if `text` is no such amount."""
        if not (parts := _PARTS.fullmatch(text)):
            return None
        before, after = ("".join(parts[side].split()) for side in ("before", "after"))
        signs = _SIGN.findall(f"{before} {after}")
        negative = _NEGATIVE.get((_SIGN.sub("", before), _SIGN.sub("", after)))
        if negative is None or not (signs or after):
            return None
        if signs:
            if len(signs) > 1 or unicodedata.category(signs[0][-1]) != "Sc":
                return None
            self._currency = self._currency or signs[0]
            if signs[0] != self._currency:
                raise InvalidArgumentError(
                    f"score {shown(text)} is in {signs[0]}, but earlier scores are in {self._currency}"
                )
        return f"-{parts['number']}" if negative else parts["number"]
