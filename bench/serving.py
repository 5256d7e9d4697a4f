"""A real `shardboard serve` on loopback, which ends when this process does."""

import asyncio
import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from time import monotonic
from typing import Self

from prometheus_client.parser import text_string_to_metric_families

from coordinator.local.group import ProcessGroup
from shardboard import UnavailableError

SHARDBOARD = (sys.executable, "-c", "from coordinator.cli import main; main()")
"""The `shardboard` command of this environment, wherever its script was installed."""

_START_S = 300.0
_POLL_S = 0.05
_LOCAL = {"host": "127.0.0.1", "grpc_port": 0, "http_port": 0, "log_level": "info", "log_format": "json"}
_ACCESS = ("SHARDBOARD_KEYS_FILE", "SHARDBOARD_TLS_", "SHARDBOARD_WEBHOOK_")


class ServeProcess:
    """`settings` go on top of the environment's, whose keys, certificate and webhooks are left out."""

    def __init__(
        self,
        log: Path,
        settings: Mapping[str, object],
        *,
        workers: int = 1,
        program: Sequence[str] = SHARDBOARD,
    ) -> None:
        self._log = log
        self._command = [*program, "serve", "--workers", str(workers)]
        self._environment = {name: text for name, text in os.environ.items() if not name.startswith(_ACCESS)}
        self._environment |= {f"SHARDBOARD_{k.upper()}": str(v) for k, v in {**_LOCAL, **settings}.items()}
        # Its temporary files then go with the folder, even though it is killed.
        self._environment["TMPDIR"] = str(log.parent)
        self._running: tuple[ProcessGroup, subprocess.Popen[bytes]] | None = None
        self.pid = 0
        self.http_address = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    async def start(self) -> str:
        """Returns the gRPC address once it serves."""
        self._log.touch()
        log_start, group = self._log.stat().st_size, ProcessGroup()
        try:
            process = group.spawn(self._command, cwd=self._log.parent, log=self._log, env=self._environment)
        except BaseException:
            group.close()
            raise
        self._running, self.pid = (group, process), process.pid
        deadline = monotonic() + _START_S
        while True:
            lines = self._log.read_bytes()[log_start:].decode(errors="replace").splitlines()
            if addresses := _announcement(lines):
                self.http_address = addresses["http"]
                return addresses["grpc"]
            if process.poll() is not None or monotonic() > deadline:
                raise UnavailableError(f"the coordinator did not start: {''.join(lines[-1:])}")
            await asyncio.sleep(_POLL_S)

    @property
    def is_running(self) -> bool:
        return self._running is not None and self._running[1].poll() is None

    def counter(self, name: str, label: str) -> dict[str, float]:
        """One of its metrics, by the values of a label."""
        with closing(HTTPConnection(self.http_address)) as connection:
            connection.request("GET", "/metrics")
            families = text_string_to_metric_families(connection.getresponse().read().decode())
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return {sample.labels[label]: sample.value for sample in samples}

    def kill(self) -> None:
        """SIGKILL, to its workers too."""
        if self._running:
            (group, process), self._running = self._running, None
            group.close()
            process.wait()


def _announcement(lines: list[str]) -> dict[str, str] | None:
    for line in lines:
        with suppress(ValueError):
            if isinstance(record := json.loads(line), dict) and "grpc" in record:
                return record
    return None
