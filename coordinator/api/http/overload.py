"""Keeps the callers who must be refused from taking the time of those who were admitted.

A refusal costs about half as much as an answer. If callers could retry at once, refusing them would soon
be all that the server did. So a caller who found no room waits for a turn, and turns are earned by answers.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Callable

TURNS_PER_ANSWER = 0.4
TURNS_PER_TICK = 10
"""These come even when nothing is answered, as when the ledger has stalled."""
_TICK_S = 0.01


class Turns:
    def __init__(self) -> None:
        self.waiting: OrderedDict[object, Callable[[], None]] = OrderedDict()
        self._earned = 0.0
        self._is_ticking = False

    def wait(self, caller: object, on_turn: Callable[[], None]) -> None:
        self.waiting[caller] = on_turn
        self._keep_ticking()

    def leave(self, caller: object) -> None:
        """Callers can come and go faster than turns are given, so those who have gone must not pile up."""
        self.waiting.pop(caller, None)

    def note_answer(self) -> None:
        self._give(TURNS_PER_ANSWER)

    def _give(self, turns: float) -> None:
        whole, self._earned = divmod(self._earned + turns, 1)
        for _ in range(min(int(whole), len(self.waiting))):
            _, on_turn = self.waiting.popitem(last=False)
            on_turn()

    def _keep_ticking(self) -> None:
        if self.waiting and not self._is_ticking:
            self._is_ticking = True
            asyncio.get_running_loop().call_later(_TICK_S, self._tick)

    def _tick(self) -> None:
        self._is_ticking = False
        self._give(TURNS_PER_TICK)
        self._keep_ticking()
