"""The HTTP server: probes, metrics, and the one boundary where errors become responses."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import wraps
from time import monotonic, perf_counter
from typing import Any, TypeAlias, cast

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from coordinator import Coordinator
from coordinator.access.gate import Gate
from coordinator.api.calls import public_error, record_call
from coordinator.api.http_connections import IDLE_TIMEOUT_S, BoundedProtocol
from coordinator.api.http_input import read_timeout_s
from coordinator.api.http_output import REFUSAL_CODES, error_object, error_response, json_response
from coordinator.api.http_page import page_endpoints
from coordinator.api.http_routes import TABLE, Routes
from coordinator.api.http_streams import Stream
from coordinator.api.http_uploads import Uploads
from coordinator.api.openapi.document import document_json
from coordinator.api.ports import limit_unsent_bytes
from coordinator.api.tls import Certificate
from coordinator.contests.http_routes import CONTEST_TABLE, ContestRoutes
from shardboard.errors import DeadlineExceededError, NotFoundError

Endpoint: TypeAlias = Callable[[Request], Awaitable[object]]

METRICS_DIR_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

_TABLES: dict[type, dict[str, Any]] = {Routes: TABLE, ContestRoutes: CONTEST_TABLE}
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
        _application(endpoints(coordinator, gate), draining),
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
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        draining.set()
        server.should_exit = True
        await asyncio.wait([serving], timeout=_LAST_EVENT_S)
        server.drop_endless_streams()
        await serving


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


def endpoints(coordinator: Coordinator, gate: Gate) -> dict[str, dict[str, Endpoint]]:
    """Everything that is served, by path and method."""

    async def healthz(_: Request) -> object:
        return {"status": "ok"}

    async def readyz(_: Request) -> object:
        await coordinator.check_ready()
        return {"status": "ok"}

    uploads = Uploads()
    table = {
        path: {method: _gated(gate, uploads, owner, handler) for method, handler in handlers.items()}
        for owner, paths in _TABLES.items()
        for path, handlers in paths.items()
    }
    keyless: dict[str, Endpoint] = {
        "/healthz": healthz,
        "/readyz": readyz,
        "/metrics": metrics,
        "/openapi.json": openapi,
    }
    return table | {path: {"GET": endpoint} for path, endpoint in (keyless | page_endpoints()).items()}


def _application(table: dict[str, dict[str, Endpoint]], draining: asyncio.Event) -> ASGIApp:
    routes = [Route(path, _Resource(handlers)) for path, handlers in table.items()]
    router = Router(routes, redirect_slashes=False, default=_no_route)

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        # Each parameter is unquoted after routing, since an id may hold any character.
        scope["path"] = scope["raw_path"].decode("ascii")
        scope["state"] = {"draining": draining}
        await router(scope, receive, send)

    return application


def _gated(
    gate: Gate, uploads: Uploads, owner: type, handler: Callable[[Any, Request], Awaitable[object]]
) -> Endpoint:
    @wraps(handler)
    async def endpoint(request: Request) -> object:
        headers = request.headers
        gate.check_browser(headers.get("host", "localhost"), headers.get("origin"))
        authorization = headers.get("authorization", "")
        with ExitStack() as admission:
            operations = admission.enter_context(gate.call(authorization))
            try:
                async with asyncio.timeout(read_timeout_s(request)) as deadline:
                    if request.method in ("POST", "PUT"):
                        # The key is good, but the caller gives up their slot for as long as they send.
                        admission.close()
                        request.scope["body"] = await uploads.receive(request)
                        operations = admission.enter_context(gate.call(authorization))
                    answer = await handler(owner(operations), request)
            except TimeoutError:
                if deadline.expired():
                    raise DeadlineExceededError("no answer within Shardboard-Timeout") from None
                raise
            if isinstance(answer, Stream):
                answer.held = admission.pop_all()
            return answer

    return endpoint


async def metrics(_: Request) -> object:
    registry = REGISTRY
    if METRICS_DIR_VARIABLE in os.environ:
        registry = CollectorRegistry()
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


async def openapi(_: Request) -> object:
    return Response(document_json(), media_type="application/json")


async def _no_route(scope: Scope, receive: Receive, send: Send) -> None:
    error = NotFoundError(f"no route for {scope['path']:.200}", missing="route")
    await error_response(error)(scope, receive, send)


class _Resource:
    """One path, with a handler for each of its methods."""

    def __init__(self, handlers: dict[str, Endpoint]) -> None:
        self._handlers = handlers | ({"HEAD": handlers["GET"]} if "GET" in handlers else {})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self._handlers.get(scope["method"])
        if handler is None:
            allowed = ", ".join(self._handlers)
            refusal = error_object(REFUSAL_CODES[405], f"this route takes {allowed}, not {scope['method']}")
            await json_response(refusal, 405, {"allow": allowed})(scope, receive, send)
            return
        started, code = perf_counter(), "CANCELLED"
        try:
            code, response = await _answer(handler, Request(scope, receive))
            if code != "OK" and _body_may_not_come(scope, response):
                response.headers["connection"] = "close"
            await response(scope, receive, send)
            if isinstance(response, Stream):
                code = response.code
        except ClientDisconnect:
            code = "CANCELLED"
        finally:
            record_call("http", handler.__name__, code, started)


def _body_may_not_come(scope: Scope, refusal: Response) -> bool:
    """The next request on such a connection would be taken for the rest of the body."""
    was_not_asked_for = "body" not in scope and any(name == b"expect" for name, _ in scope["headers"])
    return was_not_asked_for or refusal.status_code == 408


async def _answer(handler: Endpoint, request: Request) -> tuple[str, Response]:
    try:
        answer = await handler(request)
        return "OK", answer if isinstance(answer, Response) else json_response(answer)
    except ClientDisconnect:
        raise
    except HTTPException as refusal:
        code = REFUSAL_CODES[refusal.status_code]
        return code, json_response(error_object(code, refusal.detail), refusal.status_code)
    except Exception as caught:
        error = public_error(caught, handler.__name__)
        return error.code, error_response(error)
