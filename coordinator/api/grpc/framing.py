"""How gRPC puts messages, deadlines and statuses into HTTP/2.

https://github.com/grpc/grpc/blob/master/doc/PROTOCOL-HTTP2.md
"""

import struct
import zlib
from functools import lru_cache
from typing import TypeAlias
from urllib.parse import quote

from grpc import StatusCode

from shardboard.errors import InvalidArgumentError, ResourceExhaustedError, ShardboardError
from shardboard.limits import MAX_MESSAGE_BYTES
from shardboard.wire import CODE_TRAILER

Headers: TypeAlias = tuple[tuple[bytes, bytes], ...]

CONTENT_TYPE = b"application/grpc"
BARE_HEADERS = (b":status", b"200"), (b"content-type", CONTENT_TYPE)
RESPONSE_HEADERS = *BARE_HEADERS, (b"grpc-accept-encoding", b"identity,deflate,gzip")
OK = ((b"grpc-status", b"0"),)

_PREFIX = struct.Struct(">?I")  # whether the message is compressed, and its length
_ZLIB_FORMATS = {b"deflate": zlib.MAX_WBITS, b"gzip": 16 + zlib.MAX_WBITS}
_SECONDS = {b"H": 3600, b"M": 60, b"S": 1, b"m": 1e-3, b"u": 1e-6, b"n": 1e-9}
_MAX_TIMEOUT_DIGITS = 9  # The protocol says 8, but some clients round up to one more.
# A status travels in a header, and clients refuse headers over 8 KiB.
_MAX_DETAIL_CHARS = 500
_UNESCAPED = bytes(range(0x20, 0x7F)).replace(b"%", b"")


class UnimplementedError(ShardboardError):
    code = "UNIMPLEMENTED"


def framed(message: bytes) -> bytes:
    return _PREFIX.pack(False, len(message)) + message


def take_message(received: bytearray, encoding: bytes) -> bytes | None:
    """Removes the first message from `received`, or returns None if it has not all arrived."""
    if len(received) < _PREFIX.size:
        return None
    is_compressed, length = _PREFIX.unpack_from(received)
    if length > MAX_MESSAGE_BYTES:
        raise _too_large()
    end = _PREFIX.size + length
    if len(received) < end:
        return None
    message = bytes(memoryview(received)[_PREFIX.size : end])
    del received[:end]
    return _decompressed(message, encoding) if is_compressed else message


def _decompressed(message: bytes, encoding: bytes) -> bytes:
    if encoding not in _ZLIB_FORMATS:
        raise UnimplementedError("a request can be compressed only with gzip or deflate")
    inflater = zlib.decompressobj(_ZLIB_FORMATS[encoding])
    try:
        message = inflater.decompress(message, MAX_MESSAGE_BYTES + 1)
    except zlib.error:
        raise InvalidArgumentError(f"the request is not valid {encoding.decode()}") from None
    if len(message) > MAX_MESSAGE_BYTES:
        raise _too_large()
    if not inflater.eof or inflater.unused_data:
        raise InvalidArgumentError(f"the request is not one whole {encoding.decode()} stream")
    return message


def _too_large() -> ResourceExhaustedError:
    return ResourceExhaustedError(f"a request holds at most {MAX_MESSAGE_BYTES} bytes")


def timeout_seconds(header: bytes) -> float:
    amount, unit = header[:-1], header[-1:]
    if not (amount.isdigit() and len(amount) <= _MAX_TIMEOUT_DIGITS and unit in _SECONDS):
        raise InvalidArgumentError("grpc-timeout must be a whole number and a unit, such as 250m")
    return int(amount) * _SECONDS[unit]


def status_trailers(code: str, detail: str) -> Headers:
    # HTTP/2 allows no space at either end of a value.
    escaped = quote(detail.strip(), _UNESCAPED, errors="replace")
    return (b"grpc-status", b"%d" % StatusCode[code].value[0]), (b"grpc-message", escaped.encode())


def error_trailers(error: ShardboardError) -> Headers:
    return _error_trailers(error.code, str(error)[:_MAX_DETAIL_CHARS])


@lru_cache(maxsize=64)  # An overloaded server gives the same refusal over and over.
def _error_trailers(code: str, detail: str) -> Headers:
    return *status_trailers(code, detail), (CODE_TRAILER.encode(), code.encode())
