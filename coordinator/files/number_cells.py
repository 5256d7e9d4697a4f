"""Checks numbers, as programs and spreadsheets write them."""

import re
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from coordinator.files.cells import rewrite
from coordinator.files.options import ImportOptions
from coordinator.files.rows import Source, shown
from coordinator.model.numbers import parse_units
from shardboard.errors import InvalidArgumentError, OutOfRangeError
from shardboard.types import Number, Score

_AMBIGUOUS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
# East Asian keyboards type the full-width forms of digits and signs.
_AS_ASCII = {ord("\N{MINUS SIGN}"): ord("-")} | {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_GROUPING = " '\xa0\u2009\u202f\u2019"


def _notation(mark: str, separators: str) -> re.Pattern[str]:
    """Digits in groups of three, or of two and then three as in India, and then a fraction."""
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{separators}])(?:(?:\d{{3}}(?P=gap))*|(?:\d\d(?P=gap))+)\d{{3}}"
    return re.compile(rf"(?P<whole>[+-]?(?:{grouped}|\d*))(?:[{mark}](?P<fraction>\d+))?", re.ASCII)


_NOTATIONS = {".": _notation(".", "," + _GROUPING), ",": _notation(",", "." + _GROUPING)}


class NumberCells:
    """Turns a column into plain decimal text that is within `low` and `high`, and the board's `bounds`."""

    def __init__(
        self,
        what: str,
        source: Source,
        options: ImportOptions,
        *,
        decimals: int,
        low: Score,
        high: Score,
        optional: bool = False,
        bounds: tuple[Number | None, Number | None] = (None, None),
    ) -> None:
        self._what = what
        self._decimals = decimals
        self._low, self._high = low, high
        least, most = bounds
        self._least = low if least is None else max(low, Decimal(least))
        self._most = high if most is None else min(high, Decimal(most))
        self._optional = optional
        self._localised = source.from_spreadsheet
        # A workbook's reader gives a cell such as #DIV/0! as an empty one.
        is_workbook = source.from_spreadsheet and source.delimiter is None
        self._empty = "empty, or a formula with no result" if is_workbook else "empty"
        self._mark = options.decimal_mark
        # 1.500 may mean fifteen hundred, unless the board has three decimals and the delimiter is not a
        # semicolon, which spreadsheets use where the decimal mark is a comma.
        self._point_is_ambiguous = not self._mark and (decimals < 3 or source.delimiter == ";")
        places = min(decimals, 2) if self._localised and self._point_is_ambiguous else decimals
        fraction = rf"(?:[{self._mark or '.'}][0-9]{{1,{places}}})?" if places else ""
        self._plain = rf"^-?[0-9]{{1,16}}{fraction}$"

    def check(self, cells: pa.Array, reasons: dict[int, str]) -> pa.Array:
        numbers, plain = self._plain_numbers(cells)
        # Floats settle only the clear cases. Rounding can put a number on a limit, but never past it.
        rough = numbers.cast(pa.float64())
        above = pc.greater(rough, float(self._least)) if self._least else pc.greater_equal(rough, 0)
        good = pc.and_(plain, pc.and_(above, pc.less(rough, float(self._most))))
        return rewrite(pc.if_else(good, numbers, cells), good, self._read, reasons)

    def _plain_numbers(self, cells: pa.Array) -> tuple[pa.Array, pa.Array]:
        """The numbers that Arrow can read, with 0 in place of the others, and which those are."""
        plain = pc.match_substring_regex(cells, self._plain)
        numbers = pc.if_else(plain, cells, "0") if plain.false_count else cells
        return pc.replace_substring(numbers, ",", ".") if self._mark == "," else numbers, plain

    def _read(self, cell: str) -> str:
        text = cell.strip()
        if not text:
            if self._optional:
                return ""
            raise InvalidArgumentError(f"the {self._what} is {self._empty}")
        return self._checked(self._as_decimal(text.translate(_AS_ASCII)))

    def _as_decimal(self, text: str) -> str:
        return self._delocalise(text) if self._localised else text

    def _units(self, text: str) -> int:
        return parse_units(text, self._decimals, self._what)

    def _checked(self, text: str) -> str:
        number = Decimal(f"{self._units(text)}e-{self._decimals}")
        if not self._low <= number <= self._high:
            limits = f"{Decimal(self._low):f} to {Decimal(self._high):f}"
            raise OutOfRangeError(f"{self._what} {text} is outside the board's {limits}")
        if not self._least <= number <= self._most:
            side, bound = ("below", self._least) if number < self._least else ("above", self._most)
            raise OutOfRangeError(f"{self._what} {text} is {side} the board's bound of {bound:f}")
        return str(number)

    def _delocalise(self, text: str) -> str:
        if self._mark:
            number = _plain_number(text, self._mark)
            if number is None and self._mark == "," and "." in text:
                raise InvalidArgumentError(f"{self._what} {shown(text)} does not go with --decimal-comma")
            return number or text
        with_point, with_comma = _plain_number(text, "."), _plain_number(text, ",")
        if _AMBIGUOUS.fullmatch(text) and ("," in text or self._point_is_ambiguous):
            raise InvalidArgumentError(
                f"{self._what} {shown(text)} is ambiguous: "
                f"pass --decimal-point for {with_point}, or --decimal-comma for {with_comma}"
            )
        if with_comma and not with_point and not self._point_is_ambiguous:
            # Other rows of this file may have a 1.500 that would pass for one and a half.
            raise InvalidArgumentError(f"{self._what} {shown(text)} needs --decimal-comma")
        return with_point or with_comma or text


def _plain_number(text: str, mark: str) -> str | None:
    """`text` as a plain number, if it is one when `mark` is the decimal mark."""
    match = _NOTATIONS[mark].fullmatch(text)
    if not match:
        return None
    whole = match["whole"].replace(match["gap"], "") if match["gap"] else match["whole"]
    return f"{whole}.{match['fraction']}" if match["fraction"] else whole
