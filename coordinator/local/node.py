"""One redis-server process."""

import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from coordinator.local.group import ProcessGroup
from coordinator.local.ports import HOST, free_ports, is_free
from shardboard.errors import FailedPreconditionError, UnavailableError

_PORT_ATTEMPTS = 20
_WAIT_S = 60.0
_POLL_S = 0.02


class PortTakenError(UnavailableError):
    """Another process bound a node's port first."""


class Node:
    def __init__(
        self,
        server: Path,
        directory: Path,
        group: ProcessGroup,
        config: Mapping[str, str],
        *,
        clustered: bool,
    ) -> None:
        self._server = server
        self._directory = directory
        self._log = directory / "redis.log"
        self._group = group
        self._config = config
        self._clustered = clustered
        self._process: subprocess.Popen[bytes] | None = None
        self.port = self.bus_port = self.pid = 0

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        """Starts on free ports. Another process can take one before Redis binds it, hence the retries."""
        self._directory.mkdir(parents=True)
        for _ in range(_PORT_ATTEMPTS):
            self.port, self.bus_port = free_ports(2)
            try:
                return self._launch()
            except PortTakenError:
                continue
        raise UnavailableError(f"found no free port for Redis on {HOST}")

    def restart(self) -> None:
        """Starts again on the same ports, with the same cluster identity and no data."""
        self.kill()
        (self._directory / "dump.rdb").unlink(missing_ok=True)  # A replica's first sync leaves this file.
        self._launch()

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    def command(self, *words: str | int) -> Any:
        with redis.Redis(
            HOST, self.port, protocol=2, decode_responses=True, socket_timeout=10, retry=Retry(NoBackoff(), 0)
        ) as client:
            return client.execute_command(*words)

    def wait_until(self, goal: str, reached: Callable[["Node"], bool]) -> None:
        deadline = time.monotonic() + _WAIT_S
        while time.monotonic() < deadline:
            if not self.running:
                raise self._exit_error()
            try:
                if reached(self):
                    return
            except (redis.ConnectionError, redis.TimeoutError):
                pass
            time.sleep(_POLL_S)
        raise UnavailableError(f"Redis at {self.address} did not {goal} in {_WAIT_S:.0f} s; see {self._log}")

    def _launch(self) -> None:
        if not (is_free(self.port) and is_free(self.bus_port)):
            raise self._port_taken()
        options = [word for name, value in self._settings().items() for word in (f"--{name}", value)]
        self._process = self._group.spawn([self._server, *options], cwd=self._directory, log=self._log)
        self.pid = self._process.pid
        # The pid is compared because another Redis may have taken the port first, and would answer too.
        self.wait_until("start", lambda node: node.command("INFO", "server")["process_id"] == node.pid)

    def _settings(self) -> dict[str, str]:
        # The ledger is the truth and the coordinator rebuilds from it, so Redis keeps nothing on disk.
        settings = {"bind": HOST, "port": str(self.port), "save": "", "appendonly": "no"}
        if self._clustered:
            settings |= {
                "cluster-enabled": "yes",
                "cluster-port": str(self.bus_port),
                "cluster-announce-ip": HOST,
                "cluster-require-full-coverage": "no",
                "repl-diskless-sync-delay": "0",  # the default idles 5 s before a replica's first sync
            }
        return settings | dict(self._config)

    def _port_taken(self) -> PortTakenError:
        return PortTakenError(f"port {self.port} or {self.bus_port} is in use by another process")

    def _exit_error(self) -> Exception:
        last_words = " ".join(self._log.read_text(errors="replace").strip().splitlines()[-2:])
        if "Address already in use" in last_words:
            return self._port_taken()
        return FailedPreconditionError(f"{self._server.name} exited: {last_words} (see {self._log})")
