"""Page cursors: a point in the standings and a direction, signed so that they stay opaque."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress

import msgspec

from shardboard.errors import InvalidArgumentError
from sharding.keys import Point

_SIGNATURE_BYTES = 12
_MAX_CHARS = 512
_FORMAT = "1"  # also keeps a cursor from starting with a dash, which would read as a flag


def encode_cursor(secret: bytes, point: Point, *, forward: bool) -> str:
    body = msgspec.msgpack.encode((point, forward))
    signature = hmac.digest(secret, body, "sha256")[:_SIGNATURE_BYTES]
    return _FORMAT + urlsafe_b64encode(signature + body).decode().rstrip("=")


def decode_cursor(secret: bytes, cursor: str) -> tuple[Point, bool]:
    if isinstance(cursor, str) and len(cursor) <= _MAX_CHARS and cursor.isascii():
        with suppress(ValueError, msgspec.MsgspecError):
            body = urlsafe_b64decode(cursor[1:] + "==")[_SIGNATURE_BYTES:]
            point, forward = msgspec.msgpack.decode(body, type=tuple[Point, bool])
            if hmac.compare_digest(cursor, encode_cursor(secret, point, forward=forward)):
                return point, forward
    raise InvalidArgumentError("the cursor did not come from this board")
