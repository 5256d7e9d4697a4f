"""Faults in Redis. Nodes are asked in threads, because this process also carries the ledger's traffic."""

import asyncio
from asyncio import to_thread

from redis.crc import key_slot

from bench.faults.rig import LOG_RETENTION_S, NODE_TIMEOUT_S, PATIENCE_S, Rig
from bench.faults.scene import LANDING_S, Meanwhile, Scene, comes_true, stopped
from bench.programs import run_program
from coordinator.local.node import Node
from coordinator.local.ports import HOST
from coordinator.local.programs import find_redis_cli
from coordinator.local.topology import is_serving

_KEYS_AT_A_TIME = 10


async def failover(scene: Scene, meanwhile: Meanwhile) -> bool:
    """kill -9 of a primary whose replica lacks writes that were acknowledged as visible."""
    if not (pairs := await to_thread(_pairs, scene.rig)):
        return False
    primary, replica = scene.rng.choice(pairs)
    await to_thread(replica.command, "CONFIG", "SET", "masteruser", "nobody", "masterauth", "none")
    await to_thread(primary.command, "CLIENT", "KILL", "TYPE", "replica")
    await scene.linger(0.2, 1)
    lagged = await comes_true(lambda: to_thread(lambda: _offset(primary) > _offset(replica) + 500), LANDING_S)
    primary.kill()
    await to_thread(replica.command, "CONFIG", "SET", "masteruser", "", "masterauth", "")
    await meanwhile()
    promoted = await comes_true(lambda: to_thread(_is_primary, replica), LANDING_S)
    await to_thread(primary.restart)
    return lagged and promoted


async def paused_node(scene: Scene, meanwhile: Meanwhile) -> bool:
    """SIGSTOP of a primary, at times for long enough that it is replaced."""
    with stopped(scene.rng.choice(await primaries(scene.rig)).pid):
        await asyncio.gather(meanwhile(), scene.linger(NODE_TIMEOUT_S / 2, 2 * NODE_TIMEOUT_S))
    return True


async def flushed_node(scene: Scene, meanwhile: Meanwhile) -> bool:
    """FLUSHALL on a primary."""
    node = scene.rng.choice(await primaries(scene.rig))
    held_keys = bool(await to_thread(node.command, "DBSIZE"))
    await to_thread(node.command, "FLUSHALL")
    await meanwhile()
    return held_keys


async def flushed_scripts(scene: Scene, meanwhile: Meanwhile) -> bool:
    """SCRIPT FLUSH on every primary."""
    nodes = await primaries(scene.rig)
    before = await to_thread(_errors, nodes, "NOSCRIPT")
    for node in nodes:
        await to_thread(node.command, "SCRIPT", "FLUSH")
    await meanwhile()
    return await _more_errors(nodes, "NOSCRIPT", before)


async def maxmemory(scene: Scene, meanwhile: Meanwhile) -> bool:
    """A primary that has reached maxmemory, at times for longer than the log is kept."""
    node = scene.rng.choice(await primaries(scene.rig))
    before = await to_thread(_errors, [node], "OOM")
    await to_thread(node.command, "CONFIG", "SET", "maxmemory", 1)
    refused = await _more_errors([node], "OOM", before)
    await asyncio.gather(meanwhile(), scene.linger(0.5, 2 * LOG_RETENTION_S))
    await to_thread(node.command, "CONFIG", "SET", "maxmemory", 0)
    return refused


