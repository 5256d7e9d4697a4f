"""One HTTP request and the answer to it."""

import asyncio

from coordinator.api.http.channel import Channel
from coordinator.api.http.output import Response

_MAX_UNREAD_BYTES = 64 * 2**10
_CLOSE = b"connection: close\r\n"


class CallerGoneError(Exception):
    """The connection ended before the request did."""


class Exchange:
    """It is made when the request's head has arrived. The body may still be on its way."""

    is_whole = False
    """Whether the body has all arrived."""
    is_answered = False
    is_endless = False
    """Whether the answer is a stream that has no end of its own."""
    found_no_room = False
    added_headers = b""
    """For whatever answer is sent."""
    _arrival: asyncio.Future[None] | None = None
    _was_asked_for_body = False

    def __init__(
        self,
        channel: Channel,
        method: str,
        path: str,
        query: bytes,
        headers: dict[bytes, bytes],
        *,
        is_http_1_0: bool,
        keep_alive: bool,
    ) -> None:
        self.channel, self.method, self.query, self.headers = channel, method, query, headers
        self.path = path
        """As it was sent, so that `%2F` in an id is not a separator."""
        self.keep_alive = keep_alive and not is_http_1_0
        self._is_http_1_0 = is_http_1_0
        self._unread = bytearray()

    def header(self, name: bytes, default: str = "") -> str:
        value = self.headers.get(name)
        return default if value is None else value.decode("latin-1")

    def add_to_body(self, part: bytes) -> None:
        if self.is_answered:
            return
        self._unread += part
        if len(self._unread) > _MAX_UNREAD_BYTES:
            self.channel.hold(self)
        self.wake()

    def wake(self) -> None:
        """Tells `read` that there is more of the body, or its end, or that the caller has gone."""
        if self._arrival and not self._arrival.done():
            self._arrival.set_result(None)

    async def read(self) -> bytes:
        """The part of the body that has arrived since the last read. It is the last one if `is_whole`."""
        while not (self._unread or self.is_whole or self.channel.is_gone.is_set()):
            if self._waits_to_be_asked():
                self._was_asked_for_body = True
                self.channel.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            self._arrival = asyncio.get_running_loop().create_future()
            await self._arrival
        if self.channel.is_gone.is_set():
            raise CallerGoneError
        part = bytes(self._unread)
        self._forget_unread()
        return part

    def respond(self, response: Response) -> None:
        body = b"" if self.method == "HEAD" else response.body
        self._start_answer(response.head, body)

    def start_stream(self, head: bytes) -> None:
        self._start_answer(head if self._is_http_1_0 else head + b"transfer-encoding: chunked\r\n", b"")

    async def write(self, part: bytes) -> None:
        """Sends a part of a stream, and returns once the connection has room for another."""
        if part:
            self.channel.write(part if self._is_http_1_0 else b"%x\r\n%b\r\n" % (len(part), part))
        await self.channel.has_room.wait()

    def end_stream(self) -> None:
        if not (self._is_http_1_0 or self.method == "HEAD"):
            self.channel.write(b"0\r\n\r\n")

    def _start_answer(self, head: bytes, body: bytes) -> None:
        self.is_answered = True
        if self._unread:
            self._forget_unread()
        # A body that was never asked for may not come, and the next request would be taken for it.
        if not self.is_whole and self._waits_to_be_asked():
            self.keep_alive = False
        channel, ending = self.channel, b"" if self.keep_alive else _CLOSE
        channel.write(b"".join((head, self.added_headers, channel.date.line, ending, b"\r\n", body)))

    def _forget_unread(self) -> None:
        self._unread.clear()
        self.channel.release(self)

    def _waits_to_be_asked(self) -> bool:
        return not self._was_asked_for_body and self.header(b"expect").lower() == "100-continue"
