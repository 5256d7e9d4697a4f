"""Runs the HTTP application in uvicorn."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from time import monotonic
from typing import cast

import uvicorn

from coordinator import Coordinator
from coordinator.api.access.gate import Gate
from coordinator.api.http.application import make_application
from coordinator.api.http.connections import IDLE_TIMEOUT_S, BoundedProtocol
from coordinator.api.ports import limit_unsent_bytes
from coordinator.api.tasks import task_group
from coordinator.api.tls import Certificate

_LAST_EVENT_S = 1.0
_TICKS_PER_S = 10


@asynccontextmanager
async def run_http(
    coordinator: Coordinator, gate: Gate, listener: socket.socket, *, tls: Certificate | None, drain_s: int
) -> AsyncIterator[None]:
    """Serves on a socket that is listening already."""
    limit_unsent_bytes(listener)
    draining = asyncio.Event()
    config = uvicorn.Config(
        make_application(coordinator, gate, draining),
        ssl_certfile=tls.chain if tls else None,
        ssl_keyfile=tls.key if tls else None,
        http=BoundedProtocol,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=IDLE_TIMEOUT_S,
        timeout_graceful_shutdown=drain_s,
    )
    server = _Uvicorn(config)
    async with task_group() as group:
        serving = group.create_task(server.serve([listener]))
        try:
            yield
        finally:
            draining.set()
            server.should_exit = True
            await asyncio.wait([serving], timeout=_LAST_EVENT_S)
            server.drop_endless_streams()


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are for whoever owns the process."""
        yield

    async def on_tick(self, counter: int) -> bool:
        """One sweep each second costs less than a timer for each request."""
        if counter % _TICKS_PER_S == 0:
            now = monotonic()
            for connection in list(self.server_state.connections):
                cast("BoundedProtocol", connection).close_if_expired(now)
        return await super().on_tick(counter)

    def drop_endless_streams(self) -> None:
        """A reader who has stopped reading cannot be told to go, and would hold up the whole drain."""
        for connection in list(self.server_state.connections):
            if (getattr(connection, "scope", None) or {}).get("is_endless"):
                connection.transport.abort()
