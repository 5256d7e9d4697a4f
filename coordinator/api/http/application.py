"""The ASGI application: routing, probes, metrics, and the one boundary where errors become responses."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from time import perf_counter
from typing import TypeAlias

from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from coordinator import Coordinator
from coordinator.api.access.gate import Gate
from coordinator.api.calls import public_error, record_call
from coordinator.api.http.binding import Binding
from coordinator.api.http.input import BODY_METHODS, read_timeout_s
from coordinator.api.http.openapi.document import document_json
from coordinator.api.http.output import REFUSAL_CODES, error_object, error_response, json_response
from coordinator.api.http.page import page_endpoints
from coordinator.api.http.routes import BINDINGS
from coordinator.api.http.streams import Stream
from coordinator.api.http.uploads import Uploads
from shardboard.errors import DeadlineExceededError, NotFoundError, ShardboardError

Endpoint: TypeAlias = Callable[[Request], Awaitable[object]]

METRICS_DIR_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

# Paths are tried in order, so these come first.
_BUSIEST = ("submit", "rank", "top", "ranks", "get_team_rank", "get_contest_leaderboard")


def endpoints(coordinator: Coordinator, gate: Gate) -> dict[str, dict[str, Endpoint]]:
    """Everything that is served, by path and method."""

    async def healthz(_: Request) -> object:
        return {"status": "ok"}

    async def readyz(_: Request) -> object:
        await coordinator.check_ready()
        return {"status": "ok"}

    uploads = Uploads()
    table: dict[str, dict[str, Endpoint]] = {}
    for binding in sorted(BINDINGS, key=lambda binding: (*_BUSIEST, binding.name).index(binding.name)):
        table.setdefault(binding.route.path, {})[binding.route.method] = _gated(gate, uploads, binding)
    keyless: dict[str, Endpoint] = {
        "/healthz": healthz,
        "/readyz": readyz,
        "/metrics": metrics,
        "/openapi.json": openapi,
    }
    return table | {path: {"GET": endpoint} for path, endpoint in (keyless | page_endpoints()).items()}


def make_application(coordinator: Coordinator, gate: Gate, draining: asyncio.Event) -> ASGIApp:
    routes = [Route(path, _Resource(handlers)) for path, handlers in endpoints(coordinator, gate).items()]
    router = Router(routes, redirect_slashes=False, default=_no_route)

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        # Each parameter is unquoted after routing, since an id may hold any character.
        scope["path"] = scope["raw_path"].decode("ascii")
        scope["state"] = {"draining": draining}
        await router(scope, receive, send)

    return application


def _gated(gate: Gate, uploads: Uploads, binding: Binding) -> Endpoint:
    async def endpoint(request: Request) -> object:
        headers = request.headers
        gate.check_browser(headers.get("host", "localhost"), headers.get("origin"))
        authorization = headers.get("authorization", "")
        with ExitStack() as admission:
            operations = admission.enter_context(gate.call(authorization))
            try:
                async with asyncio.timeout(read_timeout_s(request)) as deadline:
                    if request.method in BODY_METHODS:
                        # The key is good, but the caller gives up their slot for as long as they send.
                        admission.close()
                        request.scope["body"] = await uploads.receive(request)
                        operations = admission.enter_context(gate.call(authorization))
                    answer = await binding.handle(operations, request)
            except TimeoutError:
                if deadline.expired():
                    raise DeadlineExceededError("no answer within Shardboard-Timeout") from None
                raise
            if isinstance(answer, Stream):
                answer.held = admission.pop_all()
            return answer

    endpoint.__name__ = binding.name  # This is its label in the metrics.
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
        # Kept in a variable here, the error would form a cycle with this frame, and so keep the body.
        return _failure(public_error(caught, handler.__name__))


def _failure(error: ShardboardError) -> tuple[str, Response]:
    return error.code, error_response(error)
