"""The gRPC server: it accepts connections, closes those that are dead, and drains them at the end."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from time import monotonic

from coordinator import Coordinator
from coordinator.api.accepting import accept_connections
from coordinator.api.access.gate import Gate
from coordinator.api.grpc.binding import BINDINGS
from coordinator.api.grpc.connection import Connection
from coordinator.api.grpc.exchange import Exchange
from coordinator.api.grpc.host import Host
from coordinator.api.grpc.standard import Health, standard_bindings
from coordinator.api.tasks import task_group
from coordinator.api.tls import Certificate, server_context

_SWEEP_S = 1.0
_LAST_MESSAGE_S = 1.0


@asynccontextmanager
async def run_grpc(
    coordinator: Coordinator, gate: Gate, listener: socket.socket, *, tls: Certificate | None, drain_s: float
) -> AsyncIterator[None]:
    """Serves on a socket that is bound already."""
    health, connections = Health(), set[Connection]()
    host = Host(gate, {each.path: each for each in (*BINDINGS.values(), *standard_bindings(health))})
    connect = partial(Connection, host, Exchange, connections)
    listener.listen()
    async with task_group() as group:
        accepting = group.create_task(accept_connections(listener, connect, server_context(tls, "h2")))
        chores = group.create_task(health.follow(coordinator)), group.create_task(_sweep(host, connections))
        try:
            yield
        finally:
            accepting.cancel()
            await asyncio.wait([accepting])
            for chore in chores:
                chore.cancel()
            health.shut_down()
            host.draining.set()
            await _drain(connections, drain_s)
            await asyncio.gather(*host.cancelled, return_exceptions=True)


async def _sweep(host: Host, connections: set[Connection]) -> None:
    """One sweep each second costs less than timers for each connection and request."""
    while True:
        await asyncio.sleep(_SWEEP_S)
        now = monotonic()
        host.half_sent.expire(now)
        for each in list(connections):
            each.check_liveness(now)


async def _drain(connections: set[Connection], drain_s: float) -> None:
    """Waits for work, but not for a watcher who has stopped reading, and so cannot be told to go."""

    def is_working() -> bool:
        return any(stream.is_working for each in connections for stream in each.streams.values())

    async def wait_until_closed(seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while connections:
                    await next(iter(connections)).closed.wait()

    for each in list(connections):
        each.leave()
    deadline = monotonic() + drain_s
    try:
        while connections and monotonic() < deadline:
            was_working = is_working()
            await wait_until_closed(min(_LAST_MESSAGE_S, deadline - monotonic()))
            if not (was_working or is_working()):
                break
    finally:
        for each in list(connections):
            each.abort()
    await wait_until_closed(_LAST_MESSAGE_S)
