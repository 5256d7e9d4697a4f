"""Joins running nodes into a cluster, as `redis-cli --cluster create` would."""

from collections.abc import Sequence
from itertools import combinations, cycle

from coordinator.local.node import Node
from coordinator.local.ports import HOST

_SLOTS = 16_384


def form_cluster(primaries: Sequence[Node], replicas: Sequence[Node]) -> None:
    """Splits the slots evenly, deals the replicas out in turn, and returns once every node agrees."""
    nodes = [*primaries, *replicas]
    for index, node in enumerate(primaries):
        first, end = (_SLOTS * edge // len(primaries) for edge in (index, index + 1))
        node.command("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
    for epoch, node in enumerate(nodes, start=1):
        node.command("CLUSTER", "SET-CONFIG-EPOCH", epoch)
    # Introducing every pair is quicker than waiting for gossip.
    for node, other in combinations(nodes, 2):
        _introduce(node, other)
    for node in nodes:
        node.wait_until("join the cluster", is_serving)

    for replica, primary in zip(replicas, cycle(primaries)):
        replica.command("CLUSTER", "REPLICATE", primary.command("CLUSTER", "MYID"))
        # Meeting again spreads the new role at once, whereas a routine ping can be 7 s away.
        for other in nodes:
            if other is not replica:
                _introduce(replica, other)
    for replica in replicas:
        replica.wait_until("sync with its primary", _is_in_sync)
    for node in nodes:
        node.wait_until("learn of every replica", lambda node: _known_replicas(node) == len(replicas))


def is_serving(node: Node) -> bool:
    info = node.command("CLUSTER", "INFO").split()
    return "cluster_state:ok" in info and f"cluster_slots_assigned:{_SLOTS}" in info


def _introduce(node: Node, other: Node) -> None:
    node.command("CLUSTER", "MEET", HOST, other.port, other.bus_port)


def _is_in_sync(replica: Node) -> bool:
    return bool(replica.command("INFO", "replication").get("master_link_status") == "up")


def _known_replicas(node: Node) -> int:
    return sum("slave" in line.split()[2] for line in node.command("CLUSTER", "NODES").splitlines())
