"""The faults. Each does its harm, undoes what an operator would, and returns whether it saw the harm land."""

import asyncio
import inspect
import os
import random
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from time import monotonic
from typing import NamedTuple

from bench.faults.rig import LEASE_S, NODE_TIMEOUT_S, Rig, is_primary
from bench.faults.traffic import Traffic
from bench.programs import run_program
from coordinator.ledger import LeaseRecord, Session
from coordinator.local.node import Node
from coordinator.local.programs import find_redis_cli
from coordinator.local.topology import is_serving
from coordinator.model.state import existing

_PATIENCE_S = 60.0
_POLL_S = 0.02


class Scene(NamedTuple):
    rig: Rig
    boards: dict[str, Traffic]
    rng: random.Random


async def comes_true(check: Callable[[], bool | Awaitable[bool]], patience_s: float = _PATIENCE_S) -> bool:
    deadline = monotonic() + patience_s
    while monotonic() < deadline:
        result = check()
        if await result if inspect.isawaitable(result) else result:
            return True
        await asyncio.sleep(_POLL_S)
    return False


async def failover(scene: Scene) -> bool:
    """kill -9 of a primary whose replica lacks writes that were acknowledged as visible."""
    primary, replica = scene.rng.choice(scene.rig.pairs())
    replica.command("CONFIG", "SET", "masteruser", "nobody", "masterauth", "none")
    primary.command("CLIENT", "KILL", "TYPE", "replica")
    await asyncio.sleep(scene.rng.uniform(0.5, 2))
    lagged = await comes_true(lambda: _offset(primary) > _offset(replica) + 1_000)
    primary.kill()
    replica.command("CONFIG", "SET", "masteruser", "", "masterauth", "")
    promoted = await comes_true(lambda: is_primary(replica))
    await asyncio.to_thread(primary.restart)
    return lagged and promoted


async def paused_node(scene: Scene) -> bool:
    """SIGSTOP of a primary, at times for long enough that it is replaced."""
    with _stopped(scene.rng.choice(scene.rig.primaries()).pid):
        await asyncio.sleep(NODE_TIMEOUT_S * scene.rng.uniform(0.5, 2.5))
    return True


async def flushed_node(scene: Scene) -> bool:
    """FLUSHALL on a primary."""
    node = scene.rng.choice(scene.rig.primaries())
    held_keys = bool(node.command("DBSIZE"))
    node.command("FLUSHALL")
    return held_keys


async def flushed_scripts(scene: Scene) -> bool:
    """SCRIPT FLUSH on every primary."""
    nodes = scene.rig.primaries()
    before = _errors(nodes, "NOSCRIPT")
    for node in nodes:
        node.command("SCRIPT", "FLUSH")
    return await comes_true(lambda: _errors(nodes, "NOSCRIPT") > before)


async def maxmemory(scene: Scene) -> bool:
    """A primary that has reached maxmemory, at times for longer than the log is kept."""
    node = scene.rng.choice(scene.rig.primaries())
    before = _errors([node], "OOM")
    node.command("CONFIG", "SET", "maxmemory", 1)
    refused = await comes_true(lambda: _errors([node], "OOM") > before)
    await asyncio.sleep(scene.rng.uniform(0, 9))
    node.command("CONFIG", "SET", "maxmemory", 0)
    return refused


async def moved_slots(scene: Scene) -> bool:
    """`redis-cli --cluster` adds a node, moves slots with shards to it and back, and removes it."""
    cluster = scene.rig.cluster
    count, giver = min(((_slots_to_a_shard(n), n) for n in scene.rig.primaries()), key=lambda pair: pair[0])

    async def cli(*words: object) -> None:
        await run_program(str(find_redis_cli()), "--cluster", *map(str, words), "--cluster-yes")

    async def move(source: Node, target: Node) -> None:
        await comes_true(lambda: _agree([*cluster.nodes, spare]))
        ends = "--cluster-from", _id(source), "--cluster-to", _id(target)
        await cli("reshard", giver.address, *ends, "--cluster-slots", count)

    with cluster.spare_node() as spare:
        await cli("add-node", spare.address, giver.address)
        await move(giver, spare)
        held_keys = bool(spare.command("DBSIZE"))
        await asyncio.sleep(1)
        await move(spare, giver)
        await comes_true(lambda: _agree([*cluster.nodes, spare]))
        await cli("del-node", giver.address, _id(spare))
    return held_keys


