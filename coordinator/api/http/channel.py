"""One connection's transport, with what a call must wait for: room to write, or the caller's leaving."""

import asyncio
from email.utils import formatdate


class DateHeader:
    """The `date` header of all of a server's answers. Formatting it for each would be slow."""

    def __init__(self) -> None:
        self.update()

    def update(self) -> None:
        self.line = b"date: %b\r\n" % formatdate(usegmt=True).encode()


class Channel:
    def __init__(self, transport: asyncio.Transport, date: DateHeader, draining: asyncio.Event) -> None:
        self.transport, self.date, self.draining = transport, date, draining
        self.has_room = asyncio.Event()
        self.has_room.set()
        self.is_gone = asyncio.Event()
        self._holds: set[object] = set()

    def write(self, data: bytes) -> None:
        if not (self.is_gone.is_set() or self.transport.is_closing()):
            self.transport.write(data)

    def close(self) -> None:
        """Sends what has been written first. A second close would break asyncio's TLS transport."""
        if not self.transport.is_closing():
            self.transport.close()

    def abandon(self) -> None:
        """Nothing more will be read or written, so no call may wait for that."""
        self.is_gone.set()
        self.has_room.set()
        self._holds.clear()

    def hold(self, reason: object) -> None:
        """Reads nothing more from the caller until every reason has been released."""
        if not (self._holds or self.transport.is_closing()):
            self.transport.pause_reading()
        self._holds.add(reason)

    def release(self, reason: object) -> None:
        if reason in self._holds:
            self._holds.remove(reason)
            if not (self._holds or self.transport.is_closing()):
                self.transport.resume_reading()
