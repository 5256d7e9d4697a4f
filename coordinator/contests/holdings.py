"""The matches in this coordinator's memory, and the clearing away of what they leave behind."""

import asyncio
from functools import partial
from typing import TypeVar

import anyio

from coordinator.base.tasks import Work
from coordinator.contests.held import HeldMatch
from coordinator.contests.shared import remove_unused
from coordinator.contests.stored_field import drop_unneeded_fields
from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.model.match import MatchState

T = TypeVar("T")

# Loads and settlements. Each needs memory of its own, and keeps a core busy.
_LONG_JOBS = 2
_SWEEP_S = 60


class Holdings:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._held: dict[tuple[int, int], HeldMatch] = {}
        """By id and epoch."""
        self._tasks = context.tasks.child()
        self._long_jobs = asyncio.Semaphore(_LONG_JOBS)
        settings = context.settings
        sweep = partial(remove_unused, settings.contest_dir, max(settings.contest_idle_s, _SWEEP_S))
        self._tasks.repeat("sweep contest files", partial(asyncio.to_thread, sweep), every_s=_SWEEP_S)

    def hold(self, state: MatchState) -> HeldMatch:
        key = state.id, state.epoch
        if not (held := self._held.get(key)):
            held = self._held[key] = HeldMatch(self._context, state, self._long_jobs)
            keep, pause_s = partial(self._keep, key, held), self._context.settings.check_interval_s
            self._tasks.keep_running("follow match", keep, restart_after_s=pause_s)
        held.use(state)
        return held

    async def run_to_the_end(self, name: str, work: Work[T]) -> T:
        """A commit goes ahead when its caller hangs up, so what must follow it has to as well."""
        return await self._tasks.call(name, work).result()

    def purge_deleted(self) -> None:
        self._tasks.start("purge matches", self._purge)

    def drop_unneeded_fields(self) -> None:
        self._tasks.start("drop fields", partial(drop_unneeded_fields, self._context.ledger))

    async def aclose(self) -> None:
        await self._tasks.aclose()
        while self._held:
            await self._held.popitem()[1].aclose()

    async def _keep(self, key: tuple[int, int], held: HeldMatch) -> None:
        await held.follow()
        del self._held[key]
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
