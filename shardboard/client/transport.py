"""Sends calls to a coordinator: connections, deadlines, retries and error translation. Not public API."""

import asyncio
import random
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from functools import cached_property
from itertools import cycle
from types import SimpleNamespace
from typing import Any

import grpc
from google.protobuf.message import Message

from shardboard.client.endpoint import Endpoint
from shardboard.errors import (
    DeadlineExceededError,
    FailedPreconditionError,
    InvalidArgumentError,
    ResourceExhaustedError,
    ShardboardError,
    UnavailableError,
    error_from_code,
)
from shardboard.limits import MAX_MESSAGE_BYTES
from shardboard.v1.contests_pb2_grpc import ContestsStub
from shardboard.v1.leaderboards_pb2_grpc import LeaderboardsStub
from shardboard.wire import CODE_TRAILER

_FIRST_PAUSE_S = 0.02
_MAX_PAUSE_S = 0.5
# An address that has never answered is more likely wrong than restarting.
_FIRST_CONTACT_S = 1.0
# What gRPC says of a call that never left this process.
_NEVER_SENT = "failed to connect to all addresses"
_CONNECTION_LOST = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
_OPTIONS = (
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_receive_message_length", -1),
    # Equal channels would otherwise share one connection, and so one worker.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # Despite its name, the time allowed for one attempt to connect.
    ("grpc.min_reconnect_backoff_ms", 5000),
    # Jobs have no deadline, so only pings tell that their coordinator is gone.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
)


def _stub(channel: Any) -> Any:
    """The calls of both services. No name is in both."""
    return SimpleNamespace(**vars(LeaderboardsStub(channel)), **vars(ContestsStub(channel)))


class Transport(ABC):
    """The retry policy, which the asyncio and the blocking transport share."""

    def __init__(self, endpoint: Endpoint, connections: int) -> None:
        if not isinstance(connections, int) or connections < 1:
            raise InvalidArgumentError("connections must be at least 1")
        self.address = endpoint.address
        self._endpoint = endpoint
        self._connections = connections
        self._closed = False
        self._has_answered = False
        self._outage: str | None = None

    async def call(
        self,
        method: str,
        request: Message,
        timeout_s: float,
        *,
        repeatable: bool = True,
        writes: bool = False,
    ) -> Any:
        """A call that is not `repeatable` is tried again only if it was never sent.

        Once an attempt that `writes` may have arrived, the refusal of a later one is reported as unavailable.
        """
        started, failures, unsure = time.monotonic(), 0, False
        while True:
            self._check_open()
            try:
                response = await self._unary(method, request, started + timeout_s - time.monotonic())
            except grpc.RpcError as error:
                await self.sleep(
                    self._pause_or_raise(error, started, timeout_s, failures, repeatable, unsure)
                )
                failures += 1
                unsure |= writes and _NEVER_SENT not in (error.details() or "")
            else:
                self._note_answer()
                return response

    async def stream(self, method: str, request: Message, timeout_s: float) -> AsyncGenerator[Any, None]:
        """A call with many answers and no deadline. `timeout_s` bounds the attempts to send it."""
        started, failures = time.monotonic(), 0
        while True:
            self._check_open()
            try:
                async with aclosing(self._stream(method, request)) as responses:
                    async for response in responses:
                        self._note_answer()
                        yield response
                return
            except grpc.RpcError as error:
                await self.sleep(self._pause_or_raise(error, started, timeout_s, failures, False))
                failures += 1

    def timeout_error(self, timeout_s: float) -> ShardboardError:
        if self._outage:
            return UnavailableError(self._outage)
        return DeadlineExceededError(f"the coordinator at {self.address} gave no answer in {timeout_s:g} s")

    def _pause_or_raise(
        self,
        error: grpc.RpcError,
        started: float,
        timeout_s: float,
        failures: int,
        repeatable: bool,
        unsure: bool = False,
    ) -> float:
        self._check_open()
        code, details = error.code(), error.details() or ""
        patience_s = timeout_s
        # The stubs give a trailer the type of an object, but it is a pair in both APIs.
        trailers: Any = error.trailing_metadata() or ()
        if any(key == CODE_TRAILER for key, _ in trailers):
            self._note_answer()
            failure = error_from_code(code.name, details)
        elif code in _CONNECTION_LOST:
            self._outage = f"cannot reach the coordinator at {self.address}: {details}"
            failure = UnavailableError(self._outage)
            if _NEVER_SENT in details:
                repeatable = True
            elif not repeatable:
                failure = UnavailableError(f"{self._outage}; the call may have taken effect")
            if not self._has_answered:
                patience_s = min(timeout_s, _FIRST_CONTACT_S)
        elif code == grpc.StatusCode.DEADLINE_EXCEEDED:
            self._outage = None
            failure = self.timeout_error(timeout_s)
        else:
            failure = error_from_code(code.name, f"{details} (calling {self.address})")
        if unsure and not isinstance(failure, UnavailableError | DeadlineExceededError):
            repeatable = isinstance(failure, ResourceExhaustedError)
            failure = UnavailableError(f"{failure}; an earlier attempt may have taken effect")
        pause_s = min(_FIRST_PAUSE_S * 2.0 ** min(failures, 10), _MAX_PAUSE_S) * random.uniform(0.5, 1)
        # An attempt with next to no time left would only hide the cause behind a timeout.
        in_time = time.monotonic() + 2 * pause_s < started + patience_s
        if repeatable and in_time and isinstance(failure, UnavailableError):
            return pause_s
        raise failure from None

    def _open_channels(self, api: Any) -> list[Any]:
        """`api` is `grpc` or `grpc.aio`."""
        target, tls = self._endpoint.target, self._endpoint.tls
        options = (*_OPTIONS, ("grpc.enable_http_proxy", int(not self._endpoint.is_local)))
        return [
            api.secure_channel(target, tls, options) if tls else api.insecure_channel(target, options)
            for _ in range(self._connections)
        ]

    def _note_answer(self) -> None:
        self._has_answered = True
        self._outage = None

    def _check_open(self) -> None:
        if self._closed:
            raise FailedPreconditionError("the client is closed") from None

    @abstractmethod
    async def _unary(self, method: str, request: Message, timeout_s: float) -> Any: ...

    @abstractmethod
    def _stream(self, method: str, request: Message) -> AsyncGenerator[Any, None]: ...

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...


