"""Reads CSV and TSV.

Arrow's parser is fast, but it cannot tell line numbers and it forgives broken quotes. So it gets
only the blocks in which each line is one well-formed row, and the `csv` module gets the others.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from coordinator.files.header import (
    EXPORT_COLUMNS,
    HEADER_SEARCH_LINES,
    Wanted,
    count_missing,
    locate,
    numbered,
    with_pair_defaults,
)
from coordinator.files.options import ImportOptions
from coordinator.files.rows import Block, Problem, Role, Rows, Source, make_rows
from coordinator.files.text import Text, split_lines
from shardboard.errors import InvalidArgumentError

_DELIMITERS = ",;\t|"


def open_delimited(text: Text, wanted: list[Wanted], options: ImportOptions) -> Source:
    delimiter = options.delimiter
    if delimiter is not None and not _usable(delimiter):
        raise InvalidArgumentError(f"--delimiter must be `tab` or one ASCII character, not {delimiter!r}")
    lines = list(islice(iter(text.read_line, ""), HEADER_SEARCH_LINES))
    if not "".join(lines).strip():
        raise InvalidArgumentError(
            "the file is empty" + ("" if options.no_header else ": it needs at least a header")
        )
    hint = re.match(r'"?sep=(.)"?\s*$', lines[0])
    if delimiter is None and hint and _usable(hint[1]):
        delimiter = hint[1]
    if options.no_header:
        body_start = 1 if hint else 0
        width, delimiter = _find_shape(lines[body_start:], delimiter)
        header, wanted = numbered(width), with_pair_defaults(wanted, width, options)
    else:
        body_start, header, delimiter = _find_header(lines, wanted, delimiter)
    text.rewind()
    for _ in range(body_start):
        text.read_line()
    places = locate(header, wanted)
    return Source(
        columns={role: header[at] for role, at in places.items()},
        blocks=_Body(text, delimiter, len(header), places).blocks(),
        from_spreadsheet=True,
        delimiter=delimiter,
        exported=header[: len(EXPORT_COLUMNS)] == EXPORT_COLUMNS,
    )


def _usable(delimiter: str) -> bool:
    return len(delimiter) == 1 and delimiter.isascii() and delimiter not in '"\r\n\0'


def _find_header(lines: list[str], wanted: list[Wanted], delimiter: str | None) -> tuple[int, list[str], str]:
    """Finds the first row that has the wanted columns, or else the closest match.

    Returns how many lines end with it, its cells and its delimiter. Nothing is guessed from the data.
    """
    candidates = []
    for start in range(len(lines)):
        for mark in delimiter or _DELIMITERS:
            reader = csv.reader(lines[start:], delimiter=mark, skipinitialspace=mark != " ")
            try:
                cells = next(reader)
            except csv.Error:
                continue
            missing = count_missing(cells, wanted)
            if not missing:
                return start + reader.line_num, cells, mark
            candidates.append((missing, len(cells) < 2, start, -len(cells), cells, mark))
    return (0, *min(candidates)[-2:]) if candidates else (0, [], ",")


def _find_shape(lines: list[str], delimiter: str | None) -> tuple[int, str]:
    """For a file with no header: the usual number of cells, and the delimiter that splits the most rows."""
    shapes = []
    for mark in delimiter or _DELIMITERS:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            for cells in csv.reader(lines, delimiter=mark):
                if len(cells) > 1 and "".join(cells).strip():
                    widths[len(cells)] += 1
        if widths:
            shapes.append((widths.total(), widths.most_common(1)[0][0], mark))
    if not shapes:
        return 1, delimiter or ","
    (split, width, mark), *others = sorted(shapes, reverse=True)
    if others and others[0][0] == split:
        raise InvalidArgumentError(
            f"either {mark!r} or {others[0][2]!r} may separate the cells: pass --delimiter"
        )
    return width, mark


class _Body:
    def __init__(self, text: Text, delimiter: str, width: int, places: dict[Role, int]) -> None:
        self._text = text
        self._delimiter = delimiter
        self._width = width
        self._places = places
        mark = rf"\x{ord(delimiter):02x}"
        cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"{mark}\r\n][^{mark}\r\n]*|)'
        self._simply_quoted = rf"^{cell}(?:[{mark}\r\n]{cell})*$"

    def blocks(self) -> Iterator[Block]:
        for first, block in self._text.blocks():
            rows = self._parse_regular(block, first)
            problems: list[Problem] = []
            if rows is None:
                rows = self._parse_irregular(block, first, problems)
            yield Block(rows, problems, self._text.fraction_read)

    def _parse_regular(self, block: str, first: int) -> Rows | None:
        """Parses the block with Arrow, or returns None unless each line is one well-formed row."""
        if block.startswith("\ufeff"):  # Arrow would drop this byte order mark from the id.
            return None
        data = block.encode()
        if '"' in block and not pc.match_substring_regex(pa.scalar(data), self._simply_quoted).as_py():
            return None
        names = [str(at) for at in range(self._width)]
        used = [names[at] for at in set(self._places.values())]
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                arrow_csv.ParseOptions(delimiter=self._delimiter, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(include_columns=used, column_types=dict.fromkeys(used, pa.string())),
            )
        except pa.ArrowInvalid:  # Some row has the wrong number of cells.
            return None
        columns = {role: table[names[at]].combine_chunks() for role, at in self._places.items()}
        required = next(iter(columns.values()))
        if len(table) != self._text.line - first or pc.any(_is_blank(columns.get("score", required))).as_py():
            return None
        return make_rows(np.arange(first, self._text.line), columns)

    def _parse_irregular(self, block: str, first: int, problems: list[Problem]) -> Rows:
        lines = split_lines(block)
        # A quoted cell may run on past the end of the block.
        more = iter(self._text.read_line, "")
        reader = csv.reader(chain(lines, more), delimiter=self._delimiter, strict=True)
        numbers = []
        columns: dict[Role, list[str]] = {role: [] for role in self._places}
        picks = [(columns[role].append, at) for role, at in self._places.items()]
        while reader.line_num < len(lines):
            line = first + reader.line_num
            try:
                cells = next(reader)
            except csv.Error as error:
                reason = f'broken quotes ({error}): put the cell in quotes and write each " in it as ""'
                if first + reader.line_num > line + 1:  # There is no telling where the next row starts.
                    raise InvalidArgumentError(f"line {line}: {reason}") from None
                problems.append(Problem(line, reason))
                continue
            if not "".join(cells).strip():
                continue
            if len(cells) < self._width:
                cells += [""] * (self._width - len(cells))
            elif "".join(cells[self._width :]).strip():
                reason = f"{len(cells)} cells under a header of {self._width}"
                problems.append(Problem(line, f"{reason}: quote any cell that holds {self._delimiter!r}"))
                continue
            numbers.append(line)
            for append, at in picks:
                append(cells[at])
        return make_rows(numbers, columns)


def _is_blank(cells: pa.Array) -> pa.Array:
    return pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells))
