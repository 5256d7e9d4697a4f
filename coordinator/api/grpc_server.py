"""The gRPC server: health, reflection, and the one boundary where errors become statuses."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from time import perf_counter
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc  # type: ignore[import-untyped]
from grpc_reflection.v1alpha import reflection  # type: ignore[import-untyped]

from coordinator import Coordinator, metrics
from coordinator.access.gate import Gate
from coordinator.api.calls import public_error, record_call
from coordinator.api.grpc_service import Leaderboards
from coordinator.api.tls import Certificate
from coordinator.contests.grpc_service import ContestCalls
from shardboard.errors import DeadlineExceededError, FailedPreconditionError, InvalidArgumentError
from shardboard.limits import MAX_MESSAGE_BYTES
from shardboard.v1 import contests_pb2, leaderboards_pb2
from shardboard.wire import CODE_TRAILER, SERVICE

_CONTESTS = "shardboard.v1.Contests"
_SERVICES = {
    leaderboards_pb2.DESCRIPTOR.services_by_name["Leaderboards"]: Leaderboards,
    contests_pb2.DESCRIPTOR.services_by_name["Contests"]: ContestCalls,
}
_HEALTH_INTERVAL_S = 1.0
_ENDLESS = {"WatchTop"}
_LAST_MESSAGE_S = 1.0
# A status travels in a header, and clients refuse headers over 8 KiB.
_MAX_DETAIL_CHARS = 500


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
    server = grpc.aio.server(
        options=[
            ("grpc.so_reuseport", int(share_port)),
            ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
            ("grpc.keepalive_time_ms", 60_000),
            ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
        ]
    )
    draining = asyncio.Event()
    working: set[asyncio.Task[Any]] = set()
    for service, calls in _SERVICES.items():
        handlers = {m.name: _handler(gate, draining, working, calls, m) for m in service.methods}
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
    watcher = asyncio.create_task(_follow_readiness(coordinator, statuses))
    try:
        yield port
    finally:
        watcher.cancel()
        await statuses.enter_graceful_shutdown()
        draining.set()
        await _stop(server, working, drain_s)
        await asyncio.gather(watcher, return_exceptions=True)


async def _stop(server: grpc.aio.Server, working: set[asyncio.Task[Any]], drain_s: float) -> None:
    """Waits for work, but not for a watcher who has stopped reading, and so cannot be told to go."""
    stopping = asyncio.create_task(server.stop(drain_s))
    while not stopping.done():
        was_idle = not working
        await asyncio.wait([stopping], timeout=_LAST_MESSAGE_S)
        if was_idle and not working:
            await server.stop(None)
    await stopping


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


def _handler(
    gate: Gate, draining: asyncio.Event, working: set[asyncio.Task[Any]], calls: Any, method: Any
) -> "grpc.RpcMethodHandler[Any, Any]":
    operation = re.sub(r"(?<=.)(?=[A-Z])", "_", method.name).lower()
    answer: Callable[[Any, Any], Any] = getattr(calls, operation)
    request_type = GetMessageClass(method.input_type)
    ends = method.name not in _ENDLESS

    # Parsed here, because gRPC would report a malformed message as its own failure.
    def parse(data: bytes) -> Message:
        try:
            return request_type.FromString(data)
        except DecodeError:
            raise InvalidArgumentError(f"the request is not a valid {method.input_type.name}") from None

    async def handle(sent: Any, context: grpc.aio.ServicerContext[Any, Any]) -> Any:
        started, code = perf_counter(), "CANCELLED"
        if ends and (task := asyncio.current_task()):  # the task goes on to send the answer
            working.add(task)
            task.add_done_callback(working.discard)
        try:
            # gRPC cancels this task at the deadline, which takes the call out of any queue it is in.
            if context.time_remaining() == 0:
                raise DeadlineExceededError("the deadline passed before the call was begun")
            headers: dict[str, Any] = dict(context.invocation_metadata() or ())
            with gate.call(headers.get("authorization", "")) as operations:
                request = (parse(data) async for data in sent) if method.client_streaming else parse(sent)
                answering, response = answer(calls(operations, draining), request), None
                if method.server_streaming:
                    async with aclosing(answering) as messages:
                        async for message in messages:
                            await context.write(message.SerializeToString())
                else:
                    response = (await answering).SerializeToString()
            code = "OK"
            return response
        except grpc.aio.BaseError:
            return None  # the caller has gone
        except Exception as caught:
            error = public_error(caught, operation)
            code = error.code
            await context.abort(
                grpc.StatusCode[code], str(error)[:_MAX_DETAIL_CHARS], ((CODE_TRAILER, code),)
            )
        finally:
            record_call("grpc", operation, code, started)

    if method.client_streaming:
        return grpc.stream_stream_rpc_method_handler(handle)
    if method.server_streaming:
        return grpc.unary_stream_rpc_method_handler(handle)
    return grpc.unary_unary_rpc_method_handler(handle)
