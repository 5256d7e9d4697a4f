"""Keeps the callers who must be refused from taking the time of those who were admitted.

A refusal is made as cheap as it can be, but it still has to be read and sent. If callers could retry at
once, refusing them would soon be all that the server did. So each refusal takes a turn, and turns are
earned by answers. When none is left, the caller's next request waits for one.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from prometheus_client import Counter

from coordinator.api.access.gate import Admission, NoRoomError
from coordinator.api.http.exchange import Exchange
from coordinator.api.http.output import Response, error_response
from coordinator.base import metrics

TURNS_PER_READ = 0.3
TURNS_PER_WRITE = 1.0
"""Each leaves most of the time for answers. A write costs about three times as much as a read."""
TURNS_PER_TICK = 10
"""These come even when nothing is answered, as when the ledger has stalled."""
MAX_SAVED_TURNS = 10_000
_TICK_S = 0.01
_MAX_CALLERS = 1_000


class _Refusal(NamedTuple):
    admission: Admission
    response: Response
    requests: Counter


class Refusals:
    """Remembers who found no room, so that their next calls are refused unseen while there is still none."""

    def __init__(self) -> None:
        self.by_caller: dict[tuple[str, bytes | None], _Refusal] = {}
        """By operation and `authorization` header."""
        self._is_in_use = False

    def remember(self, exchange: Exchange, operation: str, error: NoRoomError) -> None:
        if len(self.by_caller) >= _MAX_CALLERS:
            self.by_caller.clear()
        caller = operation, exchange.headers.get(b"authorization")
        if caller not in self.by_caller:
            requests = metrics.REQUESTS.labels("http", operation, error.code)
            self.by_caller[caller] = _Refusal(error.admission, error_response(error), requests)
        self._is_in_use = True

    def repeat(self, exchange: Exchange, operation: str, arriving: int) -> Response | None:
        refusal = self.by_caller.get((operation, exchange.headers.get(b"authorization")))
        if not refusal or refusal.admission.has_room(arriving):
            return None
        self._is_in_use = True
        refusal.requests.inc()
        return refusal.response

    def forget_if_unused(self) -> None:
        if not self._is_in_use:
            self.by_caller.clear()
        self._is_in_use = False


class Turns:
    def __init__(self) -> None:
        self._waiting: OrderedDict[object, Callable[[], None]] = OrderedDict()
        self._saved = 0.0
        self._is_ticking = False

    def take(self) -> bool:
        """Takes a turn if one is free. None is while anyone waits."""
        if is_free := self._saved >= 1:
            self._saved -= 1
        return is_free

    def wait(self, caller: object, on_turn: Callable[[], None]) -> None:
        self._waiting[caller] = on_turn
        self._keep_ticking()

    def leave(self, caller: object) -> None:
        """Callers can come and go faster than turns are given, so those who have gone must not pile up."""
        self._waiting.pop(caller, None)

    def note_answer(self, method: str) -> None:
        self._give(TURNS_PER_READ if method == "GET" else TURNS_PER_WRITE)

    def _give(self, turns: float) -> None:
        if self._saved < MAX_SAVED_TURNS:
            self._saved += turns
        while self._waiting and self.take():
            _, on_turn = self._waiting.popitem(last=False)
            on_turn()

    def _keep_ticking(self) -> None:
        if self._waiting and not self._is_ticking:
            self._is_ticking = True
            asyncio.get_running_loop().call_later(_TICK_S, self._tick)

    def _tick(self) -> None:
        self._is_ticking = False
        self._give(TURNS_PER_TICK)
        self._keep_ticking()
