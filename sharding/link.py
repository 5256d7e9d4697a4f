"""Sends scripts to whichever node owns their slot, on Redis Cluster or a standalone server.

Every script is safe to run twice and touches one slot, so routing needs only a slot table and a
resend. Driver errors stop here: callers see `RedisUnavailableError` or `RedisFullError`.
"""

import asyncio
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from redis.asyncio.connection import parse_url
from redis.exceptions import AskError, MovedError, NoScriptError, OutOfMemoryError, ResponseError

from shardboard.coalesce import shared_call
from shardboard.errors import InvalidArgumentError, UnavailableError
from sharding.generation import SLOTS
from sharding.node import NODE_FAULTS, Command, NodeConnections
from sharding.scripts import Script

_MAX_SENDS = 4
_PING_INTERVAL_S = 0.1


class RedisUnavailableError(UnavailableError):
    pass


class RedisFullError(RedisUnavailableError):
    """The node has reached maxmemory."""


class ScriptCall(NamedTuple):
    slot: int
    script: Script
    keys: list[str]
    argument: bytes


class Link:
    def __init__(self, url: str, timeout_s: float) -> None:
        try:
            self._options: dict[str, Any] = dict(parse_url(url))
        except ValueError:
            self._options = {}
        if "host" not in self._options:
            raise InvalidArgumentError("redis_url must look like redis://host:port or rediss://host:port")
        self._timeout_s = timeout_s
        self._nodes: dict[tuple[str, int], NodeConnections] = {}
        self._seed = self._node(self._options["host"], self._options.get("port", 6379))
        self._owners: list[NodeConnections | None] = []
        self.primaries: list[NodeConnections] = []
        self.replicas: list[NodeConnections] = []
        self._replicas_of: dict[NodeConnections | None, list[NodeConnections]] = {}
        self._silent: dict[NodeConnections, asyncio.Task[None]] = {}
        self._discovery = shared_call(self._discover)

    async def aclose(self) -> None:
        watchers = list(self._silent.values())
        for watcher in watchers:
            watcher.cancel()
        await asyncio.gather(*watchers, return_exceptions=True)
        await self._discovery.aclose()
        for node in self._nodes.values():
            await node.close_idle()

    async def discover(self) -> None:
        """Reads the slot table again."""
        await self._discovery.submit(None)

    def owner(self, slot: int) -> NodeConnections | None:
        return self._owners[slot] if self._owners else None

    async def slots_by_primary(self) -> Sequence[int]:
        """Every slot, grouped by owner. With Redis away, the order in which a new cluster deals them."""
        with suppress(RedisUnavailableError):
            await self.discover()
        owned = [slot for node in self.primaries for slot, owner in enumerate(self._owners) if owner is node]
        return owned or range(SLOTS)

    async def run(self, calls: Sequence[ScriptCall]) -> list[bytes | RedisUnavailableError]:
        """Runs the calls, all nodes at once and each node's in order. A failure spares the rest."""
        return await self._run(calls, {})

    async def run_on_replicas(self, calls: Sequence[ScriptCall]) -> list[bytes | RedisUnavailableError]:
        """For scripts that write nothing. A primary with no replica that answers runs its own."""
        stand_ins = {
            primary: random.choice(answering)
            for primary, replicas in self._replicas_of.items()
            if (answering := [replica for replica in replicas if replica not in self._silent])
        }
        return await self._run(calls, stand_ins)

    async def _run(
        self, calls: Sequence[ScriptCall], stand_ins: Mapping[NodeConnections | None, NodeConnections]
    ) -> list[bytes | RedisUnavailableError]:
        results: list[Any] = [None] * len(calls)
        pending: Sequence[int] = range(len(calls))
        for sends in range(_MAX_SENDS):
            if not self._owners or any(isinstance(results[at], MovedError) for at in pending):
                with suppress(RedisUnavailableError):
                    await self.discover()
            by_node = defaultdict(list)
            for at in pending:
                node = self._destination(calls[at].slot, results[at])
                by_node[node if isinstance(results[at], AskError) else stand_ins.get(node, node)].append(at)
            exchanges = [self._send(node, ats, calls, results, sends > 0) for node, ats in by_node.items()]
            await (exchanges[0] if len(exchanges) == 1 else asyncio.gather(*exchanges))
            pending = [at for at in pending if isinstance(results[at], AskError | NoScriptError)]
            if not pending:
                break
        return [result if isinstance(result, bytes) else _translated(result) for result in results]

    def _destination(self, slot: int, last_reply: object) -> NodeConnections | None:
        if isinstance(last_reply, AskError):  # MovedError is one too
            return self._node(last_reply.host or self._seed.host, last_reply.port)
        return self.owner(slot)

    async def _send(
        self,
        node: NodeConnections | None,
        positions: list[int],
        calls: Sequence[ScriptCall],
        results: list[Any],
        resend: bool,
    ) -> None:
        commands: list[Command] = [("READONLY",)] if node in self.replicas else []
        reply_at = []
        for at in positions:
            _, script, keys, argument = calls[at]
            if type(results[at]) is AskError:
                commands.append(("ASKING",))
            reply_at.append(len(commands))
            verb = ("EVAL", script.source) if resend else ("EVALSHA", script.sha)
            commands.append((*verb, len(keys), *keys, argument))
        try:
            replies = await self._exchange(node, commands)
        except RedisUnavailableError as error:
            replies = [error] * len(commands)
        for at, index in zip(positions, reply_at, strict=True):
            results[at] = replies[index]

    async def _exchange(self, node: NodeConnections | None, commands: list[Command]) -> list[Any]:
        if node is None:
            self._watch(self._seed)
            raise RedisUnavailableError(f"Redis at {self._seed.address} does not answer, or lacks a slot")
        if node in self._silent:
            raise RedisUnavailableError(f"Redis at {node.address} does not answer")
        try:
            return await node.exchange(commands)
        except NODE_FAULTS as fault:
            self._watch(node)
            raise RedisUnavailableError(f"Redis at {node.address}: {str(fault) or 'timed out'}") from fault

    def _watch(self, node: NodeConnections) -> None:
        """Calls to a silent node fail at once, while one task waits for its return or its successor."""
        if node not in self._silent:
            self._silent[node] = asyncio.create_task(self._await_return(node))

    async def _await_return(self, node: NodeConnections) -> None:
        try:
            await node.close_idle()
            while True:
                with suppress(*NODE_FAULTS):
                    await node.exchange([("PING",)])
                    del self._silent[node]
                with suppress(RedisUnavailableError):
                    await self.discover()
                members = [*self.primaries, *self.replicas]
                if node not in self._silent or (members and node not in members):
                    return
                await asyncio.sleep(_PING_INTERVAL_S)
        finally:
            if self._silent.get(node) is asyncio.current_task():
                del self._silent[node]

    async def _discover(self) -> None:
        cause = "no answer"
        known = dict.fromkeys([*self.primaries, *self.replicas, self._seed])
        for node in sorted(known, key=self._silent.__contains__):
            try:
                (table,) = await node.exchange([("CLUSTER", "SLOTS")])
            except NODE_FAULTS as fault:
                cause = str(fault) or "timed out"
                continue
            if isinstance(table, ResponseError) and "cluster support disabled" in str(table):
                self._owners, self.primaries = [node] * SLOTS, [node]
                return
            if isinstance(table, list) and table:
                self._adopt(table, node)
                return
            cause = str(table or "the cluster has no slots")
        raise RedisUnavailableError(f"Redis at {self._seed.address}: {cause}")

    def _adopt(self, table: list[Any], asked: NodeConnections) -> None:
        owners: list[NodeConnections | None] = [None] * SLOTS
        self._replicas_of = {}
        for first, last, *members in table:
            primary, *others = (self._node((m[0] or b"").decode() or asked.host, m[1]) for m in members)
            owners[first : last + 1] = [primary] * (last + 1 - first)
            self._replicas_of[primary] = others
        self._owners, self.primaries = owners, list(filter(None, self._replicas_of))
        self.replicas = [replica for others in self._replicas_of.values() for replica in others]

    def _node(self, host: str, port: int) -> NodeConnections:
        if (host, port) not in self._nodes:
            self._nodes[host, port] = NodeConnections(host, port, self._options, self._timeout_s)
        return self._nodes[host, port]


def _translated(error: Exception) -> RedisUnavailableError:
    if isinstance(error, RedisUnavailableError):
        return error
    if isinstance(error, OutOfMemoryError):
        return RedisFullError("Redis has reached maxmemory")
    return RedisUnavailableError(f"Redis refused a command: {type(error).__name__}: {error}")
