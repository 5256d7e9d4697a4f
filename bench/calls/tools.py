"""The programs that these benchmarks run beside the coordinator."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import TypeVar

from coordinator.cli.common import CommandError
from coordinator.local.group import ProcessGroup
from coordinator.local.ports import HOST, free_ports

Result = TypeVar("Result")

_PACKAGES = {"wrk": "wrk", "h2load": "nghttp2-client", "nghttpx": "nghttp2-proxy"}
_START_S = 120.0
_POLL_S = 0.05
_LONGER_TRIES = 6


def find_tool(name: str) -> str:
    # Debian puts nghttpx in /usr/sbin.
    if path := shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])):
        return path
    raise CommandError(
        f"{name} is not on PATH: install Debian's {_PACKAGES[name]}, or run scripts/install-load-tools"
    )


@asynccontextmanager
async def listening(command: Callable[[int], Sequence[str]], log: Path) -> AsyncIterator[tuple[str, int]]:
    """Runs the server that `command` makes for a free port. Gives its address and its process id."""
    (port,), group, deadline = free_ports(1), ProcessGroup(), monotonic() + _START_S
    process = group.spawn(command(port), cwd=log.parent, log=log)
    try:
        while not await _accepts(port):
            if process.poll() is not None or monotonic() > deadline:
                raise CommandError(f"{log.stem} did not start: {log.read_text().strip()[-300:]}")  # noqa: ASYNC240
            await asyncio.sleep(_POLL_S)
        yield f"{HOST}:{port}", process.pid
    finally:
        group.close()
        process.wait()


async def _accepts(port: int) -> bool:
    with suppress(ConnectionError):
        _, writer = await asyncio.open_connection(HOST, port)
        writer.close()
        return True
    return False


@asynccontextmanager
async def grpc_bridge(address: str, folder: Path) -> AsyncIterator[str]:
    """An HTTP/1.1 address whose requests reach a gRPC server as unary calls, on one HTTP/2 connection.

    wrk can make each request different but speaks no HTTP/2, and h2load sends only one body.
    """

    def nghttpx(port: int) -> list[str]:
        return [
            find_tool("nghttpx"),
            f"--conf={os.devnull}",
            f"--frontend={HOST},{port};no-tls",
            f"--backend={address.replace(':', ',')};;proto=h2",
            "--single-process",
            "--single-thread",
            "--no-via",
            "--no-add-x-forwarded-proto",
        ]

    async with listening(nghttpx, folder / "nghttpx.log") as (bridge, _):
        yield bridge


async def until_answered(measure: Callable[[float], Awaitable[Result | None]], seconds: float) -> Result:
    """On a busy machine a run may end before its first answer. It gives None, and is tried for longer."""
    for doublings in range(_LONGER_TRIES):
        if (result := await measure(seconds * 2**doublings)) is not None:
            return result
    raise CommandError("the load generator got no answer")
