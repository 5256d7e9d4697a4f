"""What the nodes report of themselves, and whether they have room for another generation."""

import asyncio
from collections import Counter

from shardboard.errors import ResourceExhaustedError
from shardboard.types import Node
from sharding.generation import Generation, slot_of
from sharding.link import Link, RedisUnavailableError
from sharding.node import NODE_FAULTS, NodeConnections
from sharding.requirements import version_of
from sharding.tiered import leaders_per_shard

_HEADROOM = 1.1


async def describe_nodes(link: Link) -> list[Node]:
    await link.discover()
    nodes = [*link.primaries, *link.replicas]
    return [
        Node(
            address=node.address,
            role="primary" if node in link.primaries else "replica",
            reachable=info is not None,
            version=info.get("valkey_version", info.get("redis_version")) if info else None,
            used_memory_bytes=int(info["used_memory"]) if info and "used_memory" in info else None,
        )
        for node, info in zip(nodes, await asyncio.gather(*map(node_info, nodes)), strict=True)
    ]


async def check_room(link: Link, generation: Generation, players: int, id_bytes: float) -> None:
    """Raises unless each node has room under its maxmemory, and each host in its memory.

    A limit that a node does not report is not checked.
    """
    await link.discover()
    infos = dict(zip(link.primaries, await asyncio.gather(*map(node_info, link.primaries)), strict=True))
    shards_on = Counter(link.owner(slot_of(tag)) for tag in generation.tags)
    on_host: Counter[str] = Counter()
    for node, info in infos.items():
        if info is None:
            raise RedisUnavailableError(f"Redis at {node.address} does not answer")
        needed = int(_HEADROOM * shards_on[node] * _shard_bytes(generation, players, id_bytes, info))
        after = int(info.get("used_memory", 0)) + needed
        on_host[node.host] += after
        for holder, wanted, limit in (
            (f"Redis at {node.address}", after, int(info.get("maxmemory", 0))),
            (f"the host {node.host}", on_host[node.host], int(info.get("total_system_memory", 0))),
        ):
            if 0 < limit < wanted:
                raise ResourceExhaustedError(
                    f"no memory for both generations: {holder} would need about {wanted / 1e6:,.0f} MB "
                    f"and has {limit / 1e6:,.0f} MB"
                )


def _shard_bytes(generation: Generation, players: int, id_bytes: float, info: dict[str, str]) -> float:
    """From measurements: 113 and 75 bytes sorted on Redis 7.0 and 8.8, 19 packed, for an 11-byte id."""
    sorted_bytes = (61 if version_of(info) >= (8, 8) else 99) + 1.3 * id_bytes
    packed_bytes = 8 + 1.1 * id_bytes
    share = players / generation.shards
    if generation.layout == "tiered":
        return share * packed_bytes + min(share, leaders_per_shard(generation)) * sorted_bytes
    return share * (sorted_bytes + (packed_bytes if generation.layout == "range" else 0))


async def node_info(node: NodeConnections) -> dict[str, str] | None:
    """None if the node does not answer."""
    try:
        return await node.info()
    except NODE_FAULTS:
        return None