async def moved_slots(scene: Scene, meanwhile: Meanwhile) -> bool:
    """A new node joins, takes a shard's slot with a halt half-way, gives it back, and leaves."""
    cluster, giver = scene.rig.cluster, scene.rng.choice(await primaries(scene.rig))
    if not (shards := await to_thread(giver.command, "KEYS", "*:sorted")):
        return False
    slot = key_slot(scene.rng.choice(shards).encode())

    async def cli(*words: str) -> None:
        await run_program(str(find_redis_cli()), "--cluster", *words, "--cluster-yes")

    async def agreement() -> None:
        await comes_true(lambda: to_thread(_agree, [*cluster.nodes, spare]))

    with cluster.spare_node() as spare:
        await cli("add-node", spare.address, giver.address)
        await agreement()
        await to_thread(_begin_move, slot, giver, spare)
        held_keys = bool(spare.command("DBSIZE"))
        await asyncio.gather(meanwhile(), scene.linger(0.3, 1))
        await to_thread(_finish_move, slot, giver, spare, cluster.nodes)
        await agreement()
        await to_thread(_begin_move, slot, spare, giver)
        await to_thread(_finish_move, slot, spare, giver, cluster.nodes)
        await agreement()
        await cli("del-node", giver.address, _id(spare))
    return held_keys


def _begin_move(slot: int, source: Node, target: Node) -> None:
    """These are the steps of `redis-cli --cluster reshard`, which cannot be told which slot to move."""
    target.command("CLUSTER", "SETSLOT", slot, "IMPORTING", _id(source))
    source.command("CLUSTER", "SETSLOT", slot, "MIGRATING", _id(target))
    _migrate(slot, source, target, 1)


def _finish_move(slot: int, source: Node, target: Node, nodes: list[Node]) -> None:
    while _migrate(slot, source, target, _KEYS_AT_A_TIME):
        pass
    for node in dict.fromkeys([target, source, *filter(_is_primary, nodes)]):
        node.command("CLUSTER", "SETSLOT", slot, "NODE", _id(target))


def _migrate(slot: int, source: Node, target: Node, count: int) -> bool:
    """Returns whether there were keys left to move."""
    if keys := source.command("CLUSTER", "GETKEYSINSLOT", slot, count):
        source.command("MIGRATE", HOST, target.port, "", 0, int(1000 * PATIENCE_S), "KEYS", *keys)
    return bool(keys)


async def primaries(rig: Rig) -> list[Node]:
    return await to_thread(lambda: list(filter(_is_primary, rig.cluster.nodes)))


async def cluster_is_whole(rig: Rig) -> bool:
    nodes = rig.cluster.nodes
    return await comes_true(lambda: to_thread(lambda: 2 * len(_pairs(rig)) == len(nodes) and _agree(nodes)))


def _pairs(rig: Rig) -> list[tuple[Node, Node]]:
    """Each primary and its replica, of those that are in step now."""
    by_port = {node.port: node for node in rig.cluster.nodes}
    states = {node: node.command("INFO", "replication") for node in rig.cluster.nodes}
    return [
        (by_port[state["master_port"]], node)
        for node, state in states.items()
        if state.get("master_link_status") == "up" and state["master_port"] in by_port
    ]


def _is_primary(node: Node) -> bool:
    return bool(node.command("INFO", "replication")["role"] == "master")


async def _more_errors(nodes: list[Node], code: str, before: int) -> bool:
    return await comes_true(lambda: to_thread(lambda: _errors(nodes, code) > before), LANDING_S)


def _id(node: Node) -> str:
    return str(node.command("CLUSTER", "MYID"))


def _offset(node: Node) -> int:
    return int(node.command("INFO", "replication")["master_repl_offset"])


def _errors(nodes: list[Node], code: str) -> int:
    stats = (node.command("INFO", "errorstats").get(f"errorstat_{code}") for node in nodes)
    return sum(stat["count"] for stat in stats if stat)


def _slot_table(node: Node) -> list[tuple[int, int, int]]:
    """First slot, last slot and the primary's port."""
    return sorted((first, last, owner[1]) for first, last, owner, *_ in node.command("CLUSTER", "SLOTS"))


def _agree(nodes: list[Node]) -> bool:
    """Whether all know each other, believe that none has failed, and have one slot table."""
    views = [node.command("CLUSTER", "NODES") for node in nodes]
    if any(len(view.splitlines()) != len(nodes) or "fail" in view or "handshake" in view for view in views):
        return False
    return all(map(is_serving, nodes)) and len({tuple(_slot_table(node)) for node in nodes}) == 1
