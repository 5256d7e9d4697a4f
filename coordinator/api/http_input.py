"""Reads paths, queries and JSON bodies strictly. A score stays the text it was sent as."""

import re
from typing import TypeVar
from urllib.parse import parse_qsl, unquote

import msgspec
from msgspec import Raw, Struct
from starlette.exceptions import HTTPException
from starlette.requests import Request

from shardboard.errors import InvalidArgumentError
from shardboard.events import Row, check_id
from shardboard.limits import MAX_MESSAGE_BYTES, MAX_NUMBER_CHARS
from shardboard.types import Keep, Layout, Mode, Order, Ties

Shape = TypeVar("Shape")

_NULL = Raw(b"null")


class Strict(Struct, forbid_unknown_fields=True):
    """A misspelt field is refused, not ignored. By itself, a body or query with no fields."""


class BoardBody(Strict):
    name: str
    layout: Layout | None = None
    shards: int | None = None
    order: Order | None = None
    keep: Keep | None = None
    ties: Ties | None = None
    subscore_order: Order | None = None
    decimals: int | None = None
    max_score: Raw = _NULL
    epoch: str | None = None
    exact_top: int | None = None


class EventBody(Strict):
    player_id: str
    delta: Raw = _NULL
    value: Raw = _NULL
    event_id: str | None = None
    time: str | None = None
    subscore: Raw = _NULL


class MaybeBatchBody(Struct):
    events: Raw = _NULL


class BatchBody(Strict):
    events: list[Raw]


class RanksBody(Strict):
    player_ids: list[str]
    mode: Mode | None = None


class RebuildBody(Strict):
    in_place: bool = False


class ReshardBody(Strict):
    layout: Layout | None = None
    shards: int | None = None


class RebalanceBody(Strict):
    dry_run: bool = False


class TopQuery(Strict):
    limit: int = 10
    cursor: str | None = None
    from_rank: int | None = None
    fresh: bool = False


class PlayerQuery(Strict):
    mode: Mode = "auto"
    around: int | None = None


class RankForScoreQuery(Strict):
    score: str
    mode: Mode = "auto"


class ScoreForRankQuery(Strict):
    rank: int | None = None
    top_percent: str | None = None
    mode: Mode = "auto"


def read_path(request: Request, name: str) -> str:
    """Routes match the path as it was sent, so that `%2F` in an id is not a separator."""
    try:
        return unquote(request.path_params[name], errors="strict")
    except UnicodeDecodeError:
        raise InvalidArgumentError(f"{name} in the path is not valid UTF-8") from None


def read_query(request: Request, shape: type[Shape]) -> Shape:
    try:
        pairs = parse_qsl(request.scope["query_string"].decode(), keep_blank_values=True, errors="strict")
        if len(fields := dict(pairs)) < len(pairs):
            raise InvalidArgumentError("bad query: a parameter is given twice")
        return msgspec.convert(fields, shape, strict=False)
    except (msgspec.ValidationError, UnicodeDecodeError) as error:
        raise InvalidArgumentError(f"bad query: {error!s:.200}") from None


def read_timeout_s(request: Request) -> float | None:
    """HTTP has no deadlines of its own."""
    text = request.headers.get("shardboard-timeout")
    if text is not None and not re.fullmatch(r"[0-9]{1,8}(\.[0-9]{1,9})?", text):
        raise InvalidArgumentError("Shardboard-Timeout must be a number of seconds, such as 0.25")
    return None if text is None else float(text)


async def read_body(request: Request) -> bytes:
    """The body of a POST. An empty one counts as `{}`."""
    # A browser sends this type to another origin only after a preflight, which we never grant.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "a POST needs the header Content-Type: application/json")
    parts, size = [], 0
    async for part in request.stream():
        size += len(part)
        if size > MAX_MESSAGE_BYTES:
            raise HTTPException(413, f"a body holds at most {MAX_MESSAGE_BYTES} bytes")
        parts.append(part)
    return b"".join(parts) or b"{}"


def decode(data: bytes | Raw, shape: type[Shape]) -> Shape:
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidArgumentError(f"bad JSON: {error!s:.200}") from None
    except RecursionError:
        raise InvalidArgumentError("bad JSON: nested too deeply") from None


def number(raw: Raw, what: str) -> str | None:
    """The digits of a JSON number, or None for null."""
    token = bytes(raw)
    if token == b"null":
        return None
    if token[0] not in b"-0123456789" or len(token) > MAX_NUMBER_CHARS:
        raise InvalidArgumentError(f"{what} must be a JSON number of at most {MAX_NUMBER_CHARS} characters")
    return token.decode()


def read_event(data: bytes | Raw) -> Row:
    event = decode(data, EventBody)
    delta, value = number(event.delta, "delta"), number(event.value, "value")
    amount = delta or value
    if not amount or (delta and value):
        raise InvalidArgumentError("an event needs either a delta or a value")
    # In a row, "" means absent.
    if event.event_id is not None:
        check_id(event.event_id, "event_id")
    if event.time == "":
        raise InvalidArgumentError("time must not be empty")
    subscore = number(event.subscore, "subscore")
    return event.player_id, amount, value is None, event.event_id or "", event.time or "", subscore or "", ""
