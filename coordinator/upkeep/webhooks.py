"""Delivers the ledger's outbox to the operator's URL, as Standard Webhooks.

No transaction is open during a request, and nothing else waits for this loop.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from math import ceil

from coordinator.base import clock, metrics
from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.ledger.outbox import Webhook

_LOOK_EVERY_CHECKS = 4
_AT_ONCE = 16
_EXPIRED_PER_STEP = 1_000
_MAX_DELAY_S = 3_600

log = logging.getLogger(__name__)


class Webhooks:
    """A coordinator with no URL only drops what has expired, since another coordinator may have one."""

    def __init__(self, context: Context) -> None:
        self._ledger, self._settings = context.ledger, context.settings
        self._pause_s = _LOOK_EVERY_CHECKS * context.settings.check_interval_s
        self._loop = context.tasks.child()
        self._loop.keep_running("webhooks", self._run, restart_after_s=self._pause_s)

    async def aclose(self) -> None:
        await self._loop.aclose()

    async def _run(self) -> None:
        async with AsyncExitStack() as exits:
            post = None
            if self._settings.webhook_url:
                from coordinator.upkeep.webhook_posts import poster  # httpx is slow to load.

                post = await exits.enter_async_context(poster(self._settings))
            while True:
                if not await self._step(post):
                    await asyncio.sleep(self._pause_s)

    async def _step(self, post: Callable[[Webhook], Awaitable[bool]] | None) -> bool:
        """Returns whether it got anywhere. So a receiver that is down gets one batch for each pause."""
        times, now = await self._ledger.read(lambda session: session.outbox.earliest_times()), clock.now()
        metrics.WEBHOOK_BACKLOG.set(now - times[0] if times and post else 0)
        if not times:
            return False
        (oldest_at, due_at), cutoff = times, now - ceil(self._settings.webhook_retention_s)
        if oldest_at <= cutoff:
            expired = await self._ledger.write(lambda s: s.outbox.expire(cutoff, _EXPIRED_PER_STEP))
            if post and expired:
                metrics.WEBHOOKS.labels("expired").inc(expired)
                log.warning("webhooks expired undelivered", extra={"webhooks": expired})
            return bool(expired)
        return bool(post and due_at <= now and await self._deliver(post))

    async def _deliver(self, post: Callable[[Webhook], Awaitable[bool]]) -> int:
        def claim(session: Session) -> list[Webhook]:
            delay_s = partial(_delay_s, self._settings.webhook_timeout_s)
            return session.outbox.claim(clock.now(), _AT_ONCE, delay_s)

        webhooks = await self._ledger.write(claim)
        outcomes = await asyncio.gather(*map(post, webhooks))
        delivered = [webhook.id for webhook, is_taken in zip(webhooks, outcomes, strict=True) if is_taken]
        metrics.WEBHOOKS.labels("delivered").inc(len(delivered))
        metrics.WEBHOOKS.labels("failed").inc(len(webhooks) - len(delivered))
        if delivered:
            await self._ledger.write(lambda session: session.outbox.delete(delivered))
        return len(delivered)


def _delay_s(timeout_s: float, attempts: int) -> int:
    """Even the first delay outlasts a request, so no other coordinator sends the webhook meanwhile."""
    return min(ceil(2 * timeout_s) << min(attempts, 12), _MAX_DELAY_S)
