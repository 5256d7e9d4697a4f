"""What `doctor` checks on each Redis node."""

import asyncio
from collections.abc import Iterator

from shardboard.types import Finding
from sharding.capacity import node_info
from sharding.link import Link

_FULL = 0.9
# A replica reports its position once a second, so it always looks a second's writes behind.
_SETTLE_S = 1.5


def _error(check: str, message: str) -> Finding:
    return Finding(check=check, severity="error", message=message)


def _warning(check: str, message: str) -> Finding:
    return Finding(check=check, severity="warning", message=message)


async def examine_nodes(link: Link) -> list[Finding]:
    """Takes a moment, in which replicas and shards can catch up. Raises if no node answers."""
    await link.discover()
    nodes = [*link.primaries, *link.replicas]
    before = await asyncio.gather(*map(node_info, nodes))
    await asyncio.sleep(_SETTLE_S)
    after = await asyncio.gather(*map(node_info, nodes))
    findings: list[Finding] = []
    for node, earlier, info in zip(nodes, before, after, strict=True):
        if not (earlier and info):
            findings.append(_error("reachable", f"Redis at {node.address} does not answer"))
            continue
        findings += _memory_findings(node.address, info)
        if info["role"] == "master":
            findings += _replica_findings(node.address, int(earlier["master_repl_offset"]), info)
    return findings


def _memory_findings(address: str, info: dict[str, str]) -> Iterator[Finding]:
    policy, used, limit = info["maxmemory_policy"], int(info["used_memory"]), int(info["maxmemory"])
    if policy != "noeviction":
        problem = f"Redis at {address} has maxmemory-policy {policy}, which can drop a whole shard"
        if policy.startswith("volatile"):
            yield _warning("eviction", f"{problem} that is given a TTL: set noeviction")
        elif limit:
            yield _error("eviction", f"{problem}: set noeviction")
        else:
            yield _warning("eviction", f"{problem} once maxmemory is set: set noeviction")
    if limit and used > _FULL * limit:
        finding = _error if used >= limit else _warning
        yield finding(
            "memory", f"Redis at {address} uses {used / limit:.0%} of maxmemory: add memory or nodes"
        )


def _replica_findings(address: str, written: int, info: dict[str, str]) -> Iterator[Finding]:
    count = int(info["connected_slaves"])
    if not count:
        yield _warning("replicas", f"the primary {address} has no replica, so losing it means a rebuild")
    for index in range(count):
        replica = dict(field.split("=", 1) for field in info.get(f"slave{index}", "").split(",") if field)
        if replica and (replica["state"] != "online" or int(replica["offset"]) < written):
            behind = int(info["master_repl_offset"]) - int(replica["offset"])
            name = f"{replica['ip']}:{replica['port']}"
            yield _warning("replica-lag", f"the replica {name} is {behind:,} bytes behind {address}")
