"""Writes answers as JSON. A decimal score is a JSON number with exactly its digits."""

from collections.abc import Mapping
from typing import NotRequired, TypedDict

import msgspec
from starlette.responses import Response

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
    405: "UNIMPLEMENTED",
    408: "DEADLINE_EXCEEDED",
    413: "RESOURCE_EXHAUSTED",
    414: "RESOURCE_EXHAUSTED",
    415: "INVALID_ARGUMENT",
    431: "RESOURCE_EXHAUSTED",
}
"""The codes of the refusals for which HTTP has a status of its own."""
_HEADERS = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}}


class Cause(TypedDict):
    """`code` is the name of a gRPC status. `message` is for people.

    With `NOT_FOUND`, `missing` is what was not found: `route`, `board`, `window`, `player`, `profile`,
    `rank`, `match`, `contest` or `team`. More kinds may be added.
    """

    code: str
    message: str
    missing: NotRequired[str]


class Error(TypedDict):
    error: Cause


def json_response(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(ENCODER.encode(content), status, headers, "application/json")


def error_object(code: str, message: str) -> Error:
    return {"error": {"code": code, "message": message}}


def error_body(error: ShardboardError) -> Error:
    body = error_object(error.code, str(error))
    if isinstance(error, NotFoundError) and error.missing:
        body["error"]["missing"] = error.missing
    return body


def error_response(error: ShardboardError) -> Response:
    status = HTTP_STATUS.get(error.code, 500)
    return json_response(error_body(error), status, _HEADERS.get(status))
