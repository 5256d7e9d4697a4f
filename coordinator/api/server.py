"""Runs the gRPC and HTTP servers: `Server` inside an event loop, `serve` as a whole process."""

import asyncio
import gc
import os
import sys
import threading
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack
from typing import Self

import structlog
import uvloop

from coordinator import Coordinator, Settings
from coordinator.api.access.gate import Gate, check_exposure, is_loopback
from coordinator.api.grpc.server import run_grpc
from coordinator.api.http.server import run_http
from coordinator.api.ports import address_of, allow_many_connections, bind, on_both_families
from coordinator.api.tls import checked_certificate
from coordinator.api.workers import OnReady, on_stop_signals, supervise
from coordinator.base.logs import configure_logs
from shardboard.errors import InvalidArgumentError

DRAIN_S = 10
"""How long the calls in progress get to end at shutdown."""
_CLOSE_S = 5

log = structlog.get_logger()


class Server:
    """Both servers in front of a running coordinator. Leaving the context drains them."""

    grpc_address: str
    http_address: str

    def __init__(self, coordinator: Coordinator, settings: Settings, *, share_ports: bool = False) -> None:
        self._coordinator = coordinator
        self._settings = settings
        self._share_ports = share_ports

    async def __aenter__(self) -> Self:
        settings, shared = self._settings, self._share_ports
        gate, tls = Gate(self._coordinator, settings), checked_certificate(settings)
        async with AsyncExitStack() as grpc, AsyncExitStack() as http:
            listener = http.enter_context(bind(settings.host, settings.http_port, "HTTP", shared=shared))
            listener.listen()
            self.http_address = address_of(listener)
            bound = grpc.enter_context(bind(settings.host, settings.grpc_port, "gRPC", shared=shared))
            self.grpc_address = address_of(bound)
            bound = grpc.enter_context(on_both_families(bound, "gRPC", shared=shared))
            await grpc.enter_async_context(run_grpc(self._coordinator, gate, bound, tls=tls, drain_s=DRAIN_S))
            await http.enter_async_context(
                run_http(self._coordinator, gate, listener, tls=tls, drain_s=DRAIN_S)
            )
            self._running = grpc.pop_all(), http.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(server.aclose() for server in self._running))


def serve(
    settings: Settings, *, workers: int = 1, on_ready: Callable[[str, str], None] | None = None
) -> None:
    """Serves until SIGTERM or SIGINT, then drains and returns. Call it from the main thread.

    `on_ready` gets the gRPC and the HTTP address once every worker answers.
    """
    if workers < 1:
        raise InvalidArgumentError(f"workers must be at least 1, not {workers}")
    check_exposure(settings)
    configure_logs(settings)
    allow_many_connections()
    if settings.keys_file and not (settings.tls_cert_file or is_loopback(settings.host)):
        log.warning("TLS is off, so API keys cross the network as plain text unless a proxy adds it")

    def announce(grpc_address: str, http_address: str) -> None:
        log.info("serving", grpc=grpc_address, http=http_address, workers=workers)
        if on_ready:
            on_ready(grpc_address, http_address)

    if workers == 1:
        _run(settings, announce, share_ports=False)
    else:
        supervise(_run_worker, settings, workers, announce)
    log.info("stopped")


def _run_worker(settings: Settings, on_ready: OnReady) -> None:
    configure_logs(settings)
    _run(settings, on_ready, share_ports=True)


def _run(settings: Settings, on_ready: OnReady, *, share_ports: bool) -> None:
    # The ledger runs in threads, and each hand-over of the GIL would otherwise wait 5 ms.
    sys.setswitchinterval(0.0005)
    uvloop.run(_serve_until_stopped(settings, on_ready, share_ports))


async def _serve_until_stopped(settings: Settings, on_ready: OnReady, share_ports: bool) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    with on_stop_signals(lambda: loop.call_soon_threadsafe(stop.set)), ExitStack() as stopping:
        async with (
            Coordinator(settings) as coordinator,
            Server(coordinator, settings, share_ports=share_ports) as server,
        ):
            # Batches make many short-lived objects and few cycles, so frequent collections are wasted.
            gc.collect()
            gc.freeze()
            gc.set_threshold(50_000, 20, 20)
            on_ready(server.grpc_address, server.http_address)
            await stop.wait()
            last_resort = threading.Timer(DRAIN_S + _CLOSE_S, _give_up)
            stopping.callback(last_resort.cancel)
            last_resort.start()


def _give_up() -> None:
    """A thread that waits for the ledger cannot be cancelled, and no score depends on a clean exit."""
    log.error("exiting without a clean stop, which took too long")
    os._exit(1)
