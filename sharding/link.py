"""Sends scripts to whichever node owns their slot, on Redis Cluster, under Sentinel, or standalone.

Every script is safe to run twice and touches one slot, so routing needs only a slot table and a
resend. Driver errors stop here: callers see `RedisUnavailableError` or `RedisFullError`.
"""

import asyncio
import random
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from math import inf
from time import monotonic
from typing import Any, NamedTuple, TypeAlias

from redis.exceptions import AskError, AuthenticationError, MovedError, NoScriptError, OutOfMemoryError

from shardboard.coalesce import shared_call
from shardboard.errors import UnavailableError
from sharding.generation import SLOTS
from sharding.node import DEMOTED, NODE_FAULTS, Command, NodeConnections, cause_of, is_refusal
from sharding.requirements import unmet_requirement
from sharding.scripts import Script
from sharding.sentinel import Sentinels
from sharding.url import parse_redis_url

_MAX_SENDS = 4
_PING_INTERVAL_S = 0.1
_RESENT = (AskError, NoScriptError)
_REROUTED = (MovedError, *DEMOTED)

StartTask: TypeAlias = Callable[[Callable[[], Awaitable[None]]], None]


class RedisUnavailableError(UnavailableError):
    pass


class RedisFullError(RedisUnavailableError):
    """The node has reached maxmemory."""


class RedisUnfitError(RedisUnavailableError):
    """Redis answers, but cannot be used as it is set up. `problem` says why, and holds no address."""

    def __init__(self, address: str, problem: str, cause: str = "") -> None:
        super().__init__(f"Redis at {address} {problem}" + (f": {cause}" if cause else ""))
        self.problem = problem


class ScriptCall(NamedTuple):
    slot: int
    script: Script
    keys: list[str]
    argument: bytes