class AsyncTransport(Transport):
    def __init__(self, endpoint: Endpoint, connections: int) -> None:
        super().__init__(endpoint, connections)
        self._channels: list[grpc.aio.Channel] = []

    @cached_property
    def _stubs(self) -> Iterator[Any]:
        """Made at the first call, because a channel belongs to the event loop that is running then."""
        self._channels = self._open_channels(grpc.aio)
        return cycle([_stub(channel) for channel in self._channels])

    async def aclose(self) -> None:
        self._closed = True
        for channel in self._channels:
            await channel.close()

    async def _unary(self, method: str, request: Message, timeout_s: float) -> Any:
        try:
            return await getattr(next(self._stubs), method)(
                request, timeout=timeout_s, metadata=self._endpoint.metadata
            )
        except asyncio.CancelledError:
            self._explain_cancellation()
            raise

    async def _stream(self, method: str, request: Message) -> AsyncGenerator[Any, None]:
        call = getattr(next(self._stubs), method)(request, metadata=self._endpoint.metadata)
        try:
            while (response := await call.read()) is not grpc.aio.EOF:
                yield response
        except asyncio.CancelledError:
            self._explain_cancellation()
            raise
        finally:
            call.cancel()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def _explain_cancellation(self) -> None:
        """Closing a channel cancels its calls, which must not pass for the caller's own cancellation."""
        task = asyncio.current_task()
        if task and not task.cancelling():
            self._check_open()


class BlockingTransport(Transport):
    """Its coroutines block and never suspend, so they need no event loop."""

    def __init__(self, endpoint: Endpoint, connections: int) -> None:
        super().__init__(endpoint, connections)
        self._channels = self._open_channels(grpc)
        self._stubs = cycle([_stub(channel) for channel in self._channels])

    def close(self) -> None:
        self._closed = True
        for channel in self._channels:
            channel.close()

    async def _unary(self, method: str, request: Message, timeout_s: float) -> Any:
        return getattr(next(self._stubs), method)(
            request, timeout=timeout_s, metadata=self._endpoint.metadata
        )

    async def _stream(self, method: str, request: Message) -> AsyncGenerator[Any, None]:
        call = getattr(next(self._stubs), method)(request, metadata=self._endpoint.metadata)
        try:
            for response in call:
                yield response
        finally:
            call.cancel()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251
