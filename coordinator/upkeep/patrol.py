"""Watches all healthy boards together, so that one with no traffic costs almost nothing.

A board's upkeep rests once its shards are level with the ledger. Only two things can undo that: the board's
record changes, or Redis loses data. The patrol looks for both, with one query of the ledger and one trip to
each primary, and wakes the boards that need a check. It also wakes a few others in turn, which finds what
those two signs miss, and starts work that only the passing of time calls for.
"""

import asyncio
from collections.abc import Callable, Iterable
from itertools import islice
from time import monotonic
from typing import NamedTuple

from coordinator.context import Context
from coordinator.model.state import Revision
from sharding.losses import LossDetector

_ROUTINE_CHECKS = 3
"""How many boards each round checks without a reason."""


class Check(NamedTuple):
    """What was known when a board's shards were last compared with the ledger."""

    revision: Revision
    suspicions: int
    """The loss detector's count."""
    is_level: bool
    """False if some shards could not be reached."""


class _Resting(NamedTuple):
    check: Check
    upkeep_wanted: asyncio.Event
    due_at: Callable[[], float]


class Patrol:
    def __init__(self, context: Context) -> None:
        self._ledger = context.ledger
        self.losses = LossDetector(context.link)
        # In the order in which they began to rest.
        self._resting: dict[Revision, _Resting] = {}

    async def rest(self, check: Check, upkeep_wanted: asyncio.Event, due_at: Callable[[], float]) -> None:
        """Waits for `upkeep_wanted`. The patrol does not set it before `due_at`, whatever it finds."""
        self._resting[check.revision] = _Resting(check, upkeep_wanted, due_at)
        try:
            await upkeep_wanted.wait()
        finally:
            self._resting.pop(check.revision, None)

    async def look_at_ledger(self) -> None:
        if not (resting := self._resting.copy()):
            return
        ids = [revision.id for revision in resting]
        current = await self._ledger.read(lambda session: session.revisions(ids))
        _wake(resting[revision] for revision in resting.keys() - current)
        _wake(self._resting.values(), limit=_ROUTINE_CHECKS)

    async def look_at_redis(self) -> None:
        await self.losses.look()
        suspicions, all_answer = self.losses.suspicions, self.losses.all_nodes_answer
        _wake(
            board
            for board in self._resting.values()
            if board.check.suspicions != suspicions or (all_answer and not board.check.is_level)
        )


def _wake(boards: Iterable[_Resting], limit: int | None = None) -> None:
    now = monotonic()
    for board in islice((board for board in boards if board.due_at() <= now), limit):
        board.upkeep_wanted.set()
