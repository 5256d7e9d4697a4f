"""Refuses JSON with too many items before it is decoded, since a tiny item grows 30 times as an object."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from msgspec import Raw, inspect

from shardboard.contests.limits import MAX_TEAM_SIZE
from shardboard.errors import InvalidArgumentError
from shardboard.limits import MAX_BATCH

# Both lie above what any route takes, so a list that is a little too long gets its route's own error.
_MAX_ITEMS = 2 * MAX_BATCH
"""In the lists and objects that are the body's fields, together."""
_MAX_NESTED_ITEMS = (MAX_TEAM_SIZE + 1) * MAX_BATCH
"""At each level below those. The most that is valid is the athletes of a batch of teams."""

_CHUNK_BYTES = 2**16
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
_DEPTH_CHANGE = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


def check_item_count(data: bytes | Raw, shape: type) -> None:
    """Counts commas, level by level. What `shape` leaves as `Raw` is counted when it is decoded in turn."""
    if len(data) <= _MAX_ITEMS:
        return
    # Level 1 is the body's own fields, of which the decoder keeps only those that it knows.
    counts = dict.fromkeys(range(2, _decoded_levels(shape) + 1), 0)
    if not counts:
        return
    for levels in _comma_levels(memoryview(data)):
        for level in counts:
            counts[level] += int(np.count_nonzero(levels == level))
            if counts[level] > (_MAX_ITEMS if level == 2 else _MAX_NESTED_ITEMS):
                raise InvalidArgumentError(
                    f"too many items in the body's lists or objects; a batch holds at most {MAX_BATCH} items"
                )


def _comma_levels(text: memoryview) -> Iterator[np.ndarray]:
    """How deeply each comma outside a string is nested, for one chunk of the text at a time."""
    depth, in_string, open_escape = 0, False, b""
    for start in range(0, len(text), _CHUNK_BYTES):
        chunk = (open_escape + text[start : start + _CHUNK_BYTES]).replace(b"\\\\", b"")
        open_escape = b"\\" if chunk.endswith(b"\\") else b""
        marks = np.frombuffer(chunk.replace(b'\\"', b"").translate(None, _NOT_STRUCTURE), np.uint8)
        if not len(marks):
            continue
        quoted = np.logical_xor.accumulate(marks == ord('"')) ^ in_string
        marks = marks * ~quoted
        depths = depth + np.cumsum(_DEPTH_CHANGE.take(marks), dtype=np.int32)
        depth, in_string = int(depths[-1]), bool(quoted[-1])
        yield depths[marks == ord(",")]


@cache
def _decoded_levels(shape: type) -> int:
    return _levels(inspect.type_info(shape))


def _levels(kind: inspect.Type) -> int:
    match kind:
        case inspect.StructType(fields=fields):
            return 1 + max((_levels(field.type) for field in fields), default=0)
        case inspect.CollectionType(item_type=inner) | inspect.DictType(value_type=inner):
            return 1 + _levels(inner)
        case inspect.UnionType(types=members):
            return max(map(_levels, members))
        case inspect.Metadata(type=inner):
            return _levels(inner)
    return 0
