"""`shardboard demo`: a stack in a temporary folder, for as long as the tour takes."""

import asyncio
import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import shardboard
from coordinator.cli.common import progress
from coordinator.cli.servers import load_settings, local_settings

if TYPE_CHECKING:
    from coordinator.settings import Settings

# The tour shares a busy core with its own server, and a slow machine should only make it longer.
_TIMEOUT_S = 120


def demo(
    players: Annotated[
        int, typer.Option(min=1_000, max=100_000_000, help="How many players to generate.")
    ] = 1_000_000,
) -> None:
    """Rank a million generated players on a throwaway cluster, and compare the layouts."""
    settings = load_settings(grpc_port=0, http_port=0, keys_file=None)
    # Treated as Ctrl-C, so that the folder is removed.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it

    from coordinator.local import LocalCluster
    from coordinator.logs import configure_logs

    with tempfile.TemporaryDirectory(prefix="shardboard-demo-") as folder, ExitStack() as stack:
        with progress("Starting a Redis Cluster"):
            cluster = stack.enter_context(LocalCluster(Path(folder)))
        settings = local_settings(settings, Path(folder), cluster.url)
        configure_logs(settings)
        asyncio.run(_serve_and_tour(settings, players))


async def _serve_and_tour(settings: "Settings", players: int) -> None:
    from coordinator import Coordinator
    from coordinator.api.server import Server
    from coordinator.cli.tour import tour

    async with (
        Coordinator(settings) as coordinator,
        Server(coordinator, settings) as server,
        shardboard.AsyncClient(server.grpc_address, timeout_s=_TIMEOUT_S) as client,
    ):
        await tour(client, players)
