"""Reads a socket a piece at a time, and leaves it unread while refusals are taking too much of the loop."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sized
from time import monotonic

from coordinator.api.grpc.overload import Overload

# Compressed headers can grow a thousandfold, and a piece of this size holds a few hundred calls.
_PIECE_BYTES = 2**14


class PacedProtocol(asyncio.Protocol, ABC):
    transport: asyncio.Transport

    def __init__(self, overload: Overload, peers: Sized) -> None:
        self.loop = asyncio.get_running_loop()
        self._overload, self._readers = overload, peers
        self._unread: bytes | None = None
        """It is None unless reading is paused."""

    @abstractmethod
    def read_piece(self, piece: memoryview) -> float:
        """Returns the fraction of the piece's calls that were refused."""

    def data_received(self, data: bytes) -> None:
        if self._unread is not None:  # TLS may hand over what it had decrypted before the pause.
            self._unread += data
            return
        for at in range(0, len(data), _PIECE_BYTES):
            started, end = monotonic(), at + _PIECE_BYTES
            if refused := self.read_piece(memoryview(data)[at:end]):
                now = monotonic()
                pause_s = self._overload.pause_after(refused * (now - started), now, len(self._readers))
                if pause_s and not self.transport.is_closing():
                    self._unread = data[end:]
                    self.transport.pause_reading()
                    self.loop.call_later(pause_s, self._resume)
                    return

    def _resume(self) -> None:
        if not self.transport.is_closing():
            self.transport.resume_reading()
            unread, self._unread = self._unread or b"", None
            self.data_received(unread)
