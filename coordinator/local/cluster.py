"""A Redis Cluster of local processes."""

import fcntl
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from coordinator.local.group import ProcessGroup
from coordinator.local.node import Node
from coordinator.local.programs import find_redis_server
from coordinator.local.topology import form_cluster, is_serving
from shardboard.errors import FailedPreconditionError, InvalidArgumentError


class LocalCluster:
    """Redis servers on free loopback ports. They start empty, and end when this process does.

    `replicas` is per primary. `primaries=0` gives one standalone server. `config` adds redis.conf settings.
    Nodes are numbered primaries first. In `directory`, only `redis.lock` and `redis-nodes/` are touched.
    """

    def __init__(
        self,
        directory: Path,
        *,
        primaries: int = 3,
        replicas: int = 0,
        config: Mapping[str, str] | None = None,
    ) -> None:
        if primaries < 0 or replicas < 0 or (replicas and not primaries):
            raise InvalidArgumentError(f"cannot run {primaries} primaries with {replicas} replicas each")
        self._directory = directory
        self._primaries = primaries
        self._size = primaries * (1 + replicas) or 1
        self._config = dict(config or {})
        self._nodes: list[Node] = []
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def url(self) -> str:
        return f"redis://{self.addresses[0]}"

    @property
    def nodes(self) -> list[Node]:
        return list(self._nodes)

    @property
    def addresses(self) -> list[str]:
        return [node.address for node in self._nodes]

    @property
    def pids(self) -> list[int]:
        """Each node's latest process, in the order of `addresses`."""
        return [node.pid for node in self._nodes]

    def start(self) -> None:
        """Returns once every slot is served. A start that fails leaves nothing running."""
        server = find_redis_server()
        with ExitStack() as cleanup:
            cleanup.enter_context(_claim(self._directory))
            home = self._directory / "redis-nodes"
            if home.exists():
                shutil.rmtree(home)  # The last run's node identities name ports that are no longer ours.
            group = ProcessGroup()
            cleanup.callback(group.close)
            self._make_node = partial(
                Node, server, group=group, config=self._config, clustered=self._primaries > 0
            )
            nodes = [self._make_node(home / str(index)) for index in range(self._size)]
            for node in nodes:
                cleanup.callback(node.kill)
                node.start()
            if self._primaries:
                form_cluster(nodes[: self._primaries], nodes[self._primaries :])
            self._nodes, self._cleanup = nodes, cleanup.pop_all()

    def stop(self) -> None:
        self._cleanup.close()

    @contextmanager
    def spare_node(self) -> Iterator[Node]:
        """A node that belongs to no cluster yet, and ends with the block."""
        with TemporaryDirectory(dir=self._directory / "redis-nodes") as folder:
            node = self._make_node(Path(folder, "spare"))
            try:
                node.start()
                yield node
            finally:
                node.kill()

    def kill_node(self, index: int) -> None:
        """Ends a node with SIGKILL, as a crash would."""
        self._nodes[index].kill()

    def restart_node(self, index: int) -> None:
        """Brings a node back empty, with its port and cluster identity, killing it first if it still runs.

        When that makes the cluster whole again, waits until every node serves.
        """
        self._nodes[index].restart()
        if self._primaries and all(node.running for node in self._nodes):
            for node in self._nodes:
                node.wait_until("rejoin the cluster", is_serving)


@contextmanager
def _claim(directory: Path) -> Iterator[None]:
    """Locks the folder. The kernel drops the lock with the process, so even a kill -9 leaves none behind."""
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / "redis.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FailedPreconditionError(
                f"{directory} is in use by another local cluster: stop that one, or choose another folder"
            ) from None
        yield
