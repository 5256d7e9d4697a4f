"""Joins one socket to libnghttp2, which speaks HTTP/2, and hands each of its streams to a call."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Protocol, cast

import ngh2

from coordinator.api.grpc.framing import Headers
from coordinator.api.grpc.host import Host
from coordinator.api.grpc.pacing import PacedProtocol

HANDSHAKE_TIMEOUT_S = 20
"""A stock client gives up its own attempt to connect after this long."""
IDLE_TIMEOUT_S = 300
PING_AFTER_S = 60
PING_TIMEOUT_S = 20
STREAM_WINDOW_BYTES = 2**20
"""What a caller may send on one stream ahead of what the server has read."""

_SETTINGS = {
    # Far above `max_calls`, so that a call is refused with a reason, and not left to queue in the client.
    ngh2.Setting.MAX_CONCURRENT_STREAMS: 65_536,
    ngh2.Setting.INITIAL_WINDOW_SIZE: STREAM_WINDOW_BYTES,
    ngh2.Setting.MAX_FRAME_SIZE: 2**16,
}
# The most that HTTP/2 allows, so that a stream that is not being read never holds up the others.
_CONNECTION_WINDOW_BYTES = 2**31 - 1
# Each call that passes its deadline resets its stream, so in a stall an honest client resets thousands.
_CONFIGURATION = ngh2.Configuration(auto_window_update=False, stream_reset_rate_limit=(100_000, 10_000))
# Events are handled after the fact, so their stream or connection may have ended already.
_ENDED = ngh2.ConnectionStateError, ngh2.StreamProtocolError
_UNSENT_BYTES = 2**15
_KEEPALIVE, _GOODBYE = b"liveness", b"good-bye"


class Stream(Protocol):
    """What a connection tells the call on one of its streams."""

    is_working: bool

    def receive(self, data: bytes, is_last: bool) -> None: ...

    def advance(self) -> None:
        """All that has arrived so far has been given to `receive`."""

    def abandon(self) -> None:
        """The stream has closed, and nothing more can be sent on it."""


class Connection(PacedProtocol):
    def __init__(
        self,
        host: Host,
        open_stream: Callable[[Host, "Connection", int, Headers], Stream],
        peers: set["Connection"],
    ) -> None:
        """The connection is in `peers` for as long as it is open."""
        super().__init__(host.overload, peers)
        self.http2 = ngh2.Connection(ngh2.Role.SERVER, _CONFIGURATION)
        self.closed = asyncio.Event()
        self.streams: dict[int, Stream] = {}
        self._host, self._open_stream, self._peers = host, open_stream, peers
        self._opened = self._refused = 0
        self._touched: dict[int, Stream] = {}
        self._blocked: dict[int, asyncio.Event] = {}
        self._finished: set[int] = set()
        self._used_at = self._heard_at = monotonic()
        self._is_greeted = self._is_pinged = self._is_leaving = self._is_over = False
        self._is_paused = self._will_flush = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast("asyncio.Transport", transport)
        if self._host.draining.is_set():  # Its TLS handshake began before the drain.
            self.abort()
            return
        self._peers.add(self)
        self.http2.initiate_connection(_SETTINGS)
        self.http2.set_local_window_size(_CONNECTION_WINDOW_BYTES)
        self._flush()

    def connection_lost(self, _: Exception | None) -> None:
        self._abandon_streams()
        self._peers.discard(self)
        self.closed.set()

    def pause_writing(self) -> None:
        self._is_paused = True

    def resume_writing(self) -> None:
        self._is_paused, self._heard_at = False, monotonic()
        self.flush_soon()

    def read_piece(self, piece: memoryview) -> float:
        if self._is_over:
            return 0
        if not self._is_paused:  # A caller who talks and never listens counts as silent.
            self._heard_at, self._is_pinged = monotonic(), False
        try:
            self.http2.receive_data(piece)
        except (ngh2.NGH2Error, ValueError):
            self.abort()
            return 0
        self._opened = self._refused = 0
        self._handle_events()
        touched, self._touched = self._touched, {}
        for stream in touched.values():
            stream.advance()
        self._flush()
        return self._refused and self._refused / (self._refused + self._opened)

    def _handle_events(self) -> None:
        for event in self.http2.events():
            if isinstance(event, ngh2.DataReceived):
                self._receive(event.stream_id, event.data, event.end_stream)
            elif isinstance(event, ngh2.RequestReceived):
                self._open(event.stream_id, event.headers)
                if event.end_stream:
                    self._receive(event.stream_id, b"", True)
            elif isinstance(event, ngh2.StreamClosed):
                self._finished.discard(event.stream_id)
                if closed := self.streams.pop(event.stream_id, None):
                    closed.abandon()
            elif isinstance(event, ngh2.TrailersReceived):
                self._receive(event.stream_id, b"", True)
            elif isinstance(event, ngh2.SettingsReceived):
                self._is_greeted = True
            elif isinstance(event, ngh2.PingAcknowledged) and event.opaque_data == _GOODBYE:
                with suppress(*_ENDED):
                    self.http2.send_goaway()
            elif isinstance(event, ngh2.ConnectionClosed):
                self._abandon_streams()
                # If the caller is still sending, a full close would make the kernel drop our last bytes.
                if self.transport.can_write_eof():
                    self.transport.write_eof()
                else:
                    self.transport.close()

    def _open(self, stream_id: int, headers: Headers) -> None:
        self._used_at = self._heard_at
        if refusal := self._overload.repeat(headers):
            self._refused += 1
            self.finish(stream_id, refusal, is_whole_response=True)
        else:
            self._opened += 1
            stream = self._open_stream(self._host, self, stream_id, headers)
            self._touched[stream_id] = self.streams[stream_id] = stream

    def _receive(self, stream_id: int, data: bytes, is_last: bool) -> None:
        if not (stream := self.streams.get(stream_id)):
            self.acknowledge(stream_id, len(data))
            return
        stream.receive(data, is_last)
        if is_last:
            self._touched.pop(stream_id, None)
            stream.advance()
        else:
            self._touched[stream_id] = stream

    def acknowledge(self, stream_id: int, size: int) -> None:
        """Lets the caller send `size` more bytes."""
        try:
            self.http2.acknowledge_received_data(size, stream_id)
        except _ENDED:
            return

    def finish(self, stream_id: int, headers: Headers, *, is_whole_response: bool) -> None:
        """Ends a response. Once it has all gone, a caller who is still sending is told to stop."""
        try:
            if is_whole_response:
                self.http2.send_response(stream_id, headers, end_stream=True)
            else:
                self.http2.send_trailers(stream_id, headers)
        except _ENDED:
            return
        self._finished.add(stream_id)

    async def wait_for_reader(self, stream_id: int) -> None:
        if self.http2.queued_body_size(stream_id) > _UNSENT_BYTES:
            await self._blocked.setdefault(stream_id, asyncio.Event()).wait()

    def flush_soon(self) -> None:
        """All the answers of one turn of the event loop go out in one write."""
        if not self._will_flush:
            self._will_flush = True
            self.loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._will_flush = False
        if self._is_paused or self._is_over or self.transport.is_closing():
            return
        if data := self.http2.data_to_send():
            self.transport.write(data)
        self._handle_events()
        for stream_id in [each for each in self._blocked if not self.http2.queued_body_size(each)]:
            self._blocked.pop(stream_id).set()
        for stream_id in list(filter(self._has_sent_all, self._finished)):
            self._finished.remove(stream_id)
            self.http2.reset_stream(stream_id, ngh2.ErrorCode.NO_ERROR)
            self.flush_soon()

    def _has_sent_all(self, stream_id: int) -> bool:
        """While a window is shut, libnghttp2 holds back the trailers too."""
        if self.http2.queued_body_size(stream_id):
            return False
        return min(self.http2.remote_window_size, self.http2.stream_remote_window_size(stream_id)) > 0

    def check_liveness(self, now: float) -> None:
        if self.streams:
            self._used_at = now
        silent_s, unused_s = now - self._heard_at, now - self._used_at
        if silent_s > PING_AFTER_S + PING_TIMEOUT_S or (
            not self._is_greeted and unused_s > HANDSHAKE_TIMEOUT_S
        ):
            self.abort()
        elif silent_s > PING_AFTER_S and not (self._is_pinged or self._is_over):
            self._is_pinged = True
            self.http2.ping(_KEEPALIVE)
            self.flush_soon()
        elif unused_s > IDLE_TIMEOUT_S:
            self.leave()

    def leave(self) -> None:
        """Asks for no new calls. Once a ping has come back, none is on its way, and the last ends it."""
        if not (self._is_leaving or self._is_over):
            self._is_leaving = True
            self.http2.send_shutdown_notice()
            self._flush()  # or the ping would overtake the notice
            with suppress(*_ENDED):
                self.http2.ping(_GOODBYE)
            self.flush_soon()

    def abort(self) -> None:
        self._abandon_streams()
        self.transport.abort()

    def _abandon_streams(self) -> None:
        self._is_over = True
        self._touched.clear()
        self._finished.clear()
        while self.streams:
            self.streams.popitem()[1].abandon()
