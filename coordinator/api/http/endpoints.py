"""What answers each route: an operation behind the gate, or a probe or file that needs no key."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from coordinator import Coordinator
from coordinator.api.access.gate import Gate
from coordinator.api.calls import METRICS_DIR_VARIABLE
from coordinator.api.http.binding import Binding
from coordinator.api.http.caching import Tagged, TopPages
from coordinator.api.http.exchange import Exchange
from coordinator.api.http.input import BODY_METHODS, read_timeout_s
from coordinator.api.http.openapi.document import document_json
from coordinator.api.http.output import JSON_TYPE, NO_STORE, Response, json_response, response_of
from coordinator.api.http.page import page_files
from coordinator.api.http.routes import BINDINGS
from coordinator.api.http.streams import STREAMS
from coordinator.api.http.uploads import Uploads
from shardboard.errors import DeadlineExceededError

_Respond: TypeAlias = Callable[[Exchange], Awaitable[Response]]

# Paths are tried in order, so these come first.
_BUSIEST = ("rank", "top", "submit", "ranks", "get_team_rank", "get_contest_leaderboard")


class Endpoint(NamedTuple):
    name: str
    """Its label in the metrics."""
    answer: Callable[[Exchange, Sequence[str]], Awaitable[str]]
    """Takes the parameters in the path too. It sends the answer, and returns the call's code."""


def endpoints(coordinator: Coordinator, gate: Gate) -> dict[str, dict[str, Endpoint]]:
    """Everything that is served, by path and method."""
    uploads = Uploads()
    table: dict[str, dict[str, Endpoint]] = {}
    for binding in sorted(BINDINGS, key=lambda binding: (*_BUSIEST, binding.name).index(binding.name)):
        endpoint = Endpoint(binding.name, _Gated(gate, uploads, binding).answer)
        table.setdefault(binding.route.path, {})[binding.route.method] = endpoint
    keyless = {
        "/healthz": _keyless("healthz", _healthz),
        "/readyz": _keyless("readyz", partial(_readyz, coordinator)),
        "/metrics": _keyless("metrics", _metrics),
        "/openapi.json": _keyless("openapi", _openapi),
    } | {path: _keyless("page", partial(_page, file)) for path, file in page_files().items()}
    return table | {path: {"GET": endpoint} for path, endpoint in keyless.items()}


class _Gated:
    def __init__(self, gate: Gate, uploads: Uploads, binding: Binding) -> None:
        self._gate, self._uploads, self._binding = gate, uploads, binding
        self._stream = STREAMS.get(binding.name)
        self._pages = TopPages(binding, gate.settings.public_boards) if binding.name == "top" else None

    def answer(self, exchange: Exchange, in_path: Sequence[str]) -> Awaitable[str]:
        origin = exchange.header(b"origin") if b"origin" in exchange.headers else None
        self._gate.check_browser(exchange.header(b"host", "localhost"), origin)
        if b"shardboard-timeout" in exchange.headers:
            return self._answer_in_time(exchange, in_path)
        return self._answer(exchange, in_path, None)

    async def _answer_in_time(self, exchange: Exchange, in_path: Sequence[str]) -> str:
        try:
            async with asyncio.timeout(read_timeout_s(exchange.header(b"shardboard-timeout"))) as deadline:
                return await self._answer(exchange, in_path, deadline)
        except TimeoutError:
            if deadline.expired():
                raise DeadlineExceededError("no answer within Shardboard-Timeout") from None
            raise

    async def _answer(
        self, exchange: Exchange, in_path: Sequence[str], deadline: asyncio.Timeout | None
    ) -> str:
        binding, authorization, body = self._binding, exchange.header(b"authorization"), b""
        admission = self._gate.call(authorization, may_be_public=self._pages is not None)
        if exchange.method in BODY_METHODS:
            # A caller is refused before their body is read, but holds no place for as long as they send it.
            admission.check_room()
            body = await self._uploads.receive(exchange, admission.max_body_bytes)
        with admission as operations:
            arguments = binding.arguments(in_path, exchange.query, body)
            if self._stream:
                return await self._stream(exchange).send(binding.call(operations, arguments), deadline)
            result = await binding.call(operations, arguments)
        if self._pages:
            exchange.respond(self._pages.response(exchange, result, arguments))
        else:
            exchange.respond(json_response(binding.to_json(result, arguments)))
        return "OK"


def _keyless(name: str, respond: _Respond) -> Endpoint:
    async def answer(exchange: Exchange, _: Sequence[str]) -> str:
        exchange.respond(await respond(exchange))
        return "OK"

    return Endpoint(name, answer)


async def _healthz(_: Exchange) -> Response:
    return json_response({"status": "ok"})


async def _readyz(coordinator: Coordinator, _: Exchange) -> Response:
    await coordinator.check_ready()
    return json_response({"status": "ok"})


async def _metrics(_: Exchange) -> Response:
    registry = REGISTRY
    if METRICS_DIR_VARIABLE in os.environ:
        registry = CollectorRegistry()
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return response_of(
        generate_latest(registry), b"content-type: %b\r\n" % CONTENT_TYPE_LATEST.encode() + NO_STORE
    )


async def _openapi(_: Exchange) -> Response:
    return response_of(document_json(), JSON_TYPE + NO_STORE)


async def _page(file: Tagged, exchange: Exchange) -> Response:
    return file.response_to(exchange)