class Link:
    def __init__(self, url: str, timeout_s: float, start_task: StartTask | None = None) -> None:
        """`start_task` runs the wait for a silent node. Without it, every call tries such a node anew."""
        self._start_task = start_task
        self._url = parse_redis_url(url)
        self._timeout_s = timeout_s
        self._nodes: dict[tuple[str, int], NodeConnections] = {}
        self.sentinels: Sentinels | None = None
        if service := self._url.service:
            members = [NodeConnections(*at, self._url.sentinel_options, timeout_s) for at in self._url.seeds]
            self.sentinels, self._seed = Sentinels(members, service, self._node), members[0]
        else:
            self._seed = self._node(*self._url.seeds[0])
        self._owners: list[NodeConnections | None] = []
        self.primaries: list[NodeConnections] = []
        self.failed_over_at = -inf
        """When a primary was last found to have been replaced, on the monotonic clock."""
        self.replicas: list[NodeConnections] = []
        self._replicas_of: dict[NodeConnections | None, list[NodeConnections]] = {}
        self._silent: dict[NodeConnections, object] = {}
        self._discovery = shared_call(self._discover)

    async def aclose(self) -> None:
        await self._discovery.aclose()
        for node in [*self._nodes.values(), *(self.sentinels.members if self.sentinels else ())]:
            await node.close_idle()

    async def discover(self) -> None:
        """Reads the slot table again."""
        await self._discovery.submit(None)

    async def check_usable(self) -> None:
        """Raises if no node answers, or if a primary that does answer cannot run the scripts."""
        await self.discover()
        primaries = [node for node in self.primaries if node not in self._silent]
        problems = await asyncio.gather(*map(self._problem_of, primaries))
        for node, problem in zip(primaries, problems, strict=True):
            if problem:
                raise RedisUnfitError(node.address, problem)

    async def _problem_of(self, node: NodeConnections) -> str | None:
        try:
            # After a demotion, the second try has a new connection, which may reach the new primary.
            return await unmet_requirement(node) and await unmet_requirement(node)
        except NODE_FAULTS:
            self._watch(node)
            return None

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
            if not self._owners or any(isinstance(results[at], _REROUTED) for at in pending):
                with suppress(RedisUnavailableError):
                    await self.discover()
            by_node = defaultdict(list)
            for at in pending:
                node = self._destination(calls[at].slot, results[at])
                by_node[node if isinstance(results[at], AskError) else stand_ins.get(node, node)].append(at)
            exchanges = [self._send(node, ats, calls, results, sends > 0) for node, ats in by_node.items()]
            await (exchanges[0] if len(exchanges) == 1 else asyncio.gather(*exchanges))
            # A server that is still a replica on a new connection will not change on a third.
            curable = _RESENT if sends else (*_RESENT, *DEMOTED)
            pending = [at for at in pending if isinstance(results[at], curable)]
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
            raise RedisUnavailableError(f"Redis at {node.address}: {cause_of(fault)}") from None

    def _watch(self, node: NodeConnections) -> None:
        """Calls to a silent node fail at once, while one task waits for its return or its successor."""
        if self._start_task and node not in self._silent:
            outage = self._silent[node] = object()
            self._start_task(partial(self._await_return, node, outage))

    async def _await_return(self, node: NodeConnections, outage: object) -> None:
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
            if self._silent.get(node) is outage:  # a later outage has a task of its own
                del self._silent[node]

    async def _discover(self) -> None:
        try:
            if self.sentinels:
                self._adopt_single(*await self.sentinels.locate())
            else:
                await self._read_slot_table()
        except AuthenticationError as fault:
            problem = "refuses the user or password"
            raise RedisUnfitError(self._seed.address, problem, cause_of(fault)) from None
        except NODE_FAULTS as fault:
            where = "Redis" if self.sentinels else f"Redis at {self._seed.address}"
            raise RedisUnavailableError(f"{where}: {cause_of(fault)}") from None

    async def _read_slot_table(self) -> None:
        failure: Exception = OSError("the cluster has no slots")
        known = dict.fromkeys([*self.primaries, *self.replicas, self._seed])
        for node in sorted(known, key=self._silent.__contains__):
            try:
                (table,) = await node.exchange([("CLUSTER", "SLOTS")])
                if is_refusal(table):
                    await _check_standalone(node, table)
                    return self._adopt_single(node, [])
            except NODE_FAULTS as fault:
                failure = fault
                continue
            if isinstance(table, Exception):
                failure = table
            elif table:
                return self._adopt(table, node)
        raise failure

    def _adopt_single(self, primary: NodeConnections, replicas: list[NodeConnections]) -> None:
        self._set_owners([primary] * SLOTS, [primary])
        self._replicas_of, self.replicas = {primary: replicas}, replicas

    def _adopt(self, table: list[Any], asked: NodeConnections) -> None:
        owners: list[NodeConnections | None] = [None] * SLOTS
        self._replicas_of = {}
        for first, last, *members in table:
            primary, *others = (self._member(member, asked) for member in members)
            owners[first : last + 1] = [primary] * (last + 1 - first)
            self._replicas_of[primary] = others
        self._set_owners(owners, list(filter(None, self._replicas_of)))
        self.replicas = [replica for others in self._replicas_of.values() for replica in others]

    def _set_owners(self, owners: list[NodeConnections | None], primaries: list[NodeConnections]) -> None:
        if set(self.primaries) - set(primaries):
            self.failed_over_at = monotonic()
        self._owners, self.primaries = owners, primaries

    def _member(self, entry: list[Any], asked: NodeConnections) -> NodeConnections:
        """An entry has the endpoint, the port, the id and, from Redis 7.0, pairs of other facts."""
        node = self._node((entry[0] or b"").decode() or asked.host, entry[1])
        facts = entry[3] if len(entry) > 3 else []
        node.accept_names(name.decode() for fact, name in pairwise(facts) if fact == b"hostname")
        return node

    def _node(self, host: str, port: int) -> NodeConnections:
        if (host, port) not in self._nodes:
            self._nodes[host, port] = NodeConnections(host, port, self._url.options, self._timeout_s)
            self._nodes[host, port].accept_names(seed for seed, _ in self._url.seeds)
        return self._nodes[host, port]


async def _check_standalone(node: NodeConnections, refusal: Exception) -> None:
    """A proxy that hides its shards refuses CLUSTER SLOTS too. A real cluster cannot be used without it."""
    if "cluster support disabled" in str(refusal) or "not allowed" in str(refusal):
        return
    if (await node.info("cluster")).get("cluster_enabled") == "1":
        raise RedisUnfitError(node.address, "does not let this user run CLUSTER SLOTS")


def _translated(error: Exception) -> RedisUnavailableError:
    if isinstance(error, RedisUnavailableError):
        return error
    if isinstance(error, OutOfMemoryError):
        return RedisFullError("Redis has reached maxmemory")
    return RedisUnavailableError(f"Redis refused a command: {type(error).__name__}: {cause_of(error)}")
