"""What a benchmark runs against: Redis, a real `shardboard serve`, its SQLite ledger, and a client."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any, Self
from urllib.parse import urlsplit

import psutil
import redis
from msgspec import Struct

from bench.builds import THIS_BUILD, Build
from bench.machine import Machine, describe_machine, peak_rss_bytes, redis_name
from bench.serving import ServeProcess
from coordinator.ledger import open_ledger
from coordinator.local import LocalCluster
from coordinator.model.state import BoardState
from shardboard import AsyncClient, DeadlineExceededError, NotFoundError
from shardboard.types import Layout
from sharding.generation import Generation

# A slow commit is a figure to report, not a reason to lose a long run.
_CALL_TIMEOUT_S = 900.0
PATIENT: dict[str, object] = {"max_queue_wait_s": _CALL_TIMEOUT_S}
_START_S = 60.0
_DELETE_S = 3600.0
_POLL_S = 0.05
_REST_S = 0.3
_RESTING_CPU_SHARE = 0.1


class Usage(Struct, frozen=True, kw_only=True):
    """Totals so far, over the primaries and over the coordinator's processes. Subtract two for a phase."""

    redis_used_bytes: int
    redis_rss_bytes: int
    redis_cpu_s: float
    coordinator_peak_rss_bytes: int
    coordinator_cpu_s: float
    ledger_bytes: int
    """The database and its write-ahead log."""


