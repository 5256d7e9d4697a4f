"""An event's metadata as JSON text, the form in which it travels and is stored. Not public API."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec

from shardboard.errors import InvalidArgumentError
from shardboard.limits import MAX_METADATA_BYTES, MAX_METADATA_DEPTH

# Spaces and escapes make a text longer than its compact form, but no sender needs this many.
_MAX_SENT_BYTES = 16 * MAX_METADATA_BYTES
_TOO_LONG = f"metadata must be at most {MAX_METADATA_BYTES:,} bytes as compact JSON"
_TOO_DEEP = f"metadata must be nested at most {MAX_METADATA_DEPTH} levels deep"

read_metadata = msgspec.json.Decoder(dict[str, Any]).decode


def metadata_text(metadata: Mapping[str, Any]) -> str:
    if not isinstance(metadata, Mapping):
        raise InvalidArgumentError('metadata must be a mapping, such as {"replay": "r1"}')
    try:  # msgspec would write a NaN as null.
        return compact_metadata(json.dumps(dict(metadata), allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"metadata cannot be written as JSON: {error!s:.100}") from None


def compact_metadata(sent: str | msgspec.Raw) -> str:
    """Checks a JSON text, and writes it again without spaces or needless escapes."""
    if len(sent) > _MAX_SENT_BYTES:
        raise InvalidArgumentError(_TOO_LONG)
    try:
        metadata = read_metadata(sent)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InvalidArgumentError(f"metadata must be a JSON object: {error!s:.100}") from None
    except RecursionError:
        raise InvalidArgumentError(_TOO_DEEP) from None
    _check_depth(metadata)
    if len(compact := msgspec.json.encode(metadata)) > MAX_METADATA_BYTES:
        raise InvalidArgumentError(f"{_TOO_LONG}, not {len(compact):,}")
    return compact.decode()


def _check_depth(metadata: dict[str, Any]) -> None:
    """Many JSON parsers limit nesting, so one player's deep metadata could make a whole page unreadable."""
    level: list[Any] = [metadata]
    for _ in range(MAX_METADATA_DEPTH):
        inner = (each for outer in level for each in (outer.values() if isinstance(outer, dict) else outer))
        if not (level := [each for each in inner if isinstance(each, dict | list)]):
            return
    raise InvalidArgumentError(_TOO_DEEP)
