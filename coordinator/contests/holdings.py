"""The matches in this coordinator's memory, and the clearing away of deleted ones."""

import asyncio
from functools import partial
from typing import TypeVar

import anyio

from coordinator.base.tasks import Work
from coordinator.contests.held import HeldMatch
from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.model.match import MatchState

T = TypeVar("T")

# Loads and settlements. Each needs memory of its own, and keeps a core busy.
_LONG_JOBS = 2


class Holdings:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._held: dict[int, HeldMatch] = {}
        self._tasks = context.tasks.child()
        self._long_jobs = asyncio.Semaphore(_LONG_JOBS)

    def hold(self, state: MatchState) -> HeldMatch:
        if not (held := self._held.get(state.id)):
            held = self._held[state.id] = HeldMatch(self._context, state, self._long_jobs)
            keep, pause_s = partial(self._keep, state.id, held), self._context.settings.check_interval_s
            self._tasks.keep_running("follow match", keep, restart_after_s=pause_s)
        held.use(state)
        return held

    async def run_to_the_end(self, name: str, work: Work[T]) -> T:
        """A commit goes ahead when its caller hangs up, so what must follow it has to as well."""
        return await self._tasks.call(name, work).result()

    def purge_deleted(self) -> None:
        self._tasks.start("purge matches", self._purge)

    async def aclose(self) -> None:
        await self._tasks.aclose()
        while self._held:
            await self._held.popitem()[1].aclose()

    async def _keep(self, match_id: int, held: HeldMatch) -> None:
        await held.follow()
        del self._held[match_id]
        with anyio.CancelScope(shield=True):  # nobody else will close it now
            await held.aclose()

    async def _purge(self) -> None:
        """Works in short transactions. If it fails, the next start or deletion purges the rest."""
        ledger = self._context.ledger

        def step(match_id: int, session: Session) -> bool:
            return session.contests.purge_match(match_id)

        for match_id in await ledger.read(lambda session: session.contests.deleted_matches()):
            while not await ledger.write(partial(step, match_id)):
                pass