class Stack:
    """Use it as `async with Stack() as stack`. Leaving removes every process, file and Redis key it made.

    Without a `redis_url` it runs a local cluster. Its files go in a new folder inside `directory`.
    `settings` are the coordinator's, such as `{"auto_rebalance": False}`, on top of the environment's.
    A `build` is run as a black box: its ledger, which may have any format, is never opened here.
    """

    folder: Path
    address: str
    client: AsyncClient
    redis_url: str
    primaries: dict[str, redis.Redis]
    """A blocking connection to each primary, by address."""

    def __init__(
        self,
        directory: Path | None = None,
        *,
        redis_url: str | None = None,
        workers: int = 1,
        settings: Mapping[str, object] | None = None,
        build: Build | None = None,
    ) -> None:
        self.program = (build or THIS_BUILD).program
        self._is_black_box = build is not None
        self.is_local = redis_url is None
        self.redis_url = redis_url or ""
        self._directory = directory
        self._workers = workers
        self._settings = {**PATIENT, **(settings or {})}

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as exits:
            if self._directory:
                self._directory.mkdir(parents=True, exist_ok=True)
            folder = exits.enter_context(TemporaryDirectory(prefix="shardboard-bench-", dir=self._directory))
            self.folder = Path(folder).absolute()  # noqa: ASYNC240
            if self.is_local:
                self.redis_url = exits.enter_context(LocalCluster(self.folder)).url
            self._ledger_url = f"sqlite:///{self.folder / 'ledger.db'}"
            if not self._is_black_box:
                self._ledger = await open_ledger(self._ledger_url)
                exits.push_async_callback(self._ledger.aclose)
            self._serving = await exits.enter_async_context(AsyncExitStack())
            await self._serve()
            nodes = (await self.client.with_timeout(5).status()).nodes
            self.primaries = {
                node.address: exits.enter_context(self.connect(node.address))
                for node in nodes
                if node.role == "primary"
            }
            if not self.is_local:
                exits.push_async_callback(self._free_redis)
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._exits.aclose()

    async def restart_coordinator(self, settings: Mapping[str, object]) -> None:
        """Replaces the coordinator and `client`. The coordinator's part of `usage` starts again."""
        await self._serving.aclose()
        self._settings |= settings
        await self._serve()

    @asynccontextmanager
    async def stopped(self, then: Build) -> AsyncIterator[Path]:
        """Gives the ledger's file while no coordinator runs. Afterwards the build `then` serves it."""
        await self._serving.aclose()
        self.program = then.program
        yield self.folder / "ledger.db"
        await self._serve()

    async def revive(self) -> None:
        """Starts a coordinator if the last one has ended."""
        if not self._process.is_running:
            await self.restart_coordinator({})

    @property
    def http_address(self) -> str:
        return self._process.http_address

    def counter(self, name: str, label: str) -> dict[str, float]:
        return self._process.counter(name, label)

    def ledger_bytes(self) -> int:
        return sum(file.stat().st_size for file in self.folder.glob("ledger.db*"))

    def connect(self, address: str, **options: Any) -> redis.Redis:
        """A new blocking connection to one node, with the credentials of `redis_url`."""
        url = urlsplit(self.redis_url)
        credentials, at, _ = url.netloc.rpartition("@")
        node_url = url._replace(netloc=f"{credentials}{at}{address}").geturl()
        return redis.Redis.from_url(node_url, protocol=2, socket_timeout=_CALL_TIMEOUT_S, **options)

    async def create_board(self, layout: Layout = "hash", shards: int = 16, **options: Any) -> str:
        """An empty board with a name of its own. `options` are those of `AsyncClient.create_board`."""
        name = f"bench-{secrets.token_hex(6)}"
        await self.client.create_board(name, layout=layout, shards=shards, **options)
        return name

    async def delete_board(self, board: str) -> None:
        """Returns once Redis and the ledger have let go of it, so that the next measurement is quiet."""
        await self.client.delete_board(board)
        await self._await_boards(lambda states: not any(state.deleted for state in states))
        await self.await_freed()

    async def await_freed(self) -> None:
        """Waits until Redis has given back the memory of old generations and of unlinked keys."""
        await self._await_boards(lambda states: not any(state.retired for state in states))
        while any(info.get("lazyfree_pending_objects") for info in self.redis_info("memory")):  # noqa: ASYNC110
            await asyncio.sleep(_POLL_S)

    @asynccontextmanager
    async def board(self, layout: Layout = "hash", shards: int = 16, **options: Any) -> AsyncIterator[str]:
        """A board for one block. After an error it is left for the stack's own, quicker, clean-up."""
        name = await self.create_board(layout, shards, **options)
        yield name
        await self.delete_board(name)

    async def generation(self, board: str) -> Generation:
        """Where the board's shards are."""
        states = await self._ledger.read(lambda session: session.boards())
        return next(state.active for state in states if state.name == board and not state.deleted)

    def redis_info(self, section: str) -> list[dict[str, Any]]:
        infos: list[Any] = [node.info(section) for node in self.primaries.values()]
        return infos

    def usage(self) -> Usage:
        memory, cpu = self.redis_info("memory"), self.redis_info("cpu")
        processes = [self._coordinator, *self._coordinator.children()]
        return Usage(
            redis_used_bytes=sum(info["used_memory"] for info in memory),
            redis_rss_bytes=sum(info["used_memory_rss"] for info in memory),
            redis_cpu_s=sum(info["used_cpu_user"] + info["used_cpu_sys"] for info in cpu),
            coordinator_peak_rss_bytes=sum(map(peak_rss_bytes, processes)),
            coordinator_cpu_s=sum(sum(process.cpu_times()[:2]) for process in processes),
            ledger_bytes=self.ledger_bytes(),
        )

    def coordinator_rss_bytes(self) -> int:
        return sum(
            process.memory_info().rss for process in [self._coordinator, *self._coordinator.children()]
        )

    def machine(self) -> Machine:
        return describe_machine(redis_name(self.redis_info("server")[0]), len(self.primaries), self.folder)

    async def _serve(self) -> None:
        settings = self._settings | {"redis_url": self.redis_url, "ledger_url": self._ledger_url}
        self._process = process = ServeProcess(
            self.folder / "coordinator.log", settings, workers=self._workers, program=self.program
        )
        self.address = await self._serving.enter_context(process).start()
        self._coordinator = psutil.Process(process.pid)
        self.client = await self._serving.enter_async_context(
            AsyncClient(self.address, timeout_s=_CALL_TIMEOUT_S, connections=self._workers)
        )

    async def _free_redis(self) -> None:
        """The ledger is this stack's own, so each board in it is too."""
        client = self.client.with_timeout(_START_S)
        for board in await client.list_boards():
            with suppress(NotFoundError):
                await client.delete_board(board.name)
        await self._await_boards(lambda states: not any(state.retired for state in states))

    async def _is_resting(self) -> bool:
        """All that shows from outside that a coordinator has finished its background work."""
        before_s = self.usage().coordinator_cpu_s
        await asyncio.sleep(_REST_S)
        return self.usage().coordinator_cpu_s - before_s < _RESTING_CPU_SHARE * _REST_S

    async def _await_boards(self, reached: Callable[[list[BoardState]], bool]) -> None:
        deadline = monotonic() + _DELETE_S
        while not (
            await self._is_resting()
            if self._is_black_box
            else reached(await self._ledger.read(lambda session: session.boards()))
        ):
            if monotonic() > deadline:
                raise DeadlineExceededError(f"old shards were still there after {_DELETE_S:.0f} s")
            await asyncio.sleep(_POLL_S)
