"""Writes answers as JSON. A decimal score is a JSON number with exactly its digits."""

from collections.abc import Mapping
from typing import cast

import msgspec
from starlette.responses import Response

from coordinator.api import http_answers as answers
from shardboard import types, view_types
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


def json_response(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(ENCODER.encode(content), status, headers, "application/json")


def error_object(code: str, message: str) -> answers.Error:
    return {"error": {"code": code, "message": message}}


def error_body(error: ShardboardError) -> answers.Error:
    body = error_object(error.code, str(error))
    if isinstance(error, NotFoundError) and error.missing:
        body["error"]["missing"] = error.missing
    return body


def error_response(error: ShardboardError) -> Response:
    status = HTTP_STATUS.get(error.code, 500)
    return json_response(error_body(error), status, _HEADERS.get(status))


def entry_object(entry: types.Entry | types.Standing) -> answers.Entry:
    fields: answers.Entry = {"player_id": entry.player_id, "score": entry.score, "rank": entry.rank}
    if entry.subscore is not None:
        fields["subscore"] = entry.subscore
    if entry.time is not None:
        fields["time"] = entry.time
    if entry.profile is not None:
        fields["profile"] = entry.profile
    return fields


def page_object(page: types.Page) -> answers.Page:
    return {
        "entries": list(map(entry_object, page.entries)),
        "total": page.total,
        "next_cursor": page.next_cursor,
        "prev_cursor": page.prev_cursor,
        "exact": page.exact,
        "window": page.window,
    }


def ranked_object(ranked: types.Standing | types.ScoreStanding) -> answers.ScoreStanding:
    return {
        "score": ranked.score,
        "rank": ranked.rank,
        "total": ranked.total,
        "exact": ranked.exact,
        "rank_low": ranked.rank_low,
        "rank_high": ranked.rank_high,
        "top_percent": ranked.top_percent,
        "label": ranked.label,
    }


def standing_object(standing: types.Standing) -> answers.Standing:
    fields = cast("answers.Standing", {**entry_object(standing), **ranked_object(standing)})
    if standing.neighbours is not None:
        fields["neighbours"] = list(map(entry_object, standing.neighbours))
    return fields


def friend_object(friend: view_types.Friend) -> answers.Friend:
    standing = standing_object(friend.standing)
    return {"player_id": friend.player_id, "score": friend.score, "rank": friend.rank, "standing": standing}
