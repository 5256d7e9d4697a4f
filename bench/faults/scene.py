"""What every fault is given, and the waiting that they share."""

import asyncio
import inspect
import os
import random
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import NamedTuple, TypeAlias

from bench.faults.rig import PATIENCE_S, Rig
from bench.faults.traffic import BoardTraffic

LANDING_S = 20.0
"""How long a fault waits for a sign of its harm. Without one it has missed, and is tried again later."""

_POLL_S = 0.1


class Scene(NamedTuple):
    rig: Rig
    boards: dict[str, BoardTraffic]
    rng: random.Random

    async def linger(self, shortest_s: float, longest_s: float) -> None:
        await asyncio.sleep(self.rng.uniform(shortest_s, longest_s))

    def any_board(self) -> BoardTraffic:
        return self.rng.choice(list(self.boards.values()))


Meanwhile: TypeAlias = Callable[[], Awaitable[None]]

Fault: TypeAlias = Callable[[Scene, Meanwhile], Awaitable[bool]]
"""Does its harm, undoes what an operator would, and returns whether it saw the harm land.

While the harm is at its worst it awaits `meanwhile`, which may inject a second fault.
"""


async def comes_true(check: Callable[[], bool | Awaitable[bool]], patience_s: float = PATIENCE_S) -> bool:
    deadline = monotonic() + patience_s
    while monotonic() < deadline:
        result = check()
        if await result if inspect.isawaitable(result) else result:
            return True
        await asyncio.sleep(_POLL_S)
    return False


@contextmanager
def stopped(pid: int) -> Iterator[None]:
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)
