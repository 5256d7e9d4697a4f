"""Frees the disk space of expired events."""

import asyncio
from time import perf_counter

from coordinator.context import Context
from coordinator.ledger import Session

_OLD_EVENTS_PER_STEP = 10_000
_SHARE_OF_TIME = 0.1


async def forget_expired_events(context: Context) -> None:
    """It rests between the steps of a sweep, because each step holds up the writes to a SQLite ledger."""
    ledger, retention_s = context.ledger, context.settings.event_retention_s

    def forget_old(session: Session) -> bool:
        return session.old_events.forget(retention_s, _OLD_EVENTS_PER_STEP) == _OLD_EVENTS_PER_STEP

    def sweep(session: Session) -> tuple[bool, float]:
        started = perf_counter()
        return session.sweep_events(retention_s), started

    while await ledger.write(forget_old):  # These cannot wait, because every write looks among them.
        pass
    has_more = True
    while has_more:
        has_more, started = await ledger.write(sweep)
        await asyncio.sleep((perf_counter() - started) * (1 / _SHARE_OF_TIME - 1))
