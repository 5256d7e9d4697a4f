"""Signs a webhook and posts it. The URL may hold a secret, so it is never logged."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from importlib.metadata import version

import anyio
import httpx
import standardwebhooks

from coordinator.base.settings import Settings
from coordinator.ledger.outbox import Webhook

log = logging.getLogger(__name__)


@asynccontextmanager
async def poster(settings: Settings) -> AsyncIterator[Callable[[Webhook], Awaitable[bool]]]:
    """Gives a function that posts a webhook, and returns whether the receiver took it."""
    signers = list(map(standardwebhooks.Webhook, settings.webhook_secrets))
    common = {"content-type": "application/json", "user-agent": f"shardboard/{version('shardboard')}"}

    async def post(webhook: Webhook) -> bool:
        now = datetime.now(UTC)
        headers = {
            "webhook-id": webhook.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signer.sign(webhook.id, now, webhook.body) for signer in signers),
        }
        try:
            # httpx would time each read alone, which a trickle outlasts. The answer's body is never read.
            with anyio.fail_after(settings.webhook_timeout_s):
                async with client.stream("POST", url, content=webhook.body, headers=headers) as response:
                    if response.is_success:
                        return True
                    cause = f"the receiver answered {response.status_code}"
        except TimeoutError:
            cause = f"no answer in {settings.webhook_timeout_s:g} s"
        except (httpx.HTTPError, OSError) as fault:  # httpx lets some errors of TLS through.
            cause = f"{type(fault).__name__}: {fault}"
        log.warning("webhook failed", extra={"webhook": webhook.id, "cause": cause})
        return False

    url = settings.webhook_url or ""
    # A new client loads its certificates, which would block the event loop.
    client = await asyncio.to_thread(httpx.AsyncClient, headers=common, timeout=None)
    try:
        yield post
    finally:
        with anyio.CancelScope(shield=True):
            await client.aclose()
