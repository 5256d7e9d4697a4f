"""The gRPC server: health, reflection, and the one boundary where errors become statuses."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from time import perf_counter
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc  # type: ignore[import-untyped]
from grpc_reflection.v1alpha import reflection  # type: ignore[import-untyped]

from coordinator import Coordinator
from coordinator.api.access.gate import Gate
from coordinator.api.calls import public_error, record_call
from coordinator.api.grpc.binding import BINDINGS, Binding
from coordinator.api.grpc.exchange import Exchange
from coordinator.api.tasks import task_group
from coordinator.api.tls import Certificate
from coordinator.base import metrics
from shardboard.errors import FailedPreconditionError
from shardboard.limits import MAX_MESSAGE_BYTES
from shardboard.wire import CODE_TRAILER, SERVICE
from shardboard.wire.rpcs import SERVICES

_CONTESTS = "shardboard.v1.Contests"
_HEALTH_INTERVAL_S = 1.0
_ENDLESS = {"WatchTop"}
_LAST_MESSAGE_S = 1.0
# A status travels in a header, and clients refuse headers over 8 KiB.
_MAX_DETAIL_CHARS = 500
_MAX_METADATA_BYTES = 16 * 2**10
_UNLIMITED = 2**31 - 1
_OPTIONS = {
    "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
    # Between these two sizes gRPC refuses calls at random, so they are equal.
    "grpc.max_metadata_size": _MAX_METADATA_BYTES,
    "grpc.absolute_max_metadata_size": _MAX_METADATA_BYTES,
    # Past these, gRPC cancels calls that wait for the event loop. The gate gives a reason instead.
    "grpc.server.max_pending_requests": _UNLIMITED,
    "grpc.server.max_pending_requests_hard_limit": _UNLIMITED,
    "grpc.server_max_unrequested_time_in_server": _UNLIMITED,
    # A stock client gives up its own attempt to connect after this long.
    "grpc.server_handshake_timeout_ms": 20_000,
    "grpc.max_connection_idle_ms": 300_000,
    "grpc.keepalive_time_ms": 60_000,
    "grpc.keepalive_timeout_ms": 20_000,
    "grpc.http2.min_ping_interval_without_data_ms": 10_000,
}


class _Health(health.aio.HealthServicer):  # type: ignore[misc]
    async def List(self, _: object, context: object) -> Any:
        """The library declares this call, and leaves it out."""
        statuses = {
            name: await self.Check(health_pb2.HealthCheckRequest(service=name), context)
            for name in ("", SERVICE, _CONTESTS)
        }
        return health_pb2.HealthListResponse(statuses=statuses)


@asynccontextmanager
async def run_grpc(
    coordinator: Coordinator,
    gate: Gate,
    address: str,
    *,
    tls: Certificate | None,
    share_port: bool,
    drain_s: float,
) -> AsyncIterator[int]:
    """Serves at `address` and yields the port."""
    server = grpc.aio.server(options=[("grpc.so_reuseport", int(share_port)), *_OPTIONS.items()])
    draining = asyncio.Event()
    working: set[asyncio.Task[Any]] = set()
    for service in SERVICES:
        handlers = {m.name: _handler(gate, draining, working, BINDINGS[m.name]) for m in service.methods}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.full_name, handlers)])
    statuses = _Health()
    health_pb2_grpc.add_HealthServicer_to_server(statuses, server)
    reflection.enable_server_reflection(
        [SERVICE, _CONTESTS, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    try:
        port = (
            server.add_secure_port(address, _credentials(tls)) if tls else server.add_insecure_port(address)
        )
    except RuntimeError:
        raise FailedPreconditionError(f"cannot listen for gRPC on {address}") from None
    for name in (SERVICE, _CONTESTS):
        await statuses.set(name, health_pb2.HealthCheckResponse.SERVING)
    await server.start()
    async with task_group() as group:
        watcher = group.create_task(_follow_readiness(coordinator, statuses))
        try:
            yield port
        finally:
            watcher.cancel()
            await statuses.enter_graceful_shutdown()
            draining.set()
            await _stop(server, working, drain_s)


async def _stop(server: grpc.aio.Server, working: set[asyncio.Task[Any]], drain_s: float) -> None:
    """Waits for work, but not for a watcher who has stopped reading, and so cannot be told to go."""
    async with task_group() as group:
        stopping = group.create_task(server.stop(drain_s))
        while not stopping.done():
            was_idle = not working
            await asyncio.wait([stopping], timeout=_LAST_MESSAGE_S)
            if was_idle and not working:
                await server.stop(None)


def _credentials(tls: Certificate) -> grpc.ServerCredentials:
    return grpc.ssl_server_credentials([(tls.key.read_bytes(), tls.chain.read_bytes())])


async def _follow_readiness(coordinator: Coordinator, statuses: Any) -> None:
    while True:
        try:
            await coordinator.check_ready()
            status = health_pb2.HealthCheckResponse.SERVING
        except Exception as error:
            public_error(error, "health")
            status = health_pb2.HealthCheckResponse.NOT_SERVING
        metrics.READY.set(status == health_pb2.HealthCheckResponse.SERVING)
        await statuses.set(SERVICE, status)
        if status != health_pb2.HealthCheckResponse.SERVING and await coordinator.contests.is_ready():
            status = health_pb2.HealthCheckResponse.SERVING  # contests need no Redis
        await statuses.set(_CONTESTS, status)
        await asyncio.sleep(_HEALTH_INTERVAL_S)


def _status_of(error: Exception, operation: str) -> tuple[str, str]:
    public = public_error(error, operation)
    return public.code, str(public)[:_MAX_DETAIL_CHARS]


def _handler(
    gate: Gate, draining: asyncio.Event, working: set[asyncio.Task[Any]], binding: Binding
) -> "grpc.RpcMethodHandler[Any, Any]":
    operation, method, request_type, response_type, answer = binding
    ends = method.name not in _ENDLESS

    async def respond(exchange: Exchange) -> bytes | None:
        request = (
            exchange.requests(request_type, response_type)
            if method.client_streaming
            else await exchange.only_request(request_type)
        )
        if ends and (task := asyncio.current_task()):  # the task goes on to send the answer
            working.add(task)
            task.add_done_callback(working.discard)
        response = await answer(exchange, request)
        return None if response is None else response.SerializeToString()

    async def handle(_: object, context: grpc.aio.ServicerContext[Any, Any]) -> bytes | None:
        started, code = perf_counter(), "CANCELLED"
        try:
            with closing(Exchange(gate, draining, context)) as exchange:
                response = await respond(exchange)
            code = "OK"
            return response
        except grpc.aio.BaseError:
            raise asyncio.CancelledError from None  # the caller has gone
        except Exception as error:
            code, detail = _status_of(error, operation)
        finally:
            record_call("grpc", operation, code, started)
        # gRPC keeps its abort in a reference cycle. Raised inside `except`, it would keep the request too.
        try:
            await context.abort(grpc.StatusCode[code], detail, ((CODE_TRAILER, code),))
        except grpc.aio.InternalError:
            raise asyncio.CancelledError from None  # gRPC would log the caller's going as a fault

    # On the wire one request is a stream of one. Read as such, it can be refused early and timed out.
    if method.server_streaming:
        return grpc.stream_stream_rpc_method_handler(handle)
    return grpc.stream_unary_rpc_method_handler(handle)