async def killed_before_apply(scene: Scene) -> bool:
    """kill -9 of a coordinator that has committed a batch, while Redis is holding back all writes."""
    rig, traffic = scene.rig, scene.rng.choice(list(scene.boards.values()))
    victim, client = scene.rng.choice(list(zip(rig.coordinators, rig.clients, strict=True)))
    batch, nodes = traffic.new_batch(), rig.primaries()

    def is_committed(session: Session) -> bool:
        state, event = session.board_named(traffic.board), batch.events[0]
        return bool(state and session.seen_events(state.id, [(event.event_id or "", event.player_id)]))

    for node in nodes:
        node.command("CLIENT", "PAUSE", int(1000 * _PATIENCE_S), "WRITE")
    writing = asyncio.create_task(traffic.write(client, batch))
    committed = await comes_true(lambda: rig.ledger.read(is_committed), patience_s=10)
    victim.kill()
    for node in nodes:
        node.command("CLIENT", "UNPAUSE")
    shown = await writing
    await victim.start()
    return committed and not shown


async def killed_during_move(scene: Scene) -> bool:
    """kill -9 of both coordinators, and so of the one that is moving a range board's boundaries."""
    moving = await _start_a_move(scene)
    for coordinator in scene.rig.coordinators:
        coordinator.kill()
    cut_short = moving and await _is_rebalancing(scene.rig)
    await asyncio.gather(*(coordinator.start() for coordinator in scene.rig.coordinators))
    return cut_short


async def paused_coordinator(scene: Scene) -> bool:
    """SIGSTOP of the coordinator that is moving boundaries, until the other has taken its lease."""
    moving = await _start_a_move(scene)
    for coordinator in scene.rng.sample(scene.rig.coordinators, 2):
        with _stopped(coordinator.pid):
            await asyncio.sleep(0.1)  # for what it has sent already
            lease = await _move_lease(scene.rig)
            await asyncio.sleep(LEASE_S / 4)
            if lease and lease == await _move_lease(scene.rig):  # no progress, so this is the holder
                replaced = await comes_true(partial(_has_another_mover, scene.rig, lease.holder), 15)
                await asyncio.sleep(scene.rng.uniform(0, 2))
                return moving and replaced
    return False


async def ledger_crash(scene: Scene) -> bool:
    """An immediate shutdown of PostgreSQL, and a restart through crash recovery."""
    await asyncio.to_thread(scene.rig.postgres.crash)
    await asyncio.sleep(scene.rng.uniform(0, 2))
    await asyncio.to_thread(scene.rig.postgres.start)
    return True


FAULTS: dict[str, Callable[[Scene], Awaitable[bool]]] = {
    fault.__name__.replace("_", "-"): fault
    for fault in (
        failover,
        paused_node,
        flushed_node,
        flushed_scripts,
        maxmemory,
        moved_slots,
        killed_before_apply,
        killed_during_move,
        paused_coordinator,
        ledger_crash,
    )
}


async def cluster_is_whole(rig: Rig) -> bool:
    nodes = rig.cluster.nodes
    return await comes_true(lambda: 2 * len(rig.pairs()) == len(nodes) and _agree(nodes))


async def _move_lease(rig: Rig) -> LeaseRecord | None:
    def find(session: Session) -> LeaseRecord | None:
        leases = session.leases(existing(session.board_named("range")).id)
        return next((lease for lease in leases if lease.job == "rebalance"), None)

    return await rig.ledger.read(find)


async def _has_another_mover(rig: Rig, holder: str = "") -> bool:
    lease = await _move_lease(rig)
    return bool(lease and lease.done and lease.holder != holder)


async def _start_a_move(scene: Scene) -> bool:
    traffic = scene.boards["range"]
    await traffic.write(scene.rig.clients[0], traffic.surge())
    return await comes_true(partial(_has_another_mover, scene.rig), patience_s=15)


async def _is_rebalancing(rig: Rig) -> bool:
    state = await rig.ledger.read(lambda session: session.board_named("range"))
    return bool(state and state.rebalancing)


@contextmanager
def _stopped(pid: int) -> Iterator[None]:
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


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


def _slots_to_a_shard(node: Node) -> int:
    """redis-cli moves a node's lowest slots. This many of them hold a shard."""
    lowest = min(node.command("CLUSTER", "KEYSLOT", key) for key in node.command("KEYS", "*:state"))
    own = (range(first, last + 1) for first, last, port in _slot_table(node) if port == node.port)
    return sum(slot <= lowest for slots in own for slot in slots)
