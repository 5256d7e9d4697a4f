"""What `doctor` checks on each Redis node."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from coordinator.upkeep.findings import error, warning
from shardboard.types import Finding
from sharding.capacity import node_info
from sharding.link import Link
from sharding.node import NODE_FAULTS, NodeConnections, cause_of
from sharding.requirements import unmet_requirement
from sharding.sentinel import Sentinels

_FULL = 0.9
_INFO_FIELDS = ("used_memory", "maxmemory", "maxmemory_policy", "connected_slaves")
# A replica reports its position once a second, so it always looks a second's writes behind.
_SETTLE_S = 1.5


async def examine_nodes(link: Link) -> list[Finding]:
    """Takes a moment, in which replicas and shards can catch up. Raises if no node answers."""
    await link.discover()
    primaries, nodes = link.primaries, [*link.primaries, *link.replicas]
    before = await asyncio.gather(*map(node_info, nodes))
    await asyncio.sleep(_SETTLE_S)
    after = await asyncio.gather(*map(node_info, nodes))
    findings: list[Finding] = []
    for node, earlier, info in zip(nodes, before, after, strict=True):
        if earlier is None or info is None:
            findings.append(error("reachable", f"Redis at {node.address} does not answer"))
            continue
        if node in primaries:
            with suppress(*NODE_FAULTS):
                if problem := await unmet_requirement(node):
                    findings.append(error("scripts", f"Redis at {node.address} {problem}"))
        if hidden := ", ".join(field for field in _INFO_FIELDS if field not in info):
            message = f"Redis at {node.address} leaves {hidden} out of INFO, so some checks were skipped"
            findings.append(warning("info", message))
        findings += _memory_findings(node.address, info)
        if info.get("role") == "master" and "connected_slaves" in info:
            findings += _replica_findings(node.address, int(earlier.get("master_repl_offset", 0)), info)
    if sentinels := link.sentinels:
        asked = [_sentinel_finding(sentinels, member) for member in sentinels.members]
        findings += filter(None, await asyncio.gather(*asked))
    return findings


async def _sentinel_finding(sentinels: Sentinels, member: NodeConnections) -> Finding | None:
    try:
        await sentinels.ask(member)
    except NODE_FAULTS as fault:
        return warning("sentinels", f"the sentinel at {member.address} names no primary: {cause_of(fault)}")
    return None


def _memory_findings(address: str, info: dict[str, str]) -> Iterator[Finding]:
    policy = info.get("maxmemory_policy", "noeviction")
    used, limit = int(info.get("used_memory", 0)), int(info.get("maxmemory", 0))
    if policy != "noeviction":
        problem = f"Redis at {address} has maxmemory-policy {policy}, which can drop a whole shard"
        if policy.startswith("volatile"):
            yield warning("eviction", f"{problem} that is given a TTL: set noeviction")
        elif limit:
            yield error("eviction", f"{problem}: set noeviction")
        else:
            yield warning("eviction", f"{problem} once maxmemory is set: set noeviction")
    if limit and used > _FULL * limit:
        finding = error if used >= limit else warning
        yield finding(
            "memory", f"Redis at {address} uses {used / limit:.0%} of maxmemory: add memory or nodes"
        )


def _replica_findings(address: str, written: int, info: dict[str, str]) -> Iterator[Finding]:
    count = int(info["connected_slaves"])
    if not count:
        yield warning("replicas", f"the primary {address} has no replica, so losing it means a rebuild")
    for index in range(count):
        replica = dict(field.split("=", 1) for field in info.get(f"slave{index}", "").split(",") if field)
        offset = int(replica.get("offset", written))
        if replica.get("state", "online") != "online" or offset < written:
            behind = int(info.get("master_repl_offset", offset)) - offset
            name = f"{replica['ip']}:{replica['port']}" if {"ip", "port"} <= replica.keys() else index
            yield warning("replica-lag", f"the replica {name} is {behind:,} bytes behind {address}")
