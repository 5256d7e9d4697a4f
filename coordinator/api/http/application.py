"""Routes each request, counts it in the metrics, and is the one boundary where errors become responses."""

import re
from collections.abc import Sequence
from time import perf_counter

from coordinator import Coordinator
from coordinator.api.access.gate import Gate, NoRoomError
from coordinator.api.calls import public_error, record_call
from coordinator.api.http.cors import Cors
from coordinator.api.http.endpoints import Endpoint, endpoints
from coordinator.api.http.exchange import CallerGoneError, Exchange
from coordinator.api.http.output import RefusedError, Response, error_response
from coordinator.api.http.overload import Refusals
from shardboard.errors import NotFoundError


def path_pattern(path: str) -> re.Pattern[str]:
    """Matches the whole of a route's path, with a group for each parameter."""
    return re.compile("([^/]+)".join(map(re.escape, re.split(r"{\w+}", path))) + r"\Z")


class Application:
    def __init__(self, coordinator: Coordinator, gate: Gate) -> None:
        self._cors = Cors(gate.settings.cors_origins) if gate.settings.cors_origins else None
        self._routes = [
            (path_pattern(path).match, methods | ({"HEAD": methods["GET"]} if "GET" in methods else {}))
            for path, methods in endpoints(coordinator, gate).items()
        ]
        self.refusals = Refusals()

    def refuse_unseen(self, exchange: Exchange, arriving: int) -> bool:
        """Answers a caller who found no room before and would find none now, which then needs no task."""
        endpoint = self._find(exchange.path)[0].get(exchange.method)
        if not (endpoint and (response := self.refusals.repeat(exchange, endpoint.name, arriving))):
            return False
        if self._cors:
            exchange.added_headers = self._cors.headers(exchange)
        exchange.found_no_room = True
        exchange.respond(response)
        return True

    async def answer(self, exchange: Exchange) -> None:
        if self._cors:
            exchange.added_headers = self._cors.headers(exchange)
        methods, in_path = self._find(exchange.path)
        endpoint = methods.get(exchange.method)
        if endpoint is None:
            exchange.respond(self._without_endpoint(exchange, ", ".join(methods)))
            return
        started, code = perf_counter(), "CANCELLED"
        try:
            code = await endpoint.answer(exchange, in_path)
        except CallerGoneError:
            pass
        except Exception as caught:
            if isinstance(caught, NoRoomError):
                exchange.found_no_room = True
                self.refusals.remember(exchange, endpoint.name, caught)
            code = _fail(exchange, caught, endpoint.name)
        finally:
            record_call("http", endpoint.name, code, started)

    def _find(self, path: str) -> tuple[dict[str, Endpoint], Sequence[str]]:
        for match, methods in self._routes:
            if found := match(path):
                return methods, found.groups()
        return {}, ()

    def _without_endpoint(self, exchange: Exchange, methods: str) -> Response:
        if not methods:
            return error_response(NotFoundError(f"no route for {exchange.path:.200}", missing="route"))
        if self._cors and (granted := self._cors.preflight(exchange, methods)):
            return granted
        allow = b"allow: %b\r\n" % methods.encode()
        return RefusedError(405, f"this route takes {methods}, not {exchange.method}", allow).response()


def _fail(exchange: Exchange, caught: Exception, operation: str) -> str:
    if isinstance(caught, RefusedError):
        code, response = caught.code, caught.response()
    else:
        error = public_error(caught, operation)
        code, response = error.code, error_response(error)
    if exchange.is_answered:  # A stream has begun, and only a broken end can tell its reader.
        exchange.channel.transport.abort()
    else:
        exchange.respond(response)
    return code
