"""Reads a JSON array of objects, which may lie inside objects, without holding the document in memory."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count, islice

import ijson
import msgspec
from msgspec import Struct

from coordinator.files.header import HEADER_SEARCH_LINES, Wanted, choose_part, count_missing, listed, locate
from coordinator.files.json_lines import json_block, open_json_lines
from coordinator.files.rows import Block, Role, Source, shown
from coordinator.files.text import MAX_LINE_CHARS, Text
from shardboard.errors import InvalidArgumentError

_BLOCK_ROWS = 2**12
MAX_DEPTH = 100
MAX_ARRAYS = 1_000
_MAX_DIGITS = 4_000
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


class _Array(Struct):
    """An array that is not inside another."""

    path: list[str]
    length: int = 0
    keys: dict[str, None] = {}
    """Those of its first objects."""


class _ShortNumbers:
    """A file for ijson, whose C parser goes wrong on an integer that is too long for Python to convert."""

    def __init__(self, text: Text) -> None:
        self._text = text
        self._recent = b""

    def read(self, size: int) -> bytes:
        data = self._text.read(size)
        self._recent = self._recent[-_MAX_DIGITS:] + data.translate(_DIGITS_AS_ZEROS)
        if b"0" * _MAX_DIGITS in self._recent:
            raise InvalidArgumentError(f"the file has a number of {_MAX_DIGITS:,} digits or more")
        return data


def open_json(text: Text, wanted: list[Wanted], chosen: str | None) -> Source:
    if chosen is None and _starts_with_a_row(text, wanted):  # Many programs name JSON Lines files .json.
        return open_json_lines(text, wanted)
    with _readable():
        found = _find_arrays(text)
    if not any(array.length for array in found.values()) and found:
        return Source(columns={column.role: column.names[0] for column in wanted}, blocks=iter(()))
    arrays = {name: array for name, array in found.items() if array.keys}
    if not arrays:
        raise InvalidArgumentError('the file has no array of objects, such as [{"player": "a", "score": 1}]')
    if chosen is None:
        chosen = choose_part(
            {name: count_missing(list(a.keys), wanted) for name, a in arrays.items()}, "arrays"
        )
    elif chosen not in arrays:
        raise InvalidArgumentError(f"no array of objects {shown(chosen)} among {listed(list(arrays))}")
    names = list(arrays[chosen].keys)
    columns = {role: names[at] for role, at in locate(names, wanted).items()}
    return Source(columns=columns, blocks=_blocks(text, arrays[chosen], columns), unit="row", part=chosen)


def _starts_with_a_row(text: Text, wanted: list[Wanted]) -> bool:
    line = text.read(MAX_LINE_CHARS).lstrip().partition(b"\n")[0]
    text.rewind()
    with suppress(msgspec.DecodeError, RecursionError):
        fields = msgspec.json.decode(line, type=dict[str, msgspec.Raw])
        holds_array = any(bytes(value).startswith(b"[") for value in fields.values())
        has_more = text.read(len(line) + 4096).lstrip().partition(b"\n")[2].strip()
        text.rewind()
        return bool(has_more) or not (holds_array or count_missing(list(fields), wanted))
    return False


def _find_arrays(text: Text) -> dict[str, _Array]:
    """By dotted path. This reads the whole document, so it also finds any fault in the JSON."""
    arrays: dict[str, _Array] = {}
    path: list[str] = []
    events = ijson.basic_parse(_ShortNumbers(text))
    for event, value in events:
        if event == "start_map":
            path.append("")
            _check_depth(len(path))
        elif event == "map_key":
            path[-1] = value
        elif event == "end_map":
            path.pop()
        elif event == "start_array":
            name = ".".join(path)
            if name in arrays:
                raise InvalidArgumentError(f"the file has two arrays named {shown(name)}")
            if len(arrays) == MAX_ARRAYS:
                raise InvalidArgumentError(f"the file has over {MAX_ARRAYS:,} arrays: put the rows in one")
            arrays[name] = _read_array(events, path)
    return arrays


def _read_array(events: Iterator[tuple[str, str]], path: list[str]) -> _Array:
    array, depth = _Array(path.copy()), 1
    for event, value in events:
        if event == "map_key":
            if depth == 2 and array.length <= HEADER_SEARCH_LINES:
                array.keys[value] = None
        elif event in ("end_map", "end_array"):
            depth -= 1
            if not depth:
                break
        else:
            array.length += depth == 1
            if event in ("start_map", "start_array"):
                depth += 1
                _check_depth(len(path) + depth)
    return array


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InvalidArgumentError(f"the JSON is nested over {MAX_DEPTH} levels deep")


def _blocks(text: Text, array: _Array, columns: dict[Role, str]) -> Iterator[Block]:
    text.rewind()
    items = zip(count(1), ijson.items(text, ".".join([*array.path, "item"])))
    while chunk := list(islice(items, _BLOCK_ROWS)):
        rows = {number: item for number, item in chunk if isinstance(item, dict)}
        reasons = {number: "not a JSON object" for number, _ in chunk if number not in rows}
        values = {role: [row.get(key) for row in rows.values()] for role, key in columns.items()}
        yield json_block(list(rows), values, reasons, chunk[-1][0] / array.length)


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (ijson.JSONError, ArithmeticError) as error:
        # The parser draws an arrow under the fault, which is of no use on one line.
        cause = " ".join(str(error).partition("(right here)")[0].split())
        raise InvalidArgumentError(f"not valid JSON ({cause[:200]})") from None
