"""Writes answers as JSON. A decimal score is a JSON number with exactly its digits."""

from http import HTTPStatus
from typing import NamedTuple, NotRequired, TypedDict

import msgspec

from shardboard.errors import NotFoundError, ShardboardError

ENCODER = msgspec.json.Encoder(decimal_format="number")

HTTP_STATUS = {
    "INVALID_ARGUMENT": 400,
    "OUT_OF_RANGE": 400,
    "FAILED_PRECONDITION": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
    "RESOURCE_EXHAUSTED": 429,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}
REFUSAL_CODES = {
    400: "INVALID_ARGUMENT",
    405: "UNIMPLEMENTED",
    408: "DEADLINE_EXCEEDED",
    413: "RESOURCE_EXHAUSTED",
    414: "RESOURCE_EXHAUSTED",
    415: "INVALID_ARGUMENT",
    429: "RESOURCE_EXHAUSTED",
    431: "RESOURCE_EXHAUSTED",
}
"""The codes of the refusals that HTTP itself makes, by their status."""
_ERROR_HEADERS = {401: b"www-authenticate: Bearer\r\n", 429: b"retry-after: 1\r\n"}

JSON_TYPE = b"content-type: application/json\r\n"
NO_STORE = b"cache-control: no-store\r\n"
STATUS_LINES = {
    status.value: f"HTTP/1.1 {status.value} {status.phrase}\r\n".encode() for status in HTTPStatus
}


class Response(NamedTuple):
    """An answer that is ready to send, any number of times. `head` is the status line and header lines."""

    head: bytes
    body: bytes = b""


class RefusedError(Exception):
    """A request is refused for how it was sent, with one of the statuses of `REFUSAL_CODES`."""

    def __init__(self, status: int, message: str, headers: bytes = b"") -> None:
        super().__init__(message)
        self.status, self.code, self._headers = status, REFUSAL_CODES[status], headers

    def response(self) -> Response:
        headers = self._headers + _ERROR_HEADERS.get(self.status, b"")
        return json_response(error_object(self.code, str(self)), self.status, headers)


class Cause(TypedDict):
    """`code` is the name of a gRPC status. `message` is for people.

    With `NOT_FOUND`, `missing` is what was not found: `route`, `board`, `window`, `player`, `profile`,
    `rank`, `settlement`, `tier`, `match`, `contest` or `team`. More kinds may be added.
    """

    code: str
    message: str
    missing: NotRequired[str]


class Error(TypedDict):
    error: Cause


def response_of(body: bytes, headers: bytes, status: int = 200) -> Response:
    """`headers` are whole lines. They must say what a cache may do with the answer."""
    return Response(b"%b%bcontent-length: %d\r\n" % (STATUS_LINES[status], headers, len(body)), body)


def json_response(content: object, status: int = 200, headers: bytes = b"") -> Response:
    return response_of(ENCODER.encode(content), JSON_TYPE + NO_STORE + headers, status)


def error_object(code: str, message: str) -> Error:
    return {"error": {"code": code, "message": message}}


def error_body(error: ShardboardError) -> Error:
    body = error_object(error.code, str(error))
    if isinstance(error, NotFoundError) and error.missing:
        body["error"]["missing"] = error.missing
    return body


def error_response(error: ShardboardError) -> Response:
    status = HTTP_STATUS.get(error.code, 500)
    return json_response(error_body(error), status, _ERROR_HEADERS.get(status, b""))
