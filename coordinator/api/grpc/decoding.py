"""Decodes a request, unless it holds more items than any call takes.

Two bytes on the wire can become a hundred in memory, and protobuf has no limit on items. So the fields of a
large request are counted first, in its encoded form: https://protobuf.dev/programming-guides/encoding/
"""

from functools import cache
from typing import Any, NamedTuple

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError, Message

from shardboard.errors import InvalidArgumentError
from shardboard.limits import MAX_BATCH

MAX_VALUES = 500_000
"""In one request, at any depth. The fullest valid request, 10,000 teams of 32 athletes, has 380,000."""

# Counting is slower than decoding, and a request of this size decodes small whatever it holds.
_UNCOUNTED_BYTES = 2**20

_VARINT, _LENGTH_PREFIXED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_MAX_VARINT_BYTES = 10
_CONTINUATION_BYTES = bytes(range(0x80, 0x100))


class _Field(NamedTuple):
    name: str
    is_number: bool
    fields: "dict[int, _Field] | None"


_UNKNOWN = _Field("an unknown field", False, None)


def decode(request_type: type[Message], data: bytes) -> Message:
    try:
        if len(data) > _UNCOUNTED_BYTES:
            _count(data, 0, len(data), _fields_of(request_type.DESCRIPTOR), MAX_VALUES)
        return request_type.FromString(data)
    except (DecodeError, IndexError):
        raise InvalidArgumentError(f"the request is not a valid {request_type.DESCRIPTOR.name}") from None


@cache
def _fields_of(message: Any) -> dict[int, _Field]:
    texts = (FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_BYTES)
    return {
        field.number: _Field(
            field.name,
            is_number=not field.message_type and field.type not in texts,
            fields=field.message_type and _fields_of(field.message_type),
        )
        for field in message.fields
    }


def _count(data: bytes, at: int, end: int, fields: dict[int, _Field], room: int) -> int:
    """Takes the values of the message in `data[at:end]` from `room`, and returns what is left."""
    items: dict[int, int] = {}
    while at < end:
        tag, at = _varint(data, at)
        number, wire_type = tag >> 3, tag & 7
        room -= 1
        if wire_type == _LENGTH_PREFIXED:
            length, start = _varint(data, at)
            at = start + length
            name, is_number, inner = fields.get(number, _UNKNOWN)
            items[number] = count = items.get(number, 0) + 1
            if count > MAX_BATCH:
                raise InvalidArgumentError(f"a list holds at most {MAX_BATCH} items, and {name} has more")
            if inner:
                room = _count(data, start, at, inner, room)
            elif is_number:
                # In a packed list, each number has exactly one byte that is not a continuation.
                enough = min(at, start + MAX_VALUES * _MAX_VARINT_BYTES)
                room -= len(data[start:enough].translate(None, _CONTINUATION_BYTES))
        elif wire_type == _VARINT:
            _, at = _varint(data, at)
        elif wire_type in _FIXED_BYTES:
            at += _FIXED_BYTES[wire_type]
        else:
            raise DecodeError
        if room < 0:
            raise InvalidArgumentError(f"a request holds at most {MAX_VALUES:,} values in all")
    if at > end:
        raise DecodeError
    return room


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number at `at`, and the position after it."""
    if data[at] < 0x80:
        return data[at], at + 1
    value = 0
    for size in range(_MAX_VARINT_BYTES):
        byte = data[at + size]
        value |= (byte & 0x7F) << 7 * size
        if byte < 0x80:
            return value, at + size + 1
    raise DecodeError
