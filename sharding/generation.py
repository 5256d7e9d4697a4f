"""One complete set of a board's shards, and where they are placed."""

import secrets
from binascii import crc_hqx
from collections.abc import Sequence
from functools import cache
from itertools import count
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from shardboard.errors import FailedPreconditionError
from shardboard.types import Layout
from sharding.keys import END, START, Point

KEY_FORMAT = 1
SLOTS = 16_384


class Generation(Struct, frozen=True, kw_only=True):
    """Its random id is in every key, so no two builds, boards or ledgers ever share one."""

    format: int
    id: str
    layout: Layout
    tags: tuple[str, ...]
    """Each shard's hash tag."""
    exact_top: int
    bounds: tuple[Point, ...] = ()
    """Range layout: the first point of each band."""
    versions: tuple[int, ...] = ()
    """Range layout: the log position at which each band's bounds last changed."""

    @property
    def shards(self) -> int:
        return len(self.tags)

    @property
    def shape(self) -> tuple[Layout, int]:
        return self.layout, self.shards

    def check_format(self) -> None:
        if self.format > KEY_FORMAT:
            raise FailedPreconditionError(
                f"the board's Redis keys have format {self.format}, and this version of Shardboard "
                f"reads up to {KEY_FORMAT}: upgrade it"
            )


def new_generation(layout: Layout, shards: int, exact_top: int, slots: Sequence[int]) -> Generation:
    """`slots` lists the cluster's slots primary by primary, so that equal steps load them evenly."""
    offset = secrets.randbelow(len(slots))
    chosen = (slots[(offset + shard * len(slots) // shards) % len(slots)] for shard in range(shards))
    banded = layout == "range"
    return Generation(
        format=KEY_FORMAT,
        id=_new_id(),
        layout=layout,
        tags=tuple(_tags()[slot] for slot in chosen),
        exact_top=exact_top,
        bounds=(START, *[END] * (shards - 1)) if banded else (),
        versions=(0,) * shards if banded else (),
    )


def renewed(generation: Generation) -> Generation:
    """The same shape and placement, under keys that do not exist yet."""
    return replace(generation, id=_new_id())


def _new_id() -> str:
    return secrets.token_urlsafe(6)


def home_shards(players: list[str], shards: int) -> list[int]:
    """The shard each player's id hashes to."""
    return [checksum % shards for checksum in map(crc32, map(str.encode, players))]


def slot_of(tag: str) -> int:
    return crc_hqx(tag.encode(), 0) % SLOTS


@cache
def _tags() -> dict[int, str]:
    """A short hash tag for every slot."""
    tags: dict[int, str] = {}
    candidates = map("{:x}".format, count())
    while len(tags) < SLOTS:
        tag = next(candidates)
        tags.setdefault(slot_of(tag), tag)
    return tags
