"""Packed hashes of player -> key, which grow one bucket at a time by linear hashing.

Redis stores a hash of up to 512 short fields as one flat array, at a few bytes over its content.
A bucket holds up to twice the mean, so a mean of 160 stays well inside that.
"""

from collections.abc import Iterable
from hashlib import sha1

PLAYERS_PER_BUCKET = 160


def buckets_for(players: int) -> int:
    return -(-players // PLAYERS_PER_BUCKET)


def bucket_indexes(players: Iterable[str], buckets: int) -> list[int]:
    """SHA-1 is the one hash that Lua has too, for when it splits a bucket."""
    mask = (1 << (buckets - 1).bit_length()) - 1
    indexes = [int.from_bytes(sha1(player.encode()).digest()[:4]) & mask for player in players]
    return [index if index < buckets else index & (mask >> 1) for index in indexes]


def split_pairs(buckets: int, more: int) -> list[int]:
    """For each new bucket, the one it is split from and then itself."""
    news = range(buckets, buckets + more)
    return [index for new in news for index in (new - (1 << (new.bit_length() - 1)), new)]
