"""The deployment that a fault run breaks: 3 primaries with replicas, a ledger and three coordinators."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple, Self, TypeAlias

from bench.faults.proxy import Proxy
from bench.serving import SHARDBOARD, ServeProcess
from coordinator.ledger import open_ledger
from coordinator.local import LocalCluster
from coordinator.local.ports import free_ports
from coordinator.local.postgres import LocalPostgres
from shardboard import AsyncClient

LedgerKind: TypeAlias = Literal["sqlite", "postgresql"]

LEASE_S = 2.0
NODE_TIMEOUT_S = 2.0
LOG_RETENTION_S = 3.0
PATIENCE_S = 120.0
"""How long anything that is bound to happen may take, on however slow a machine."""

_CALL_TIMEOUT_S = 2.5
_COORDINATORS = ("writer-0", "writer-1", "reader")

_REDIS = {
    "cluster-node-timeout": f"{1000 * NODE_TIMEOUT_S:.0f}",
    # However far behind, a replica takes over, and stays with its own primary until then.
    "cluster-replica-validity-factor": "0",
    "cluster-allow-replica-migration": "no",
}


class Caller(NamedTuple):
    """A client, and the name of its coordinator."""

    name: str
    client: AsyncClient


class Callers(NamedTuple):
    writers: Sequence[Caller]
    reader: Caller
    """Its coordinator is sent no writes, so it learns of them only from the ledger and from Redis."""

    @property
    def everyone(self) -> list[Caller]:
        return [*self.writers, self.reader]


class Rig:
    """Use it in `async with`. Logs go in `folder`. `program` stands in for the `shardboard` command."""

    def __init__(
        self,
        folder: Path,
        players: int,
        program: Sequence[str] = SHARDBOARD,
        ledger: LedgerKind = "postgresql",
    ) -> None:
        self._folder = folder
        self._program = program
        self._ledger_kind = ledger
        self._settings: dict[str, object] = {
            # Moves are slow and the log is short, so that faults land inside moves and behind trims.
            "lease_s": LEASE_S,
            "log_retention_s": LOG_RETENTION_S,
            "move_step_players": players // 50,
            "move_players_per_s": players / 15,
            # The larger views take their board's layout.
            "view_shard_players": players // 2,
            # A write is answered before its client gives up, also when Redis is away.
            "read_patience_s": 1,
            # The less often a coordinator looks at the ledger, the more it has to rely on `visible`.
            "check_interval_s": 1,
        }
        self.proxies: list[Proxy] = []
        """Each coordinator's way to PostgreSQL."""

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as exits:
            self.cluster = exits.enter_context(LocalCluster(self._folder, replicas=1, config=_REDIS))
            own_url, *urls = await self._start_ledger(exits)
            self.ledger = await exits.enter_async_context(aclosing(await open_ledger(own_url)))
            self.coordinators = [
                exits.enter_context(
                    ServeProcess(
                        self._folder / f"{name}.log",
                        self._settings
                        | {"redis_url": self.cluster.url, "ledger_url": url, "grpc_port": port},
                        program=self._program,
                    )
                )
                for name, url, port in zip(_COORDINATORS, urls, free_ports(len(urls)), strict=True)
            ]
            clients = [
                await exits.enter_async_context(AsyncClient(address))
                for address in await asyncio.gather(*(process.start() for process in self.coordinators))
            ]
            self.hasty, self.patient = _callers(clients, _CALL_TIMEOUT_S), _callers(clients, PATIENCE_S)
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._exits.aclose()

    async def _start_ledger(self, exits: AsyncExitStack) -> list[str]:
        """Returns its URL for this process, and then for each coordinator."""
        if self._ledger_kind == "sqlite":
            folder = exits.enter_context(TemporaryDirectory(prefix="ledger-", dir=self._folder))
            return [f"sqlite:///{folder}/ledger.db"] * (1 + len(_COORDINATORS))
        self.postgres = exits.enter_context(LocalPostgres())
        self.proxies = [await exits.enter_async_context(Proxy(self.postgres.port)) for _ in _COORDINATORS]
        url = self.postgres.url()
        return [url, *(url.replace(f":{self.postgres.port}/", f":{proxy.port}/") for proxy in self.proxies)]


def _callers(clients: list[AsyncClient], timeout_s: float) -> Callers:
    named = zip(_COORDINATORS, clients, strict=True)
    *writers, reader = (Caller(name, client.with_timeout(timeout_s)) for name, client in named)
    return Callers(writers, reader)
