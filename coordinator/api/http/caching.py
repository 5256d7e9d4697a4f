"""Answers that a caller may keep: their ETags, and the top pages, each of which is encoded once."""

from collections.abc import Collection
from hashlib import sha256
from typing import NamedTuple

from coordinator.api.access.players import is_cached_top, is_public_top
from coordinator.api.http.binding import Binding
from coordinator.api.http.exchange import Exchange
from coordinator.api.http.output import ENCODER, JSON_TYPE, STATUS_LINES, Response, response_of
from shardboard.operations import Operations
from shardboard.operations.declaration import Arguments, declaration_of
from shardboard.types import Page

PRIVATE = b"cache-control: private, no-cache\r\n"
"""Only the caller may keep it, and must ask whether it has changed before each use."""
_PUBLIC = b"cache-control: public, max-age=1\r\n"

MAX_KEPT_BYTES = 8 * 2**20
_OVERHEAD_BYTES = 1_024
_TOP_DEFAULTS = declaration_of(Operations.top).signature.defaults


class Tagged:
    """The ETag is a hash of the body alone, so every worker gives the same one for the same content."""

    def __init__(self, body: bytes, content_headers: bytes, cache_control: bytes) -> None:
        self._etag = b'"%b"' % sha256(body).hexdigest()[:32].encode()
        cache_headers = b"%betag: %b\r\n" % (cache_control, self._etag)
        self.whole = response_of(body, content_headers + cache_headers)
        self._unchanged = Response(STATUS_LINES[304] + cache_headers)

    def response_to(self, exchange: Exchange) -> Response:
        # This also finds the tag in a list, or after the `W/` that a proxy adds when it compresses.
        known = exchange.headers.get(b"if-none-match")
        return self._unchanged if known and (self._etag in known or known == b"*") else self.whole


class _Kept(NamedTuple):
    page: Page
    tagged: Tagged
    size: int


class TopPages:
    """While a board's cached page is fresh, `top` returns the same object, and this the same bytes."""

    def __init__(self, binding: Binding, public_boards: Collection[str]) -> None:
        self._binding, self._public_boards = binding, public_boards
        self._kept: dict[tuple[str, bytes], _Kept] = {}
        self._kept_bytes = 0

    def response(self, exchange: Exchange, page: Page, arguments: Arguments) -> Response:
        url = exchange.path, exchange.query
        kept = self._kept.get(url)
        if kept is None or kept.page is not page:
            kept = self._encode(url, page, _TOP_DEFAULTS | arguments)
        return kept.tagged.response_to(exchange)

    def _encode(self, url: tuple[str, bytes], page: Page, arguments: Arguments) -> _Kept:
        body = ENCODER.encode(self._binding.to_json(page, arguments))
        cache_control = _PUBLIC if is_public_top(self._public_boards, arguments) else PRIVATE
        size = len(body) + sum(map(len, url)) + _OVERHEAD_BYTES
        kept = _Kept(page, Tagged(body, JSON_TYPE, cache_control), size)
        if is_cached_top(arguments) and not (arguments["profiles"] or arguments["metadata"]):
            self._keep(url, kept)
        return kept

    def _keep(self, url: tuple[str, bytes], kept: _Kept) -> None:
        if stale := self._kept.pop(url, None):
            self._kept_bytes -= stale.size
        if self._kept_bytes + kept.size > MAX_KEPT_BYTES:  # Every page is soon stale, so little is lost.
            self._kept, self._kept_bytes = {}, 0
        self._kept[url] = kept
        self._kept_bytes += kept.size
