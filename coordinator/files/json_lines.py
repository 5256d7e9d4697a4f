"""Reads JSON Lines: one object on each line."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from operator import attrgetter
from typing import Any

import msgspec

from coordinator.files.header import HEADER_SEARCH_LINES, Wanted, locate
from coordinator.files.rows import Block, Problem, Role, Source, make_rows
from coordinator.files.text import Text, split_lines
from shardboard.errors import InvalidArgumentError

_UNREADABLE = (msgspec.DecodeError, RecursionError)


class _Fraction(str):
    """A JSON number with a point or an exponent, as it was written."""


_encode = msgspec.json.Encoder(
    enc_hook=lambda number: msgspec.Raw(str(number)), decimal_format="number"
).encode


def open_json_lines(text: Text, wanted: list[Wanted]) -> Source:
    lines = list(islice(filter(str.strip, iter(text.read_line, "")), HEADER_SEARCH_LINES))
    if not lines:  # An empty board is exported as an empty file.
        return Source(columns={column.role: column.names[0] for column in wanted}, blocks=iter(()))
    keys: dict[str, msgspec.Raw] = {}
    for line in lines:
        with suppress(*_UNREADABLE):
            keys |= msgspec.json.decode(line, type=dict[str, msgspec.Raw])
    if not keys:
        raise InvalidArgumentError(
            "the file is not JSON Lines, which has one whole object on each line: "
            "for an array, pass --format json"
        )
    names = list(keys)
    columns = {role: names[at] for role, at in locate(names, wanted).items()}
    text.rewind()
    return Source(columns=columns, blocks=_blocks(text, columns))


def _blocks(text: Text, columns: dict[Role, str]) -> Iterator[Block]:
    fields = {key: f"field_{at}" for at, key in enumerate(columns.values())}
    record = msgspec.defstruct(
        "Record",
        [(field, Any, None) for field in fields.values()],
        rename={field: key for key, field in fields.items()},
        gc=False,
    )
    decode = msgspec.json.Decoder(record, float_hook=_Fraction).decode
    for first, block in text.blocks():
        numbers, records, reasons = [], [], {}
        for number, line in enumerate(split_lines(block), first):
            try:
                records.append(decode(line))
                numbers.append(number)
            except _UNREADABLE as error:
                if line.strip():
                    reasons[number] = f"not one JSON object ({error})"
        values = {role: list(map(attrgetter(fields[key]), records)) for role, key in columns.items()}
        yield json_block(numbers, values, reasons, text.fraction_read)


def json_block(
    numbers: Sequence[int], values: dict[Role, list[Any]], reasons: dict[int, str], fraction_read: float
) -> Block:
    """Takes each column's JSON values. `reasons` has the rows that are already known to be bad."""
    cells = {role: _as_text(column, role, numbers, reasons) for role, column in values.items()}
    rows = make_rows(numbers, cells)
    if reasons and numbers:
        rows = rows.filter([number not in reasons for number in numbers])
    return Block(rows, [Problem(*item) for item in reasons.items()], fraction_read)


def _as_text(values: list[Any], role: Role, numbers: Sequence[int], reasons: dict[int, str]) -> list[str]:
    if role == "metadata":
        values = [_metadata_text(value) for value in values]
    # An id cannot be a fraction: 1.0 and 1e0 may be one player or two, and long ones have lost digits.
    is_id = role in ("player", "event") or role.startswith("segment ")
    allowed = {str, int} if is_id else {str, int, _Fraction, Decimal}
    if set(map(type, values)) <= allowed:
        return list(map(str, values))
    for number, value in zip(numbers, values, strict=True):
        if value is not None and type(value) not in allowed:
            expected = "a string or an integer" if is_id else "a number or a string"
            reasons.setdefault(number, f"{role} must be {expected}, not {str(value)[:40]}")
    return [str(value) if type(value) in allowed else "" for value in values]


def _metadata_text(value: object) -> object:
    """A string is taken to hold the JSON already, as a cell of a table does."""
    return value if value is None or isinstance(value, str) else _encode(value).decode()
