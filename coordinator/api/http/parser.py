"""Turns a connection's bytes into requests, with httptools, and bounds the size of their heads."""

from collections.abc import Callable

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser, parse_url

from coordinator.api.http.channel import Channel
from coordinator.api.http.exchange import Exchange
from coordinator.api.http.output import RefusedError

MAX_HEAD_BYTES = 64 * 2**10
"""For the request line and the headers together."""
MAX_HEADERS = 256


class RequestParser:
    """Calls `on_request` as soon as a head is whole. httptools calls the methods whose names begin `on_`."""

    def __init__(self, channel: Channel, on_request: Callable[[Exchange], None]) -> None:
        self._channel, self._on_request = channel, on_request
        self._parser = self._new_parser()
        self._head_room = MAX_HEAD_BYTES
        self._url = b""
        self._headers: dict[bytes, bytes] = {}
        self._header_count = 0
        self._head_without_upgrade = b""
        self.is_in_head = False
        self.heads_begun = 0
        self.unfinished: Exchange | None = None
        """The request whose body is arriving."""

    def feed(self, data: bytes) -> None:
        """Raises `RefusedError`, after which the connection's bytes have no meaning."""
        # httptools hoards a header until its end, so the bytes are counted before it sees them.
        # Only a body or the end of a head renews the room, so a chunked body's trailers are bounded too.
        while data:
            part, data = data[: self._head_room], data[self._head_room :]
            self._head_room -= len(part)
            try:
                self._parser.feed_data(part)
            except HttpParserUpgrade as offer:
                # httptools skips the body of a request that offers another protocol, as Java's client
                # does by default. So such a request starts over, without the offer.
                data = self._head_without_upgrade + part[int(offer.args[0]) :] + data
                self._head_without_upgrade, self._parser = b"", self._new_parser()
            except HttpParserError:
                if self._header_count > MAX_HEADERS:
                    raise RefusedError(431, f"a request has at most {MAX_HEADERS} headers") from None
                raise RefusedError(400, "the request is not valid HTTP/1.1") from None
            if not self._head_room:
                raise RefusedError(
                    414 if len(self._url) > MAX_HEAD_BYTES // 2 else 431,
                    f"the URL and the headers together hold at most {MAX_HEAD_BYTES} bytes",
                )

    def close(self) -> None:
        """httptools' parser and this object refer to each other, and cycles are seldom collected."""
        del self._parser, self._on_request

    def on_message_begin(self) -> None:
        self._url, self._headers, self._header_count, self.is_in_head = b"", {}, 0, True
        self.heads_begun += 1

    def on_url(self, part: bytes) -> None:
        self._url += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self._header_count += 1
        if self._header_count > MAX_HEADERS:
            raise ValueError("too many headers")  # stops the parser
        if self.is_in_head:  # A trailer must not pass for a header, which a proxy would have checked.
            self._headers.setdefault(name.lower(), value.rstrip(b" \t"))

    def on_headers_complete(self) -> None:
        parser, headers = self._parser, self._headers
        self.is_in_head, self._head_room = False, MAX_HEAD_BYTES
        method, version = parser.get_method(), parser.get_http_version()
        if b"upgrade" in headers and parser.should_upgrade():
            lines = b"".join(b"%b:%b\r\n" % header for header in headers.items() if header[0] != b"upgrade")
            self._head_without_upgrade = b"%b %b HTTP/%b\r\n%b\r\n" % (
                method,
                self._url,
                version.encode(),
                lines,
            )
            return
        url = parse_url(self._url)
        self.unfinished = Exchange(
            self._channel,
            method.decode(),
            (url.path or b"/").decode("ascii"),
            url.query or b"",
            headers,
            is_http_1_0=version == "1.0",
            keep_alive=parser.should_keep_alive(),
        )
        self._on_request(self.unfinished)

    def on_body(self, part: bytes) -> None:
        self._head_room = MAX_HEAD_BYTES
        if self.unfinished:
            self.unfinished.add_to_body(part)

    def on_message_complete(self) -> None:
        self._head_room = MAX_HEAD_BYTES
        if exchange := self.unfinished:
            self.unfinished, exchange.is_whole = None, True
            exchange.wake()

    def _new_parser(self) -> HttpRequestParser:
        parser = HttpRequestParser(self)
        # A request that says `connection: close` is answered even if more bytes follow it.
        parser.set_dangerous_leniencies(lenient_data_after_close=True)
        return parser
