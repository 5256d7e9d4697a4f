"""A text file as blocks of whole lines."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from shardboard.errors import InvalidArgumentError

BLOCK_CHARS = 2**21
MAX_LINE_CHARS = 2**22


class Text:
    """`line` is the number of the next line. Line ends are kept as they are, since ids may hold them."""

    def __init__(self, file: BinaryIO, encoding: str) -> None:
        try:
            self._stream = io.TextIOWrapper(file, encoding, newline="")
        except LookupError:
            raise InvalidArgumentError(f"--encoding {encoding!r} is not a known text encoding") from None
        self._file = file
        self._size = os.fstat(file.fileno()).st_size
        self.line = 1

    def close(self) -> None:
        self._stream.close()

    def rewind(self) -> None:
        self._stream.seek(0)
        self.line = 1

    @property
    def fraction_read(self) -> float:
        return self._file.tell() / max(self._size, 1)

    def blocks(self) -> Iterator[tuple[int, str]]:
        """Yields the number of each block's first line, and the block."""
        first = self.line
        while block := self._read(BLOCK_CHARS):
            yield first, block
            first = self.line

    def read_line(self) -> str:
        return self._read(0)

    def read(self, chars: int) -> bytes:
        """UTF-8 with no regard to lines, for a parser that takes a binary file. `line` stays as it is."""
        at_start = self._file.tell() == 0
        with self._decoding():
            text = self._stream.read(chars)
        return (text.removeprefix("\ufeff") if at_start else text).encode()

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise InvalidArgumentError(
                f"the file is not {self._stream.encoding} text{_near(error)}: "
                "name its encoding with --encoding, such as cp1252 or utf-16"
            ) from None

    def _read(self, chars: int) -> str:
        with self._decoding():
            start, rest = self._stream.read(chars), self._stream.readline(MAX_LINE_CHARS)
        text = start + rest
        if self.line == 1:
            text = text.removeprefix("\ufeff")
        self.line += _count_lines(text)
        if len(rest) == MAX_LINE_CHARS:
            raise InvalidArgumentError(f"line {self.line - 1} is over {MAX_LINE_CHARS:,} characters long")
        return text


def split_lines(block: str) -> list[str]:
    """`str.splitlines` would also split at characters that ids may hold."""
    return io.StringIO(block, newline="").readlines()


def _count_lines(text: str) -> int:
    ends = text.count("\n")
    if "\r" in text:
        ends += text.count("\r") - text.count("\r\n")
    return ends + (text[-1:] not in ("", "\n", "\r"))


def _near(error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    return f" near {error.object[max(error.start - 12, 0) : error.end + 12]!r}"
