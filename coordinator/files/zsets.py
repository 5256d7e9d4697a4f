"""Reads the sorted sets of a user's live Redis, in steps so short that its own traffic never waits long."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import NamedTuple

from coordinator.base.urls import check_credentials_are_quoted
from shardboard.errors import InvalidArgumentError, NotFoundError
from shardboard.events import id_errors
from sharding.outside import OutsideRedis

STEP_MEMBERS = 1_000
BLOCK_MEMBERS = 50_000
_TIMEOUT_S = 60.0


class Members(NamedTuple):
    """A stretch of one sorted set."""

    key_number: int
    """From 1, in the order that the keys were named."""
    players: list[str]
    scores: list[float]
    unfit: dict[bytes, str]
    """The members that cannot be player ids, and why."""
    fraction_read: float
    """Of all the keys."""


class SortedSets:
    def __init__(self, redis: OutsideRedis, keys: Sequence[str]) -> None:
        self._redis = redis
        self.keys = list(dict.fromkeys(keys))

    async def size(self) -> int:
        """Raises for a key that is missing, which is more likely a slip than an empty leaderboard."""
        total = 0
        for name in self.keys:
            key = os.fsencode(name)
            kind, node = await self._redis.call(key, "TYPE", key)
            if kind == b"none":
                raise NotFoundError(f"Redis at {node} has no key {name!r}")
            if kind != b"zset":
                raise InvalidArgumentError(f"key {name!r} is a {kind.decode()}, not a sorted set")
            total += (await self._redis.call(key, "ZCARD", key)).value
        return total

    async def scan(self) -> AsyncIterator[Members]:
        """Gives at least once each member that is there throughout, with a score that it had meanwhile."""
        total, done = max(await self.size(), 1), 0
        for number, name in enumerate(self.keys, 1):
            async for pairs in self._scan_key(os.fsencode(name)):
                done += len(pairs) // 2
                yield _members(number, pairs, min(done / total, 1))

    async def scores(self, name: str, players: list[str]) -> list[float | None]:
        key, found = os.fsencode(name), []
        for at in range(0, len(players), STEP_MEMBERS):
            found += (await self._redis.call(key, "ZMSCORE", key, *players[at : at + STEP_MEMBERS])).value
        return [None if score is None else float(score) for score in found]

    async def _scan_key(self, key: bytes) -> AsyncIterator[list[bytes]]:
        """Yields members and scores in turn. Paging by rank would miss players who move past the page."""
        cursor, scanned_node, pairs = b"0", None, []
        while True:
            (following, found), node = await self._redis.call(
                key, "ZSCAN", key, cursor, "COUNT", STEP_MEMBERS
            )
            # After a failover or a slot's move the members lie in another order, so the scan starts again.
            has_moved = cursor != b"0" and node != scanned_node
            cursor, scanned_node = b"0" if has_moved else following, node
            is_done = cursor == b"0" and not has_moved
            pairs += found
            if is_done or len(pairs) >= 2 * BLOCK_MEMBERS:
                yield pairs
                pairs = []
            if is_done:
                return


@asynccontextmanager
async def open_sorted_sets(url: str, keys: Sequence[str]) -> AsyncIterator[SortedSets]:
    check_credentials_are_quoted("--from-redis", url)
    async with aclosing(OutsideRedis(url, _TIMEOUT_S, "--from-redis")) as redis:
        yield SortedSets(redis, keys)


def _members(key_number: int, pairs: list[bytes], fraction_read: float) -> Members:
    members, scores = pairs[::2], list(map(float, pairs[1::2]))
    # Bytes that are not UTF-8 become surrogates, which no id may have.
    players = [member.decode("utf-8", "surrogateescape") for member in members]
    if errors := id_errors(players, "the id"):
        players = [player for at, player in enumerate(players) if at not in errors]
        scores = [score for at, score in enumerate(scores) if at not in errors]
    unfit = {members[at]: str(error).replace("valid Unicode", "UTF-8 text") for at, error in errors.items()}
    return Members(key_number, players, scores, unfit, fraction_read)
