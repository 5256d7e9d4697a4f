"""The deployment that a fault run breaks: 3 primaries with replicas, PostgreSQL and two coordinators."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing
from pathlib import Path
from typing import Self

from bench.serving import SHARDBOARD, ServeProcess
from coordinator.ledger import open_ledger
from coordinator.local import LocalCluster
from coordinator.local.node import Node
from coordinator.local.ports import free_ports
from coordinator.local.postgres import LocalPostgres
from shardboard import AsyncClient

LEASE_S = 2.0
NODE_TIMEOUT_S = 2.0

_CALL_TIMEOUT_S = 3.0

_REDIS = {
    "cluster-node-timeout": f"{1000 * NODE_TIMEOUT_S:.0f}",
    # However far behind, a replica takes over, and stays with its own primary until then.
    "cluster-replica-validity-factor": "0",
    "cluster-allow-replica-migration": "no",
}
# Moves are slow and the log is short, so that faults land inside moves and behind trims.
_SETTINGS = {"lease_s": LEASE_S, "move_step_players": 100, "log_retention_s": 5}


class Rig:
    """Use it in `async with`. Logs go in `folder`. `program` stands in for the `shardboard` command."""

    def __init__(self, folder: Path, players: int, program: Sequence[str] = SHARDBOARD) -> None:
        self._folder = folder
        self._program = program
        self._settings = _SETTINGS | {"move_players_per_s": players / 4}

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as exits:
            self.postgres = exits.enter_context(LocalPostgres())
            self.cluster = exits.enter_context(LocalCluster(self._folder, replicas=1, config=_REDIS))
            self.ledger = await exits.enter_async_context(aclosing(await open_ledger(self.postgres.url())))
            stores = {"redis_url": self.cluster.url, "ledger_url": self.postgres.url()}
            self.coordinators = [
                exits.enter_context(
                    ServeProcess(
                        self._folder / f"coordinator-{index}.log",
                        self._settings | stores | {"grpc_port": port},
                        program=self._program,
                    )
                )
                for index, port in enumerate(free_ports(2))
            ]
            self.clients = [
                await exits.enter_async_context(AsyncClient(address, timeout_s=_CALL_TIMEOUT_S))
                for address in await asyncio.gather(*(process.start() for process in self.coordinators))
            ]
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._exits.aclose()

    def pairs(self) -> list[tuple[Node, Node]]:
        """Each primary and its replica, of those that are in step now."""
        by_port = {node.port: node for node in self.cluster.nodes}
        states = {node: node.command("INFO", "replication") for node in self.cluster.nodes}
        return [
            (by_port[state["master_port"]], node)
            for node, state in states.items()
            if state.get("master_link_status") == "up" and state["master_port"] in by_port
        ]

    def primaries(self) -> list[Node]:
        return [node for node in self.cluster.nodes if is_primary(node)]


def is_primary(node: Node) -> bool:
    return bool(node.command("INFO", "replication")["role"] == "master")
