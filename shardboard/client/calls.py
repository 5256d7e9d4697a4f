"""Turns a declared operation into a gRPC call with a deadline."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from time import monotonic
from typing import Any, TypeVar

from google.protobuf.message import Message

from shardboard.client.transport import Transport
from shardboard.errors import InvalidArgumentError, ResourceExhaustedError, ShardboardError
from shardboard.operations.declaration import OnProgress, Operation
from shardboard.wire.rpcs import PROGRESS, rpc_of

DEFAULT_TIMEOUT_S = 10.0
_MAX_TIMEOUT_S = 365 * 86_400
_PACE_S = 0.2

T = TypeVar("T")


def checked_timeout(timeout_s: float) -> float:
    if not isinstance(timeout_s, int | float) or not 0 < timeout_s <= _MAX_TIMEOUT_S:
        raise InvalidArgumentError("timeout_s must be above 0 and at most a year")
    return timeout_s


class RemoteCalls:
    def __init__(self, transport: Transport, timeout_s: float) -> None:
        self._transport = transport
        self._timeout_s = checked_timeout(timeout_s)

    async def _paced(self, send: Callable[[], Awaitable[T]], *, later_part: bool) -> T:
        """A long list's own earlier parts may have used up the key's rate, so later ones wait for it."""
        deadline = monotonic() + self._timeout_s
        while later_part and monotonic() + _PACE_S < deadline:
            with suppress(ResourceExhaustedError):
                return await send()
            await self._transport.sleep(_PACE_S)
        return await send()

    async def _call(self, method: str, request: Message, **retries: bool) -> Any:
        return await self._transport.call(method, request, self._timeout_s, **retries)

    async def _job(self, method: str, request: Message, on_progress: OnProgress) -> Any:
        result = None
        async with aclosing(self._transport.stream(method, request, self._timeout_s)) as updates:
            async for update in updates:
                if update.HasField("result"):
                    result = update.result
                elif on_progress and update.HasField("progress"):
                    on_progress(PROGRESS.read(update.progress))
        if result is None:
            raise ShardboardError(
                f"the coordinator at {self._transport.address} ended the job with no result"
            )
        return result


def remote_method(operation: Operation) -> Callable[..., Any]:
    async def method(self: RemoteCalls, /, *args: Any, **kwargs: Any) -> Any:
        rpc, arguments = rpc_of(operation.method), operation.signature.bind(args, kwargs)
        if operation.signature.is_job:
            on_progress = arguments.pop("on_progress")
            return rpc.result.read(await self._job(rpc.name, rpc.write_request(arguments), on_progress))
        request = rpc.write_request(arguments)
        response = await self._transport.call(
            rpc.name, request, self._timeout_s, repeatable=operation.repeatable, writes=operation.writes
        )
        return rpc.result.read(response)

    return method
