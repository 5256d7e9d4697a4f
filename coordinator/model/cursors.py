"""Page cursors: a point in the standings and a direction, signed so that they stay opaque."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from typing import NamedTuple

import msgspec

from shardboard.errors import InvalidArgumentError
from sharding.keys import Point

_SIGNATURE_BYTES = 12
_MAX_CHARS = 512
_FORMAT = "1"  # also keeps a cursor from starting with a dash, which would read as a flag


class Cursor(NamedTuple):
    point: Point
    forward: bool
    packing: int = 0
    """The number of the packing that the point's key is in."""


def encode_cursor(secret: bytes, point: Point, *, forward: bool, packing: int = 0) -> str:
    body = msgspec.msgpack.encode((point, forward, packing) if packing else (point, forward))
    signature = hmac.digest(secret, body, "sha256")[:_SIGNATURE_BYTES]
    return _FORMAT + urlsafe_b64encode(signature + body).decode().rstrip("=")


def decode_cursor(secret: bytes, cursor: str) -> Cursor:
    if isinstance(cursor, str) and len(cursor) <= _MAX_CHARS and cursor.isascii():
        with suppress(ValueError, msgspec.MsgspecError):
            body = urlsafe_b64decode(cursor[1:] + "==")[_SIGNATURE_BYTES:]
            point, forward, packing = found = msgspec.msgpack.decode(body, type=Cursor)
            if hmac.compare_digest(cursor, encode_cursor(secret, point, forward=forward, packing=packing)):
                return found
    raise InvalidArgumentError("the cursor did not come from this board")
