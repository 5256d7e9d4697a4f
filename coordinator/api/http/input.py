"""Reads paths, queries and JSON bodies strictly. A score stays the text it was sent as."""

import re
from typing import TypeVar
from urllib.parse import parse_qsl, unquote

import msgspec
from msgspec import Raw, Struct

from coordinator.api.http.items import check_item_count
from shardboard.errors import InvalidArgumentError
from shardboard.limits import MAX_NUMBER_CHARS
from shardboard.metadata import compact_metadata

Shape = TypeVar("Shape")

NULL = Raw(b"null")
BODY_METHODS = ("POST", "PUT", "PATCH")


class Strict(Struct, forbid_unknown_fields=True):
    """A misspelt field is refused, not ignored. By itself, a body or query with no fields."""


def read_path(sent: str, name: str, kind: type) -> str | int:
    """Routes match the path as it was sent, so that `%2F` in an id is not a separator."""
    try:
        text = unquote(sent, errors="strict")
    except UnicodeDecodeError:
        raise InvalidArgumentError(f"{name} in the path is not valid UTF-8") from None
    if kind is int and not re.fullmatch(r"[0-9]{1,19}", text):
        raise InvalidArgumentError(f"{name} in the path must be a whole number, not {text!r:.40}")
    return int(text) if kind is int else text


def read_query(query: bytes, shape: type[Shape]) -> Shape:
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
        if len(fields := dict(pairs)) < len(pairs):
            raise InvalidArgumentError("bad query: a parameter is given twice")
        return msgspec.convert(fields, shape, strict=False)
    except (msgspec.ValidationError, UnicodeDecodeError) as error:
        raise InvalidArgumentError(f"bad query: {error!s:.200}") from None


def read_timeout_s(text: str) -> float:
    """HTTP has no deadlines of its own."""
    if not re.fullmatch(r"[0-9]{1,8}(\.[0-9]{1,9})?", text):
        raise InvalidArgumentError("Shardboard-Timeout must be a number of seconds, such as 0.25")
    return float(text)


def decode(data: bytes | Raw, shape: type[Shape]) -> Shape:
    check_item_count(data, shape)
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidArgumentError(f"bad JSON: {error!s:.200}") from None
    except RecursionError:
        raise InvalidArgumentError("bad JSON: nested too deeply") from None


def number(raw: Raw, what: str) -> str | None:
    """The digits of a JSON number, or None for null."""
    if raw is NULL:
        return None
    token = bytes(raw)
    if token == b"null":
        return None
    if token[0] not in b"-0123456789" or len(token) > MAX_NUMBER_CHARS:
        raise InvalidArgumentError(f"{what} must be a JSON number of at most {MAX_NUMBER_CHARS} characters")
    return token.decode()


def metadata_json(raw: Raw) -> str:
    """The compact text of an event's metadata, or "" for null."""
    return "" if raw == NULL else compact_metadata(raw)
