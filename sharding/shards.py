"""The shards of one generation: their keys, and script calls on them."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import msgspec

from shardboard.errors import UnavailableError
from sharding import scripts
from sharding.generation import Generation, slot_of
from sharding.keys import Point
from sharding.link import Link, RedisUnavailableError, ScriptCall
from sharding.scripts import Script


class Condition(IntEnum):
    """The codes in lua/shard.lua."""

    OK = 0
    MISSING = 1
    BUILDING = 2
    BEHIND = 3
    STALE = 4
    """The caller's map is old: the band's bounds moved, or the generation is retired."""
    RESIZED = 5
    DAMAGED = 6


class Reply(msgspec.Struct, array_like=True, gc=False):
    """Every script answers with the shard's state."""

    condition: Condition
    cursor: int
    sorted: int
    packed: int
    buckets: int
    floor_key: int
    floor_player: str
    keep: int
    scan: int
    """The next bucket that a refill will search, or -1."""
    payload: list[Any]

    @property
    def floor(self) -> Point:
        return self.floor_key, self.floor_player


class ShardRefusedError(UnavailableError):
    def __init__(self, shard: int, reply: Reply) -> None:
        super().__init__(f"shard {shard} is {reply.condition.name.lower()}")
        self.condition = reply.condition


class Request(NamedTuple):
    shard: int
    script: Script
    fields: dict[str, Any]
    buckets: Sequence[int] = ()


Outcome: TypeAlias = Reply | RedisUnavailableError

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Reply).decode


class Shards:
    def __init__(self, link: Link, generation: Generation) -> None:
        generation.check_format()
        self.link = link
        self._generation = generation
        self.slots = [slot_of(tag) for tag in generation.tags]
        self.prefixes = [
            f"sb{generation.format}:{{{tag}}}{generation.id}:{shard}:"
            for shard, tag in enumerate(generation.tags)
        ]
        self._own_keys = [[prefix + "state", prefix + "sorted"] for prefix in self.prefixes]
        # What each shard last reported. These are only hints: the scripts check what matters.
        self.cursors = [0] * generation.shards
        self.buckets = [1] * generation.shards
        self.packed = [0] * generation.shards

    @cached_property
    def on_replicas(self) -> "Shards":
        return _ReplicaShards(self.link, self._generation)

    async def _run(self, calls: list[ScriptCall]) -> list[Outcome]:
        return decoded(await self.link.run(calls))

    def script_call(self, request: Request) -> ScriptCall:
        shard, script, fields, buckets = request
        keys = self._own_keys[shard]
        if buckets:
            prefix = self.prefixes[shard]
            keys = keys + [f"{prefix}{bucket:x}" for bucket in buckets]
        return ScriptCall(self.slots[shard], script, keys, _encode(fields))

    async def attempt(self, requests: Sequence[Request]) -> list[Outcome]:
        outcomes, damaged = await self._run(list(map(self.script_call, requests))), set()
        for (shard, *_), reply in zip(requests, outcomes, strict=True):
            if not isinstance(reply, Reply):
                continue
            self.cursors[shard], self.packed[shard] = reply.cursor, reply.packed
            self.buckets[shard] = reply.buckets or 1
            if reply.condition is Condition.DAMAGED:
                damaged.add(shard)
        if damaged:
            await self.attempt([Request(shard, scripts.DISOWN, unconditional()) for shard in damaged])
        return outcomes

    async def call(self, requests: Sequence[Request]) -> list[Reply]:
        """Raises unless every shard answered OK, so that nothing is ever computed from a part."""
        return accepted(zip((r.shard for r in requests), await self.attempt(requests), strict=True))


class _ReplicaShards(Shards):
    """A replica checks its cursor as a primary does, so one that lags refuses, and the primary is asked."""

    async def _run(self, calls: list[ScriptCall]) -> list[Outcome]:
        outcomes = decoded(await self.link.run_on_replicas(calls))
        if missed := [at for at, outcome in enumerate(outcomes) if not is_ok(outcome)]:
            for at, outcome in zip(missed, await super()._run([calls[at] for at in missed]), strict=True):
                outcomes[at] = outcome
        return outcomes


def decoded(results: list[bytes | RedisUnavailableError]) -> list[Outcome]:
    return [_decode(result) if isinstance(result, bytes) else result for result in results]


def unconditional(**fields: Any) -> dict[str, Any]:
    """Fields for a script that acts on a shard whatever its cursor and version."""
    return {"need": 0, "version": 0, **fields}


def is_ok(outcome: Outcome) -> bool:
    return isinstance(outcome, Reply) and not outcome.condition


def accepted(outcomes: Iterable[tuple[int, Outcome]]) -> list[Reply]:
    replies = []
    for shard, outcome in outcomes:
        if not isinstance(outcome, Reply):
            raise outcome
        if outcome.condition:
            raise ShardRefusedError(shard, outcome)
        replies.append(outcome)
    return replies
