"""Opens what an import was pointed at, and hands it to the reader of its format."""

import os
import re
import shutil
import sys
import tempfile
from contextlib import ExitStack, closing
from io import BufferedReader
from pathlib import Path
from typing import IO

from coordinator.files.delimited import open_delimited
from coordinator.files.header import Wanted
from coordinator.files.json_document import open_json
from coordinator.files.json_lines import open_json_lines
from coordinator.files.options import ImportOptions, InputFormat, input_format_of
from coordinator.files.packing import GZIP_MAGIC, gunzip
from coordinator.files.parquet import open_parquet
from coordinator.files.rows import Source
from coordinator.files.text import Text
from coordinator.files.workbook import open_workbook
from shardboard.errors import InvalidArgumentError

STANDARD_INPUT = Path("-")

_FIRST_BYTES: dict[InputFormat, bytes] = {
    "parquet": b"PAR1",
    "xlsx": b"PK\x03\x04",  # Any zip archive. The workbook's reader tells the two formats apart itself.
    "json": rb'(\xef\xbb\xbf)?\s*(\[\s*[{\]]|\{\s*")',
}


def input_name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def scratch_file(files: ExitStack) -> IO[bytes]:
    """It has no name, so not even a kill leaves it behind."""
    return files.enter_context(tempfile.TemporaryFile())


class InputFile:
    """Import reads its input more than once, so a pipe or a gzip file is first copied to a scratch file."""

    def __init__(self, path: Path, options: ImportOptions, files: ExitStack) -> None:
        self._options = options
        is_pipe = path == STANDARD_INPUT or path.is_fifo()
        if not (is_pipe or path.is_file()):
            raise InvalidArgumentError("not a regular file" if path.exists() else "no such file")
        self._file: IO[bytes] = (
            sys.stdin.buffer if path == STANDARD_INPUT else files.enter_context(path.open("rb"))
        )
        if is_pipe:
            if self._file.isatty():
                raise InvalidArgumentError("it is a terminal: pipe a file into the command")
            pipe, self._file = self._file, scratch_file(files)
            shutil.copyfileobj(pipe, self._file)
        if self._first_bytes().startswith(GZIP_MAGIC):
            with self.open() as packed:
                self._file = scratch_file(files)
                gunzip(packed, self._file)
        name = path.with_suffix("") if path.suffix.lower() == ".gz" else path
        self._kind = options.format or (input_format_of(name) if name.suffix else self._kind_of_content())

    def open(self) -> BufferedReader:
        """From the start, and unpacked. Only one such file can be read at a time."""
        self._file.flush()
        os.lseek(self._file.fileno(), 0, os.SEEK_SET)
        return os.fdopen(os.dup(self._file.fileno()), "rb")

    def source(self, wanted: list[Wanted], files: ExitStack) -> Source:
        kind, options = self._kind, self._options
        self._check_options()
        file = files.enter_context(self.open())
        if kind == "parquet":
            return open_parquet(file, wanted)
        if kind in ("xlsx", "ods"):
            return open_workbook(file, wanted, options, scratch_file(files))
        text = files.enter_context(closing(Text(file, options.encoding)))
        if kind == "json":
            return open_json(text, wanted, options.sheet)
        return open_json_lines(text, wanted) if kind == "jsonl" else open_delimited(text, wanted, options)

    def _check_options(self) -> None:
        options, tables = self._options, ("csv", "tsv", "xlsx", "ods")
        for flag, is_given, kinds in (
            ("--delimiter", options.delimiter, ("csv", "tsv")),
            ("--decimal-comma", options.decimal_mark == ",", tables),
            ("--no-header", options.no_header, tables),
            ("--sheet", options.sheet is not None, ("xlsx", "ods", "json")),
        ):
            if is_given and self._kind not in kinds:
                raise InvalidArgumentError(f"{flag} is only for {', '.join(kinds)}, and this is {self._kind}")

    def _first_bytes(self) -> bytes:
        with self.open() as file:
            return file.read(4096)

    def _kind_of_content(self) -> InputFormat:
        first = self._first_bytes()
        return next((kind for kind, pattern in _FIRST_BYTES.items() if re.match(pattern, first)), "csv")
