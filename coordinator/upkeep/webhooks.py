"""Delivers the ledger's outbox to the operator's URL, as Standard Webhooks.

No transaction is open during a request, and nothing waits for one: not even the other webhooks.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from math import ceil
from typing import TypeAlias

import anyio

from coordinator.base import clock, metrics
from coordinator.context import Context
from coordinator.ledger.outbox import Webhook

_Post: TypeAlias = Callable[[Webhook], Awaitable[bool]]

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
        self._post: _Post | None = None
        self._delivered: list[str] = []
        """The ids that are still to be deleted from the outbox."""
        self._has_delivered = asyncio.Event()
        self._exits = AsyncExitStack()
        self._loop, self._requests = context.tasks.child(), context.tasks.child()
        self._loop.keep_running("webhooks", self._run, restart_after_s=self._pause_s)

    async def aclose(self) -> None:
        for part in self._loop, self._requests, self._exits:
            await part.aclose()

    async def _run(self) -> None:
        if self._settings.webhook_url and not self._post:
            from coordinator.upkeep.webhook_posts import poster  # httpx is slow to load.

            self._post = await self._exits.enter_async_context(poster(self._settings))
        while True:
            self._has_delivered.clear()
            await self._step()
            # Only a success cuts the pause short, so a receiver that is down gets few requests.
            with anyio.move_on_after(self._pause_s):
                await self._has_delivered.wait()

    async def _step(self) -> None:
        if delivered := self._delivered.copy():
            await self._ledger.write(lambda session: session.outbox.delete(delivered))
            del self._delivered[: len(delivered)]
        times, now = await self._ledger.read(lambda session: session.outbox.earliest_times()), clock.now()
        metrics.WEBHOOK_BACKLOG.set(now - times[0] if times and self._post else 0)
        if not times:
            return
        (oldest_at, due_at), cutoff = times, now - ceil(self._settings.webhook_retention_s)
        if oldest_at <= cutoff:
            await self._expire(cutoff)
        if self._post and due_at <= now and (room := _AT_ONCE - len(self._requests.running)):
            delay_s = partial(_delay_s, self._settings.webhook_timeout_s)
            for webhook in await self._ledger.write(lambda s: s.outbox.claim(clock.now(), room, delay_s)):
                self._requests.start("send webhook", partial(self._send, self._post, webhook))

    async def _expire(self, cutoff: int) -> None:
        while expired := await self._ledger.write(lambda s: s.outbox.expire(cutoff, _EXPIRED_PER_STEP)):
            if self._post:
                metrics.WEBHOOKS.labels("expired").inc(expired)
                log.warning("webhooks expired undelivered", extra={"webhooks": expired})

    async def _send(self, post: _Post, webhook: Webhook) -> None:
        if is_taken := await post(webhook):
            self._delivered.append(webhook.id)
            self._has_delivered.set()
        metrics.WEBHOOKS.labels("delivered" if is_taken else "failed").inc()


def _delay_s(timeout_s: float, attempts: int) -> int:
    """Even the first delay outlasts a request, so no other coordinator sends the webhook meanwhile."""
    return min(ceil(2 * timeout_s) << min(attempts, 12), _MAX_DELAY_S)
