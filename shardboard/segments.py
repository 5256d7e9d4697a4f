"""Segment names, and an event's segments as one text. Not public API."""

import re
from collections.abc import Mapping

from shardboard.errors import InvalidArgumentError
from shardboard.limits import MAX_SEGMENT_VALUE_BYTES, MAX_SEGMENTS

_KEY = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,31}")
_NOT_TEXT = re.compile("[\0-\x1f\ud800-\udfff]")


def _check(key: str, value: str) -> None:
    if not isinstance(key, str) or not _KEY.fullmatch(key):
        raise InvalidArgumentError(
            f"a segment's key is 1 to 32 ASCII letters, digits and _ . - and {key!r:.40} is not"
        )
    if not isinstance(value, str) or _NOT_TEXT.search(value) or len(value.encode()) > MAX_SEGMENT_VALUE_BYTES:
        raise InvalidArgumentError(
            f"the value of segment {key} must be text of at most {MAX_SEGMENT_VALUE_BYTES} bytes, "
            "with no control characters"
        )


def check_segment_count(count: int) -> None:
    if count > MAX_SEGMENTS:
        raise InvalidArgumentError(f"a player can be in at most {MAX_SEGMENTS} segments")


def check_segment_name(name: str) -> None:
    key, _, value = name.partition("=") if isinstance(name, str) else ("", "", "")
    if not value:
        raise InvalidArgumentError(f"a segment is named as key=value, such as region=eu, not {name!r:.80}")
    _check(key, value)


def segments_text(segments: Mapping[str, str]) -> str:
    if not isinstance(segments, Mapping):
        raise InvalidArgumentError('segments must be a mapping, such as {"region": "eu"}')
    check_segment_count(len(segments))
    for key, value in segments.items():
        _check(key, value)
    return "\n".join(map("=".join, segments.items()))


def parse_segments(text: str) -> dict[str, str]:
    lines = text.split("\n", MAX_SEGMENTS)
    check_segment_count(len(lines))
    segments = {}
    for key, equals, value in (line.partition("=") for line in lines):
        if not equals or key in segments:
            raise InvalidArgumentError("segments must be key=value lines, with each key once")
        _check(key, value)
        segments[key] = value
    return segments
