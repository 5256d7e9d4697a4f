"""The memory of a coordinator's workers together."""

import asyncio
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import psutil

from bench.counts import format_bytes
from bench.journal import Journal
from bench.serving import ServeProcess
from coordinator.cli.common import CommandError, counted

_SAMPLE_S = 0.05
_READS_PER_WORKER = 30


class _Sample(NamedTuple):
    private_bytes: list[int]
    """For each process."""
    shared_bytes: int

    @property
    def total(self) -> int:
        return sum(self.private_bytes) + self.shared_bytes


class HostMemory:
    """Adds the private memory of each process to the whole size of the files that they share.

    Resident sizes would count each shared page once for every worker that has touched it.
    """

    def __init__(self, server: ServeProcess, workers: int, shared_folder: Path) -> None:
        self._server = server
        self._workers = workers
        self.folder = shared_folder
        self._peak = 0

    async def watch(self) -> None:
        processes = self._processes()
        while True:
            self._peak = max(self._peak, (await asyncio.to_thread(self._sample, processes)).total)
            await asyncio.sleep(_SAMPLE_S)

    def read_on_every_worker(self, path: str) -> None:
        """The kernel picks a worker for each connection, so this opens many."""
        for _ in range(_READS_PER_WORKER * self._workers):
            with closing(HTTPConnection(self._server.http_address)) as connection:
                connection.request("GET", path)
                if (status := connection.getresponse().status) != 200:
                    raise CommandError(f"GET {path} got the status {status}")

    def report(self, journal: Journal, name: str) -> None:
        """The peak is the one since the last report."""
        now = self._sample(self._processes())
        peak, self._peak = max(self._peak, now.total), 0
        result = {"workers": self._workers, "peak_bytes": peak, "bytes": now.total} | now._asdict()
        journal.add(
            name,
            result,
            f"{format_bytes(peak)} at most for {counted(self._workers, 'worker')}, "
            f"and {format_bytes(now.total)} now",
            f"of that, {format_bytes(now.shared_bytes)} is shared, and no process has over "
            f"{format_bytes(max(now.private_bytes))} of its own",
        )

    def _processes(self) -> list[psutil.Process]:
        first = psutil.Process(self._server.pid)
        return [first, *first.children(recursive=True)]

    def _sample(self, processes: list[psutil.Process]) -> _Sample:
        shared = 0
        with suppress(FileNotFoundError):  # A folder goes when its match is settled.
            for path in self.folder.glob("*/*/*"):
                with suppress(FileNotFoundError):
                    shared += path.stat().st_size
        # Only Linux tells how much of a process's memory is files.
        memories = [process.memory_info() for process in processes]
        return _Sample([memory.rss - getattr(memory, "shared", 0) for memory in memories], shared)
