"""Reads a Redis Stream as one member of a consumer group.

A stream has no partitions, so its group deals one player's entries to different members. To keep their
order, a member sends its batch only once no earlier entry is pending. If the earliest pending entries have
been idle for long, it takes them over. That is safe even if their reader is only slow, since events have ids.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from itertools import takewhile
from typing import Any, TypeAlias
from zlib import crc32

from coordinator.base.urls import check_credentials_are_quoted
from coordinator.consumers import metrics
from coordinator.consumers.events import event_from_fields
from coordinator.consumers.source import BATCH_MESSAGES, ORIGIN, REASON, Refusal, Source
from shardboard.errors import FailedPreconditionError, UnavailableError
from shardboard.events import Row
from sharding.outside import OutsideRedis

log = logging.getLogger(__name__)

Entry: TypeAlias = tuple[bytes, list[bytes]]
"""(id, the name and the value of each field in turn)."""

_ABANDONED_MS = 5_000
_BLOCK_MS = 500
_TURN_POLL_S = 0.01
_TIMEOUT_S = 10.0
# Nothing depends on who has read an entry. With one name for all, restarts leave no members behind.
_MEMBER = "shardboard"


@asynccontextmanager
async def open_stream(url: str, stream: str, group: str, dead_letter: str | None) -> AsyncIterator["Stream"]:
    check_credentials_are_quoted("--from-redis", url)
    async with aclosing(OutsideRedis(url, _TIMEOUT_S, "--from-redis")) as redis:
        for name in filter(None, (stream, dead_letter)):
            kind = (await redis.call(name.encode(), "TYPE", name)).value.decode()
            if kind not in ("stream", "none"):
                raise FailedPreconditionError(f"the key {name!r} holds a {kind}, not a stream")
        source = Stream(redis, stream, group, dead_letter)
        await source.join()
        yield source


class Stream(Source[Entry]):
    def __init__(self, redis: OutsideRedis, name: str, group: str, dead_letter: str | None) -> None:
        self.dead_letter = dead_letter
        self._redis = redis
        self._name = name
        self._group = group
        self._name_hash = f"{crc32(name.encode()):08x}"
        self._joined = False

    async def join(self) -> None:
        """Finds the stream's node, and creates the stream and the group if they are missing."""
        await self._redis.discover()
        try:
            create = "XGROUP", "CREATE", self._name, self._group, 0, "MKSTREAM"
            await self._redis.call(self._name.encode(), *create)
        except FailedPreconditionError as refusal:
            if "BUSYGROUP" not in str(refusal):
                raise
        self._joined = True

    async def _call(self, *command: str | bytes | int, key: str | None = None) -> Any:
        """After any failure it joins again, since Redis may have failed over or lost its data."""
        try:
            if not self._joined:
                await self.join()
            return (await self._redis.call((key or self._name).encode(), *command)).value
        except (FailedPreconditionError, UnavailableError) as fault:
            self._joined = False
            raise UnavailableError(str(fault)) from None

    async def read(self) -> list[Entry]:
        limits = "COUNT", BATCH_MESSAGES, "BLOCK", _BLOCK_MS
        reply = await self._call(
            "XREADGROUP", "GROUP", self._group, _MEMBER, *limits, "STREAMS", self._name, ">"
        )
        return reply[0][1] if reply else []

    async def abandoned_before(self, messages: list[Entry]) -> list[Entry]:
        end = b"(" + messages[0][0] if messages else b"+"
        while idle_ms := await self._idle_times(end, 1):
            if idle_ms[0] >= _ABANDONED_MS:
                if entries := await self._take_over(end):
                    return entries
            elif not messages:
                break
            else:
                await asyncio.sleep(_TURN_POLL_S)
        return []

    async def _idle_times(self, end: bytes, count: int) -> list[int]:
        """Those of the earliest pending entries, in milliseconds."""
        pending = await self._call("XPENDING", self._name, self._group, "-", end, count)
        return [idle_ms for _, _, idle_ms, _ in pending]

    async def _take_over(self, end: bytes) -> list[Entry]:
        idle_times = await self._idle_times(end, BATCH_MESSAGES)
        if not (count := len(list(takewhile(lambda idle_ms: idle_ms >= _ABANDONED_MS, idle_times)))):
            return []
        # With an idle time of its own, the command could skip an entry and so break the order.
        claim = "XAUTOCLAIM", self._name, self._group, _MEMBER, 0, "-", "COUNT", count
        claimed: tuple[bytes, list[Entry], list[bytes]] = await self._call(*claim)
        _, entries, deleted = claimed
        if deleted:
            metrics.MESSAGES.labels("lost").inc(len(deleted))
            details = {"entries": len(deleted), "first": deleted[0].decode()}
            log.error("entries were deleted from the stream before they were acknowledged", extra=details)
        return entries

    async def acknowledge(self, messages: list[Entry]) -> None:
        await self._call("XACK", self._name, self._group, *(entry_id for entry_id, _ in messages))

    async def set_aside(self, refusals: list[Refusal[Entry]]) -> None:
        assert self.dead_letter
        for entry, reason in refusals:
            added = REASON, reason, ORIGIN, self.origin(entry)
            await self._call("XADD", self.dead_letter, "*", *entry[1], *added, key=self.dead_letter)

    async def backlog(self) -> int:
        for reply in await self._call("XINFO", "GROUPS", self._name):
            group = dict(zip(reply[::2], reply[1::2], strict=True))
            if group[b"name"] == self._group.encode():
                # Redis does not know the lag while there are deleted entries ahead of the group.
                return int(group[b"pending"] + (group.get(b"lag") or 0))
        return 0

    def event(self, message: Entry) -> Row:
        return event_from_fields(message[1])

    def time_ms(self, message: Entry) -> int:
        return int(message[0].partition(b"-")[0])

    def position_id(self, message: Entry) -> str:
        time_ms, _, sequence = message[0].partition(b"-")
        return f"{int(time_ms):011x}{self._name_hash}{int(sequence):03x}"

    def origin(self, message: Entry) -> str:
        return f"stream {self._name} entry {message[0].decode()}"
