"""Bounds the memory and the time that requests take while they are still arriving."""

from collections import OrderedDict
from time import monotonic
from typing import Protocol

from shardboard.errors import DeadlineExceededError, ResourceExhaustedError

REQUEST_TIMEOUT_S = 60
MAX_BYTES = 256 * 2**20
"""For all the half-sent requests of one worker together."""
_CALL_BYTES = 4096  # Each is charged this much more, which bounds their number too.


class _Call(Protocol):
    def fail(self, error: Exception) -> None:
        """Ends the call, which then releases itself."""


class HalfSent:
    def __init__(self) -> None:
        self._calls: OrderedDict[_Call, tuple[int, float]] = OrderedDict()
        self._bytes = 0

    def hold(self, call: _Call, size: int) -> None:
        """The oldest make room, so that callers who have stalled cannot shut out those who are sending."""
        before, since = self._calls.get(call) or (0, monotonic())
        self._calls[call] = size + _CALL_BYTES, since
        self._bytes += size + _CALL_BYTES - before
        while self._bytes > MAX_BYTES:
            oldest = next(iter(self._calls))
            oldest.fail(ResourceExhaustedError("too many requests are arriving at once; slow down and retry"))

    def release(self, call: _Call) -> None:
        if held := self._calls.pop(call, None):
            self._bytes -= held[0]

    def expire(self, now: float) -> None:
        for call in [call for call, (_, since) in self._calls.items() if now - since > REQUEST_TIMEOUT_S]:
            call.fail(DeadlineExceededError(f"the request did not arrive in {REQUEST_TIMEOUT_S} s"))
