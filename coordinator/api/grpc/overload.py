"""Keeps a flood of calls that must be refused from taking the time of those that were admitted."""

import asyncio
from collections import defaultdict
from typing import TypeAlias

from coordinator.api.grpc import framing
from coordinator.api.grpc.framing import Headers
from coordinator.base import metrics
from shardboard.errors import ResourceExhaustedError

Caller: TypeAlias = tuple[bytes, bytes]
"""A call's path and its `authorization` header."""

_REFUSING_SHARE = 0.2
"""Of the event loop's time. A flood that needs more waits in its own sockets."""
_SHORTEST_PAUSE_S = 0.01
_LONGEST_REFUSING_S = 0.05  # If one piece of input took longer, the process was held up by something else.


def caller_of(headers: dict[bytes, bytes]) -> Caller:
    return headers.get(b":path", b""), headers.get(b"authorization", b"")


class Overload:
    """A caller who finds no room is refused unseen for the rest of that turn of the event loop."""

    def __init__(self) -> None:
        self._refusals: dict[Caller, tuple[str, Headers]] = {}
        self._repeats: defaultdict[str, int] = defaultdict(int)
        self._paid_at = 0.0

    def remember(self, caller: Caller, operation: str, error: ResourceExhaustedError) -> None:
        if not self._refusals:
            asyncio.get_running_loop().call_soon(self._forget)
        self._refusals[caller] = operation, framing.BARE_HEADERS + framing.error_trailers(error)

    def repeat(self, headers: Headers) -> Headers | None:
        """The whole response to a call, if its caller has just been refused."""
        if not (self._refusals and (refusal := self._refusals.get(caller_of(dict(headers))))):
            return None
        self._repeats[refusal[0]] += 1
        return refusal[1]

    def _forget(self) -> None:
        for operation, count in self._repeats.items():
            metrics.REQUESTS.labels("grpc", operation, ResourceExhaustedError.code).inc(count)
        self._refusals.clear()
        self._repeats.clear()

    def pause_after(self, refusing_s: float, now: float, connections: int) -> float:
        """How long to leave a connection unread, now that its refusals have taken `refusing_s`.

        One of the `connections` that makes few calls is not made to wait for the others' flood.
        """
        refusing_s = min(refusing_s, _LONGEST_REFUSING_S)
        self._paid_at = max(self._paid_at, now - refusing_s) + refusing_s / _REFUSING_SHARE
        if self._paid_at - now < _SHORTEST_PAUSE_S:
            return 0
        return min(self._paid_at - now, refusing_s * connections / _REFUSING_SHARE)
