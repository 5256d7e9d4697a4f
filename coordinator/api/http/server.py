"""Runs the HTTP application on a socket, and drains it at shutdown."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import structlog

from coordinator import Coordinator
from coordinator.api.accepting import accept_connections
from coordinator.api.access.gate import Gate
from coordinator.api.http.application import Application
from coordinator.api.http.connections import Connection, Connections
from coordinator.api.ports import limit_unsent_bytes
from coordinator.api.tasks import task_group
from coordinator.api.tls import Certificate, server_context

_LAST_EVENT_S = 1.0
_POLL_S = 0.01

log = structlog.get_logger()


@asynccontextmanager
async def run_http(
    coordinator: Coordinator, gate: Gate, listener: socket.socket, *, tls: Certificate | None, drain_s: int
) -> AsyncIterator[None]:
    """Serves on a socket that is listening already."""
    limit_unsent_bytes(listener)
    connections = Connections(Application(coordinator, gate), gate.settings.max_http_connections)
    async with task_group() as group:
        accepting = group.create_task(
            accept_connections(listener, lambda: Connection(connections), server_context(tls, "http/1.1"))
        )
        sweeping = group.create_task(_sweep(connections))
        try:
            yield
        finally:
            accepting.cancel()
            await asyncio.wait([accepting])
            await _drain(connections, drain_s)
            sweeping.cancel()


async def _sweep(connections: Connections) -> None:
    while True:
        await asyncio.sleep(1)
        connections.sweep()


async def _drain(connections: Connections, drain_s: float) -> None:
    connections.draining.set()
    for connection in list(connections.open):
        connection.drain()
    await _until_empty(connections, _LAST_EVENT_S)
    # A reader who has stopped reading cannot be told to go, and would hold up the whole drain.
    for connection in list(connections.open):
        if connection.running and connection.running.is_endless:
            connection.channel.transport.abort()
    await _until_empty(connections, drain_s - _LAST_EVENT_S)
    if connections.calls:
        log.error("cancelling the HTTP calls that outlasted the drain", calls=len(connections.calls))
    for connection in list(connections.open):
        connection.channel.transport.abort()
    for call in connections.calls.values():
        call.cancel()
    await asyncio.gather(*connections.calls.values(), return_exceptions=True)


async def _until_empty(connections: Connections, patience_s: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(patience_s):
            while connections.open or connections.calls:  # noqa: ASYNC110
                await asyncio.sleep(_POLL_S)
