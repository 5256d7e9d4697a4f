"""The matches in this coordinator's memory, and the clearing away of deleted ones."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, TypeVar

from coordinator.base.settings import Settings
from coordinator.contests.held import HeldMatch
from coordinator.contests.tasks import Tasks
from coordinator.ledger import Ledger, Session
from coordinator.model.match import MatchState
from shardboard.errors import ShardboardError

T = TypeVar("T")

# Loads and settlements. Each needs memory of its own, and keeps a core busy.
_LONG_JOBS = 2

log = logging.getLogger(__name__)


class Holdings:
    def __init__(self, settings: Settings, ledger: Callable[[], Ledger]) -> None:
        self._settings = settings
        self._ledger = ledger
        self._held: dict[int, HeldMatch] = {}
        self._tasks = Tasks()
        self._long_jobs = asyncio.Semaphore(_LONG_JOBS)

    def hold(self, state: MatchState) -> HeldMatch:
        if not (held := self._held.get(state.id)):
            held = self._held[state.id] = HeldMatch(self._ledger(), self._settings, state, self._long_jobs)
            self._tasks.start(self._keep(state.id, held))
        held.use(state)
        return held

    async def see_through(self, work: Coroutine[Any, Any, T]) -> T:
        """A commit goes ahead when its caller hangs up, so what must follow it has to as well."""
        return await self._tasks.join(self._tasks.start(work))

    def purge_deleted(self) -> None:
        self._tasks.start(_purge(self._ledger()))

    async def aclose(self) -> None:
        await self._tasks.aclose()
        while self._held:
            await self._held.popitem()[1].aclose()

    async def _keep(self, match_id: int, held: HeldMatch) -> None:
        await held.follow()
        del self._held[match_id]
        await held.aclose()


async def _purge(ledger: Ledger) -> None:
    """In short transactions. What is left is purged at the next start or deletion."""

    def step(match_id: int, session: Session) -> bool:
        return session.contests.purge_match(match_id)

    try:
        for match_id in await ledger.read(lambda session: session.contests.deleted_matches()):
            while not await ledger.write(partial(step, match_id)):
                pass
    except ShardboardError as fault:
        log.warning("cannot purge deleted matches", extra={"cause": str(fault)})
