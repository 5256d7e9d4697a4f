"""How a retained event is encoded. A busy board has billions of them, so every byte counts."""

import re
from typing import NamedTuple, TypeAlias
from uuid import UUID

import msgspec
from msgspec.structs import astuple

EventKey: TypeAlias = tuple[str, str]
"""(event id, player)."""
Payload: TypeAlias = tuple[int, int, int | None, int | None, str | None, int | None, bool]
"""(kind, scaled amount, Unix time as given, subscore, windows it missed, version, whether it was stale)."""

VALUE, DELTA, MOVE = range(3)
"""The kinds of event, which the field `is_delta` holds."""

_TEXT, _EVEN_HEX, _ODD_HEX, _UUID = "00", "01", "02", "03"
_is_hex = re.compile("[0-9a-f]+").fullmatch
_is_uuid = re.compile("[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}").fullmatch


class EventRow(NamedTuple):
    accepted_at: int
    """Unix time, rounded up to a second so that no event is forgotten early."""
    event_id: str
    is_delta: int
    amount: int | str
    """Scaled by the board's first `decimals`. It is text if they had changed by then."""
    time: int | None
    subscore: int | None
    missed: str | None
    version: int | None = None
    stale: bool = False


class StoredEvent(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    packed_id: bytes
    accepted_at: int
    is_delta: int
    amount: int | str
    time: int | None = None
    subscore: int | None = None
    missed: str | None = None
    version: int | None = None
    stale: bool = False

    def as_row(self) -> EventRow:
        return EventRow(self.accepted_at, unpack_id(self.packed_id), *astuple(self)[2:])


class RecentEvents(msgspec.Struct, array_like=True, gc=False):
    """What a player's row in `scores` holds. An event here overrules one with the same id in a chunk."""

    last_in_chunks: bytes
    """No packed id in the player's chunks sorts after this one, so a later id needs no search there."""
    events: list[StoredEvent]


encode = msgspec.msgpack.Encoder().encode
decode_recent = msgspec.msgpack.Decoder(RecentEvents).decode
decode_chunk = msgspec.msgpack.Decoder(list[StoredEvent]).decode


def pack_id(event_id: str) -> bytes:
    """Most ids are hexadecimal, and take half the room as bytes. The first byte tells how to read them."""
    if _is_hex(event_id):
        return bytes.fromhex(f"{_ODD_HEX}{event_id}0" if len(event_id) % 2 else _EVEN_HEX + event_id)
    if _is_uuid(event_id):
        return bytes.fromhex(_UUID + event_id.replace("-", ""))
    return bytes.fromhex(_TEXT) + event_id.encode()


def unpack_id(packed: bytes) -> str:
    kind, rest = packed[:1].hex(), packed[1:]
    if kind == _TEXT:
        return rest.decode()
    if kind == _UUID:
        return str(UUID(bytes=rest))
    return rest.hex()[:-1] if kind == _ODD_HEX else rest.hex()
