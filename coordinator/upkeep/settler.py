"""Starts the settlements that are due, whichever coordinator was asked for them."""

import asyncio
import logging
from functools import partial

from coordinator.base import clock, metrics
from coordinator.commit import settlements
from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.model.settlements import SettlementKey
from coordinator.model.state import BoardGoneError, existing
from coordinator.model.views import view_name
from coordinator.projection.leases import run_leased
from coordinator.upkeep.settling import make_settlement

_LOOK_EVERY_CHECKS = 4
_DUE_SETTLEMENTS = 2_000
_JOBS_AT_ONCE = 2

log = logging.getLogger(__name__)


def lease_name(key: SettlementKey) -> str:
    return f"settle {key.window}"


class Settler:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._jobs = context.tasks.child()
        self._permits = asyncio.Semaphore(_JOBS_AT_ONCE)
        every_s = _LOOK_EVERY_CHECKS * context.settings.check_interval_s
        self._jobs.repeat("find settlements", self._start_due, every_s=every_s)

    async def aclose(self) -> None:
        await self._jobs.aclose()

    def start(self, key: SettlementKey) -> None:
        """It does nothing if the settlement is under way, here or elsewhere, or is not ready to begin."""
        self._jobs.start("settle", partial(self._run, key), key)

    async def _start_due(self) -> None:
        now = clock.now()
        for record in await self._context.ledger.read(lambda s: s.settlements.due(now, _DUE_SETTLEMENTS)):
            self.start(record.key)

    async def _run(self, key: SettlementKey) -> None:
        context = self._context
        try:
            async with self._permits:
                work = partial(make_settlement, context, key)
                if await self._is_ready(key) and await run_leased(
                    context, key.board, lease_name(key), "settle", work
                ):
                    metrics.JOBS.labels("settle", "done").inc()
        except BoardGoneError:
            pass
        except Exception:
            metrics.JOBS.labels("settle", "failed").inc()
            # It stays due. It counts as running for a moment longer, so that it is not retried at once.
            await asyncio.sleep(context.settings.check_interval_s)
            raise

    async def _is_ready(self, key: SettlementKey) -> bool:
        """A settlement is copied from its window's archive, so it waits for that."""

        def follow_rule(session: Session) -> None:
            board = existing(session.board_record(key.board))
            if (scheduled := session.settlements.get(key)) and not scheduled.tiers:
                settlements.follow_rule(session, board, scheduled, clock.now())

        def is_ready(session: Session) -> bool:
            record, view = session.settlements.get(key), session.board_named(view_name(key.board, key.window))
            return bool(
                record and record.tiers and not record.outcome and existing(view).storage == "archived"
            )

        ledger = self._context.ledger
        if (record := await ledger.read(lambda session: session.settlements.get(key))) and not record.tiers:
            await ledger.write(follow_rule, key.board)
        return await ledger.read(is_ready)
