"""Lets the pages of the allowed origins call the API. No cookie is ever used, so none is allowed."""

from collections.abc import Collection

from coordinator.api.http.exchange import Exchange
from coordinator.api.http.output import NO_STORE, STATUS_LINES, Response

# Even an answer to a caller with no origin has it, or a cache could give that answer to a page.
_VARY = b"vary: origin\r\n"
_EXPOSED = b"access-control-expose-headers: etag, retry-after\r\n"
_PREFLIGHT = (
    b"access-control-allow-headers: authorization, content-type, if-none-match, shardboard-timeout\r\n"
    b"access-control-max-age: 600\r\n"
)


class Cors:
    def __init__(self, origins: Collection[str]) -> None:
        self._granted = {
            origin: b"access-control-allow-origin: %b\r\n%b" % (origin, _EXPOSED)
            for origin in map(str.encode, origins)
        }

    def headers(self, exchange: Exchange) -> bytes:
        return self._granted.get(b"*") or _VARY + self._granted.get(exchange.headers.get(b"origin", b""), b"")

    def preflight(self, exchange: Exchange, methods: str) -> Response | None:
        """The answer, if this is an allowed page that asks whether it may make a call."""
        is_allowed = b"*" in self._granted or exchange.headers.get(b"origin") in self._granted
        if (
            is_allowed
            and exchange.method == "OPTIONS"
            and b"access-control-request-method" in exchange.headers
        ):
            allowed = b"access-control-allow-methods: %b\r\n" % methods.encode()
            return Response(STATUS_LINES[204] + allowed + _PREFLIGHT + NO_STORE)
        return None
