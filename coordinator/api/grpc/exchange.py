"""One gRPC call, from its headers to its status.

A call holds a place among `max_calls` only while it is owed an answer. It gets a task only once it has been
admitted, so a refusal costs far less than an answer.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager
from itertools import chain
from time import perf_counter
from typing import Any

from google.protobuf.message import Message

from coordinator.api.access.gate import NoRoomError
from coordinator.api.calls import public_error, record_call
from coordinator.api.grpc import framing
from coordinator.api.grpc.binding import Binding
from coordinator.api.grpc.connection import Connection
from coordinator.api.grpc.decoding import decode
from coordinator.api.grpc.framing import Headers, UnimplementedError
from coordinator.api.grpc.host import Host
from coordinator.api.grpc.overload import caller_of
from shardboard.errors import (
    DeadlineExceededError,
    InvalidArgumentError,
    ResourceExhaustedError,
    ShardboardError,
)
from shardboard.operations import Operations
from shardboard.wire.packed import write_error

MAX_METADATA_BYTES = 16 * 2**10
MAX_UNREAD_BYTES = 256 * 2**20
"""A connection whose caller has left this much of its answers unread gets no new calls."""

_HEADER_OVERHEAD_BYTES = 32  # as HTTP/2 counts
_NOT_GRPC = ((b":status", b"415"),)
_DEADLINE_PASSED = framing.status_trailers("DEADLINE_EXCEEDED", "Deadline Exceeded")
_CANCELLED = framing.status_trailers("CANCELLED", "the call was cancelled")


class Exchange:
    operations: Operations
    is_working = False
    _binding: Binding | None = None
    _task: asyncio.Task[None] | None = None
    _timer: asyncio.TimerHandle | None = None
    _arrival: asyncio.Event | None = None
    _place: AbstractContextManager[Operations] | None = None
    _unacknowledged = _unanswered = 0
    _has_whole_request = _has_sent_headers = _is_half_sent = _is_over = False

    def __init__(self, host: Host, connection: Connection, stream_id: int, headers: Headers) -> None:
        self._host, self._connection, self._stream_id = host, connection, stream_id
        self._started, self._received = perf_counter(), bytearray()
        self.draining = host.draining
        named = dict(headers)
        self._path, self._authorization = caller_of(named)
        self._encoding, self._timeout = named.get(b"grpc-encoding", b""), named.get(b"grpc-timeout")
        self._is_grpc = named.get(b"content-type", b"").startswith(framing.CONTENT_TYPE)
        self._metadata_bytes = len(b"".join(chain(*headers))) + _HEADER_OVERHEAD_BYTES * len(headers)

    def receive(self, data: bytes, is_last: bool) -> None:
        self._has_whole_request = is_last
        if self._is_over or (self._task and not self._arrival):  # nobody will read it
            self._connection.acknowledge(self._stream_id, len(data))
        else:
            self._received += data
            self._unacknowledged += len(data)

    def advance(self) -> None:
        if self._arrival:
            self._arrival.set()
        elif not (self._task or self._is_over):
            try:
                self._begin()
            except NoRoomError as error:
                assert self._binding
                self._host.overload.remember((self._path, self._authorization), self._binding.name, error)
                self.fail(error)
            except Exception as error:
                self.fail(error)

    def _begin(self) -> None:
        """Starts the handler, unless its one request is still arriving."""
        is_new = self._binding is None
        binding = self._binding or self._route()
        if binding.descriptor.client_streaming:
            self._check_admission(binding)
            self._arrival, request = asyncio.Event(), None
        else:
            if is_new and not self._has_whole_request:
                self._check_admission(binding)
            if (request := self._next_message()) is None and self._has_whole_request:
                raise InvalidArgumentError("the call ended with no request")
            if request is not None and not binding.is_public:
                self._take_place()
        if is_new and self._timeout is not None:
            if not (seconds := framing.timeout_seconds(self._timeout)):
                raise DeadlineExceededError("the deadline passed before the call was begun")
            self._timer = self._connection.loop.call_later(seconds, self._end, "CANCELLED", _DEADLINE_PASSED)
        if (request is not None or self._arrival) and not self._is_over:
            self.is_working = not binding.is_endless
            self._task = self._connection.loop.create_task(self._answer(binding, request))

    def _route(self) -> Binding:
        binding = self._binding = self._host.bindings.get(self._path)
        if not (binding and self._is_grpc):
            raise UnimplementedError(f"there is no call {self._path.decode('latin-1')}")
        if self._metadata_bytes > MAX_METADATA_BYTES:
            raise ResourceExhaustedError(f"a call's metadata holds at most {MAX_METADATA_BYTES} bytes")
        if self._connection.http2.queued_body_size() > MAX_UNREAD_BYTES:
            raise ResourceExhaustedError("too many answers on this connection are unread; read them first")
        return binding

    def _check_admission(self, binding: Binding) -> None:
        """Refuses a caller with no key, or one for whom there is no room, before they have sent it all."""
        if not binding.is_public:
            self._take_place()
            self._leave_place()

    async def _answer(self, binding: Binding, data: bytes | None) -> None:
        try:
            request = self._requests(binding) if data is None else decode(binding.request_type, data)
            del data
            if (response := await binding.handler(self, request)) is not None:
                self._send(response)
        except Exception as error:
            self._task = None
            self.fail(error)
        except asyncio.CancelledError:
            self._task = None
            self._end("CANCELLED", _CANCELLED)
            raise
        else:
            self._task = None
            self._end("OK", framing.OK)

    async def _requests(self, binding: Binding) -> AsyncIterator[Message]:
        """Each request must get one `write`. One that finds no room is answered here, with its error."""
        assert self._arrival
        while (data := self._next_message()) is not None or not self._has_whole_request:
            if data is None:
                self._arrival.clear()
                await self._arrival.wait()
                continue
            if not (self._unanswered or binding.is_public):
                try:
                    self._take_place()
                except ShardboardError as error:
                    outcome: Any = binding.response_type
                    await self.write(outcome(error=write_error(error)))
                    continue
            self._unanswered += 1
            yield decode(binding.request_type, data)

    def _next_message(self) -> bytes | None:
        """The caller may send more only once no whole message is left, which is a stream's backpressure."""
        if (message := framing.take_message(self._received, self._encoding)) is not None:
            self._release_half_sent()
        elif self._has_whole_request:
            if self._received:
                raise InvalidArgumentError("the call ended in the middle of a request")
        else:
            self._acknowledge()
            self._connection.flush_soon()
            if self._received or not self._arrival:
                self._is_half_sent = True
                self._host.half_sent.hold(self, len(self._received))
        return message

    async def write(self, response: Message | bytes) -> None:
        self._send(response)
        self._connection.flush_soon()
        await self._connection.wait_for_reader(self._stream_id)
        if self._unanswered:
            self._unanswered -= 1
            if not self._unanswered:
                self._leave_place()

    def _send(self, response: Message | bytes) -> None:
        if self._is_over:  # A handler's own tasks learn of the end a moment after the handler.
            raise asyncio.CancelledError
        data = response if isinstance(response, bytes) else response.SerializeToString()
        if not self._has_sent_headers:
            self._has_sent_headers = True
            self._connection.http2.send_response(self._stream_id, framing.RESPONSE_HEADERS)
        self._connection.http2.send_data(self._stream_id, framing.framed(data))

    def fail(self, error: Exception) -> None:
        public = public_error(error, self._binding.name if self._binding else "")
        self._end(public.code, framing.error_trailers(public))

    def abandon(self) -> None:
        if not self._is_over:
            self._end("CANCELLED", None)

    def _end(self, code: str, trailers: Headers | None) -> None:
        """Cancelling the task takes the call out of any queue that it is in."""
        if self._is_over:
            return
        self._is_over = True
        if task := self._task:
            task.cancel()
            self._host.cancelled.add(task)
            task.add_done_callback(self._host.cancelled.discard)
        if self._timer:
            self._timer.cancel()
        self._task = self._timer = None
        self._received.clear()
        self._leave_place()
        self._release_half_sent()
        self._acknowledge()
        if self._binding and not self._binding.is_public:
            record_call("grpc", self._binding.name, code, self._started)
        if trailers:
            self._send_status(trailers)

    def _send_status(self, trailers: Headers) -> None:
        if not self._has_sent_headers:
            trailers = framing.RESPONSE_HEADERS + trailers if self._is_grpc else _NOT_GRPC
        self._connection.finish(self._stream_id, trailers, is_whole_response=not self._has_sent_headers)
        self._connection.flush_soon()

    def _acknowledge(self) -> None:
        self._connection.acknowledge(self._stream_id, self._unacknowledged)
        self._unacknowledged = 0

    def _release_half_sent(self) -> None:
        if self._is_half_sent:
            self._is_half_sent = False
            self._host.half_sent.release(self)

    def _take_place(self) -> None:
        place = self._host.gate.call(self._authorization.decode("latin-1"))
        self.operations = place.__enter__()
        self._place = place

    def _leave_place(self) -> None:
        if self._place:
            self._place.__exit__(None, None, None)
            self._place = None
