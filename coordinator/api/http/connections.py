"""Bounds the time and the memory that one HTTP connection can take outside a call."""

import asyncio
from collections.abc import Sized
from time import monotonic

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from coordinator.api.http.output import ENCODER, REFUSAL_CODES, error_object

MAX_HEAD_BYTES = 64 * 2**10
"""For the request line and the headers together."""
MAX_HEADERS = 256
HEAD_TIMEOUT_S = 30
IDLE_TIMEOUT_S = 75
"""Longer than the minute for which load balancers keep an idle connection."""


class BoundedProtocol(HttpToolsProtocol):
    """By itself, uvicorn reads headers of any size, and any byte stops its only timer."""

    url = b""
    _head_room = MAX_HEAD_BYTES
    _is_reading_head = False
    _is_refused = False
    _unsent_bytes = 0
    _head_without_upgrade = b""
    _running: RequestResponseCycle | None = None
    """The call whose turn it is. `cycle` is the newest, which may still be waiting in the pipeline."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.flow = _PipelineFlow(transport, self.pipeline)
        self._expire_in(IDLE_TIMEOUT_S)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._running and not self._running.response_complete:
            self._running.disconnected = True
            self._running.message_event.set()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        # The parser hoards a header until its end, so the bytes are counted before it sees them.
        # Only a body or the end of a head renews the room, so a chunked body's trailers are bounded too.
        while data and not (self._is_refused or self.transport.is_closing()):
            part, data = data[: self._head_room], data[self._head_room :]
            self._head_room -= len(part)
            if unparsed := self._parse(part):
                data = unparsed + data
            if not self._head_room:
                status = 414 if len(self.url) > MAX_HEAD_BYTES // 2 else 431
                self._refuse(status, f"the URL and the headers together hold at most {MAX_HEAD_BYTES} bytes")

    def _parse(self, data: bytes) -> bytes:
        """Returns what has to be parsed again.

        The parser skips the body of a request that offers another protocol, as Java's client does by
        default. So such a request starts over, without the offer.
        """
        self._unset_keepalive_if_required()
        try:
            self.parser.feed_data(data)
        except HttpParserError:
            self.send_400_response("Invalid HTTP request received.")
        except HttpParserUpgrade as offer:
            if head := self._head_without_upgrade:
                self._head_without_upgrade, self.parser = b"", HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
                return head + data[int(offer.args[0]) :]
        return b""

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._is_reading_head = True
        self._expire_in(HEAD_TIMEOUT_S)

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) == MAX_HEADERS:
            self._refuse(431, f"a request has at most {MAX_HEADERS} headers")
            raise ValueError("too many headers")  # stops the parser
        super().on_header(name, value)

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade() and any(name == b"upgrade" for name, _ in self.headers):
            method, version = self.parser.get_method(), self.parser.get_http_version().encode()
            headers = b"".join(b"%b:%b\r\n" % header for header in self.headers if header[0] != b"upgrade")
            self._head_without_upgrade = b"%b %b HTTP/%b\r\n%b\r\n" % (method, self.url, version, headers)
        else:
            super().on_headers_complete()
            if not self.pipeline:
                self._running = self.cycle
        self._is_reading_head, self._head_room = False, MAX_HEAD_BYTES

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        self._head_room = MAX_HEAD_BYTES

    def on_message_complete(self) -> None:
        if not self._head_without_upgrade:
            super().on_message_complete()
        self._head_room = MAX_HEAD_BYTES

    def on_response_complete(self) -> None:
        self._running = self.pipeline[-1][0] if self.pipeline else None
        super().on_response_complete()
        if not self._is_answering():
            self.cycle.body = bytearray()  # what a refused caller had sent
        self._expire_in(IDLE_TIMEOUT_S)

    def send_400_response(self, msg: str) -> None:
        if not self._is_refused:
            super().send_400_response(msg)

    def close_if_expired(self, now: float) -> None:
        """A call in progress never expires here: a job or a stream may take any time."""
        if now < self._expires_at or (self._is_answering() and not self._waits_for_reader()):
            return
        if self._is_reading_head and not self._is_answering():
            self._refuse(408, f"the headers did not arrive within {HEAD_TIMEOUT_S} s")
        # Closing waits until the last answer has been read, so a reader who has stopped is cut off.
        unsent_before, self._unsent_bytes = self._unsent_bytes, self.transport.get_write_buffer_size()
        if self._unsent_bytes and self._unsent_bytes == unsent_before:
            self.transport.abort()
        elif not (self.transport.is_closing() or self._is_answering()):
            self.transport.close()
        self._expire_in(IDLE_TIMEOUT_S)

    def _expire_in(self, seconds: float) -> None:
        self._expires_at = monotonic() + seconds

    def _is_answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _waits_for_reader(self) -> bool:
        """Whether an earlier answer that is still unread holds up the running call's."""
        return self.flow.write_paused and self._running is not None and not self._running.response_started

    def _refuse(self, status: int, message: str) -> None:
        """Leaves the connection open until it expires, since a reset could destroy the unread answer."""
        if self._is_refused:
            return
        self._is_refused = True
        if self._is_answering():
            self.transport.abort()  # the refusal would be taken for that call's answer
        elif not self.transport.is_closing():
            body = ENCODER.encode(error_object(REFUSAL_CODES[status], message))
            headers = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close" % len(body)
            self.transport.write(b"%b%b\r\n\r\n%b" % (STATUS_LINE[status], headers, body))


class _PipelineFlow(FlowControl):
    """Reads nothing while pipelined requests wait. uvicorn would read more of them after every answer."""

    def __init__(self, transport: asyncio.Transport, waiting: Sized) -> None:
        super().__init__(transport)
        self._waiting = waiting

    def resume_reading(self) -> None:
        if not self._waiting:
            super().resume_reading()
