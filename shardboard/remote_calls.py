"""What every remote operation is made of: a request, a deadline and a kind of call. Not public API."""

import copy
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from time import monotonic
from typing import Any, ParamSpec, Self, TypeVar

from google.protobuf.message import Message

from shardboard.errors import InvalidArgumentError, ResourceExhaustedError, ShardboardError
from shardboard.operations import OnProgress
from shardboard.transport import Transport
from shardboard.wire_status import read_progress

DEFAULT_TIMEOUT_S = 10.0
_MAX_TIMEOUT_S = 365 * 86_400
_PACE_S = 0.2

T = TypeVar("T")
Fields = ParamSpec("Fields")
Request = TypeVar("Request", bound=Message)


def build_request(make: Callable[Fields, Request], /, *args: Fields.args, **fields: Fields.kwargs) -> Request:
    """Builds a request. The coordinator checks the values; protobuf refuses those it cannot carry."""
    try:
        return make(*args, **fields)
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(f"an argument has the wrong type or size: {error!s:.200}") from None


def _checked_timeout(timeout_s: float) -> float:
    if not isinstance(timeout_s, int | float) or not 0 < timeout_s <= _MAX_TIMEOUT_S:
        raise InvalidArgumentError("timeout_s must be above 0 and at most a year")
    return timeout_s


def named(name: str | None, what: str) -> str:
    """On the wire "" means none, so a caller's own must not pass for that."""
    if name == "":
        raise InvalidArgumentError(f"{what} must not be empty")
    return "" if name is None else name


def view_fields(window: str | None, segment: str | None) -> dict[str, Any]:
    return {"window": named(window, "window"), "segment": named(segment, "segment")}


class RemoteCalls:
    def __init__(self, transport: Transport, timeout_s: float) -> None:
        self._transport = transport
        self._timeout_s = _checked_timeout(timeout_s)

    @property
    def address(self) -> str:
        return self._transport.address

    def with_timeout(self, timeout_s: float) -> Self:
        """This client with another deadline. The two share their connections, and close together."""
        view = copy.copy(self)
        view._timeout_s = _checked_timeout(timeout_s)
        return view

    async def _paced(self, send: Callable[[], Awaitable[T]], *, later_part: bool) -> T:
        """A long list's own earlier parts may have used up the key's rate, so later ones wait for it."""
        deadline = monotonic() + self._timeout_s
        while later_part and monotonic() + _PACE_S < deadline:
            with suppress(ResourceExhaustedError):
                return await send()
            await self._transport.sleep(_PACE_S)
        return await send()

    async def _call(self, method: str, request: Message) -> Any:
        return await self._transport.call(method, request, self._timeout_s)

    async def _call_once(self, method: str, request: Message) -> Any:
        """For calls with no event id: a repeat would misreport, or undo what another caller did since."""
        return await self._transport.call(method, request, self._timeout_s, repeatable=False)

    async def _job(self, method: str, request: Message, on_progress: OnProgress) -> Any:
        result = None
        async with aclosing(self._transport.stream(method, request, self._timeout_s)) as updates:
            async for update in updates:
                if update.HasField("result"):
                    result = update.result
                elif on_progress and update.HasField("progress"):
                    on_progress(read_progress(update.progress))
        if result is None:
            raise ShardboardError(f"the coordinator at {self.address} ended the job with no result")
        return result
