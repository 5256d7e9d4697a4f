"""Reads .xlsx and .ods. Each cell becomes the text that a careful export to CSV would have."""

import os
import pickle
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, pairwise
from typing import IO, BinaryIO, TypeAlias

from coordinator.files import sheet_dump
from coordinator.files.header import (
    EXPORT_COLUMNS,
    HEADER_SEARCH_LINES,
    Wanted,
    choose_part,
    count_missing,
    locate,
    numbered,
    with_pair_defaults,
)
from coordinator.files.options import ImportOptions
from coordinator.files.packing import most_unpacked, too_large
from coordinator.files.rows import Block, Role, Source, make_rows
from shardboard.errors import InvalidArgumentError

Row: TypeAlias = tuple[int, list[object]]
"""A row's number in its sheet, and its cells."""

_SHEET_DIGITS = 15
_ADVICE = "delete any stray cells far from the table, or save the sheet as CSV"


def open_workbook(file: BinaryIO, wanted: list[Wanted], options: ImportOptions, dump: IO[bytes]) -> Source:
    """`dump` is a scratch file."""
    _dump(file, options.sheet, dump)
    headers: dict[str, tuple[int, list[str], list[Wanted]]] = {}
    for name, _, rows in _chunks(dump):
        if name not in headers:
            headers[name] = _find_header(rows, wanted, options)
    if not headers:
        raise InvalidArgumentError(f"the {'workbook' if options.sheet is None else 'sheet'} is empty")
    sheet = choose_part({name: count_missing(*found[1:]) for name, found in headers.items()}, "sheets")
    header_row, header, wanted = headers[sheet]
    places = locate(header, wanted)
    return Source(
        columns={role: header[at] for role, at in places.items()},
        blocks=_blocks(dump, sheet, header_row, places, options.decimal_mark or "."),
        unit="row",
        part=sheet,
        from_spreadsheet=True,
        exported=header[: len(EXPORT_COLUMNS)] == EXPORT_COLUMNS,
    )


def _dump(file: BinaryIO, sheet: str | None, dump: IO[bytes]) -> None:
    most_bytes = most_unpacked(os.fstat(file.fileno()).st_size)
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > most_bytes:
                raise too_large(_ADVICE)
    except zipfile.BadZipFile:
        raise InvalidArgumentError(
            "not a readable workbook: it is damaged, has a password, or is in another format"
        ) from None
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    command = [sys.executable, "-P", "-m", sheet_dump.__name__, str(most_bytes), *([sheet] if sheet else [])]
    done = subprocess.run(command, stdin=file, stdout=dump, stderr=subprocess.PIPE, check=False)
    if done.returncode < 0 or done.returncode == sheet_dump.TOO_LARGE:
        raise too_large(_ADVICE)
    if done.returncode:
        raise InvalidArgumentError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])


def _chunks(dump: IO[bytes]) -> Iterator[tuple[str, int, list[Row]]]:
    size = dump.seek(0, os.SEEK_END)
    dump.seek(0)
    while dump.tell() < size:
        yield pickle.load(dump)


def _find_header(
    rows: list[Row], wanted: list[Wanted], options: ImportOptions
) -> tuple[int, list[str], list[Wanted]]:
    """The number and cells of the row that best fits the wanted columns, and what to look for in it."""
    if options.no_header:
        width = len(rows[0][1])
        return 0, numbered(width), with_pair_defaults(wanted, width, options)
    first_rows = [(number, list(map(_text, cells))) for number, cells in rows[:HEADER_SEARCH_LINES]]
    number, header = min(
        first_rows, key=lambda row: (count_missing(row[1], wanted), sum(map(bool, row[1])) < 2)
    )
    return number, header, wanted


def _blocks(
    dump: IO[bytes], sheet: str, header_row: int, places: dict[Role, int], mark: str
) -> Iterator[Block]:
    chunks = ((last, rows) for name, last, rows in _chunks(dump) if name == sheet)
    for chunk, following in pairwise(chain(chunks, [None])):
        assert chunk is not None
        last_row, rows = chunk
        body = [(number, cells) for number, cells in rows if number > header_row and not _is_blank(cells)]
        columns = {
            role: [
                _number_text(row[at], mark) if role in ("score", "subscore") else _text(row[at])
                for _, row in body
            ]
            for role, at in places.items()
        }
        yield Block(
            make_rows([number for number, _ in body], columns), [], rows[-1][0] / last_row if following else 1
        )


def _is_blank(cells: list[object]) -> bool:
    return all(isinstance(cell, str) and not cell.strip() for cell in cells)


def _number_text(cell: object, mark: str) -> str:
    """A number cell is never ambiguous, so it is spelled to fit however the text cells are being read."""
    text = _text(cell)
    if not isinstance(cell, float):
        return text
    if "E" in text:
        return f"{Decimal(text):f}" if cell < 1e30 else text
    if len(text.partition(".")[2]) == 3:
        text += "0"  # 1.500 could be taken for fifteen hundred, but 1.5000 cannot.
    return text.replace(".", mark)


def _text(cell: object) -> str:
    if isinstance(cell, float):
        if abs(cell) >= 10**_SHEET_DIGITS:  # An id this long has lost digits, and is refused in this form.
            return f"{Decimal(repr(cell)).normalize():E}"
        # A spreadsheet shows no more digits than these, so that 0.1 + 0.2 is 0.3.
        return f"{Decimal(f'{cell:.{_SHEET_DIGITS}g}'):f}"
    if isinstance(cell, date):
        return cell.isoformat()
    if isinstance(cell, time):
        cell = datetime.combine(date.min, cell) - datetime.min  # noqa: DTZ901
    if isinstance(cell, timedelta):
        minutes, rest = divmod(abs(cell), timedelta(minutes=1))
        fraction = f".{rest.microseconds:06}".rstrip("0.")
        return f"{'-' if cell.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{rest.seconds:02}{fraction}"
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
