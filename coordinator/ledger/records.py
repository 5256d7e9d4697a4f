"""The values that the ledger stores, and how they are encoded in either database."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from coordinator.model.state import BoardState, Revision
from sharding.changes import Changes

decode_ints = msgspec.json.Decoder(list[int]).decode
decode_texts = msgspec.json.Decoder(list[str]).decode
_decode_keys = msgspec.msgpack.Decoder(tuple[list[int | None], list[int | None]]).decode
_decode_players = msgspec.msgpack.Decoder(list[str]).decode
decode_revisions = msgspec.json.Decoder(set[Revision]).decode
_decode_state = msgspec.json.Decoder(BoardState).decode


class LeaseRecord(NamedTuple):
    name: str
    holder: str
    job: str
    pin: int
    """The log must keep the changes after this position."""
    done: int = 0
    total: int = 0


class Checkpoint(NamedTuple):
    """A board's histogram sketch."""

    position: int
    counted_at: int
    """The position at which the scores were last counted in full."""
    sketch: bytes


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def decode_state(text: str | None) -> BoardState | None:
    return _decode_state(text) if text else None


def encode_changes(changes: Changes) -> tuple[bytes, bytes]:
    """The keys and the players are encoded apart, because the histogram reads only the keys."""
    encode = msgspec.msgpack.encode
    return encode((changes.old_keys, changes.new_keys)), encode(changes.players)


def decode_changes(rows: Iterable[tuple[int, bytes, bytes | None]], after: int, limit: int) -> Changes:
    """Joins rows of (last position, keys, players) until they hold `limit` changes."""
    players: list[str] = []
    old_keys: list[int | None] = []
    new_keys: list[int | None] = []
    last = after
    for last, keys, ids in rows:  # noqa: B007
        old, new = _decode_keys(keys)
        old_keys += old
        new_keys += new
        players += [""] * len(new) if ids is None else _decode_players(ids)
        if len(players) >= limit:
            break
    return Changes(last - len(players), players, old_keys, new_keys)
