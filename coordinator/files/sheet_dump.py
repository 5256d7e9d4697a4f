"""A program that turns the workbook on its standard input into pickled rows on its standard output.

calamine lays a sheet out as one grid, and aborts the process if that does not fit in memory. Two cells far
apart in a 2 KB file can ask for 3 GB. So it runs here, in a process of its own that has a memory limit.

Usage: python -m coordinator.files.sheet_dump MOST_BYTES [SHEET]
"""

import pickle
import resource
import sys
from contextlib import suppress
from itertools import islice

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

TOO_LARGE = 3
"""An exit status."""

_CHUNK_ROWS = 2**12
_BASE_MEMORY_BYTES = 2**29


def _dump_workbook(most_bytes: int, chosen: str | None) -> None:
    book = CalamineWorkbook.from_filelike(sys.stdin.buffer)
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if chosen in book.sheet_names:
        names = [chosen]
    elif chosen is not None:
        sys.exit(f"no sheet {chosen!r} among {', '.join(map(repr, names))}")
    for name in names:
        _dump_sheet(book.get_sheet_by_name(name), most_bytes)


def _dump_sheet(sheet: CalamineSheet, most_bytes: int) -> None:
    """Writes chunks of (the sheet's name, its last row's number, the rows that are not empty, by number)."""
    if sheet.start is None or sheet.end is None:
        return
    margin: list[object] = [""] * sheet.start[1]  # calamine leaves out the empty columns on the left.
    numbered = enumerate(sheet.iter_rows(), 1)
    rows = ((number, margin + cells) for number, cells in numbered if cells.count("") < len(cells))
    while chunk := list(islice(rows, _CHUNK_ROWS)):
        pickle.dump((sheet.name, sheet.end[0] + 1, chunk), sys.stdout.buffer)
        if sys.stdout.buffer.tell() > most_bytes:
            sys.exit(TOO_LARGE)


def _main(most_bytes: str, chosen: str | None = None) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS refuses the limit, and so does a system that has a lower one.
        resource.setrlimit(resource.RLIMIT_AS, (_BASE_MEMORY_BYTES + int(most_bytes),) * 2)
    try:
        _dump_workbook(int(most_bytes), chosen)
    except MemoryError:
        sys.exit(TOO_LARGE)
    except CalamineError as error:
        sys.exit(TOO_LARGE if "limit exceeded" in str(error) else f"not a readable workbook ({error})")


if __name__ == "__main__":
    _main(*sys.argv[1:])
