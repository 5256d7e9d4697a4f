"""`shardboard demo`: a stack in a temporary folder, for the tour and then for as long as someone looks."""

import asyncio
import signal
import sys
import tempfile
import termios
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import shardboard
from coordinator.cli import tables
from coordinator.cli.common import progress, say
from coordinator.cli.servers import load_settings, local_settings

if TYPE_CHECKING:
    from coordinator.api.server import Server
    from coordinator.base.settings import Settings
    from coordinator.cli.arena import Arena

# The tour shares a busy core with its own server, and a slow machine should only make it longer.
_TIMEOUT_S = 120


def demo(
    players: Annotated[
        int, typer.Option(min=1_000, max=100_000_000, help="How many players to generate.")
    ] = 1_000_000,
    serve: Annotated[
        bool | None,
        typer.Option(
            "--serve/--no-serve", help="Then keep serving the page, with live scores. Default: on a terminal."
        ),
    ] = None,
    http_port: Annotated[
        int, typer.Option(min=0, max=65535, help="The page's port. 0 picks a free one.")
    ] = 0,
) -> None:
    """Rank a million generated players on a throwaway cluster, compare the layouts, and run a live game."""
    settings = load_settings(grpc_port=0, http_port=http_port, keys_file=None, webhook_url=None)
    if serve is None:
        serve = sys.stdin.isatty() and sys.stdout.isatty()
    # These signals are treated as Ctrl-C, so that the temporary folder is removed.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore it.

    from coordinator.base.logs import configure_logs
    from coordinator.local import LocalCluster

    with tempfile.TemporaryDirectory(prefix="shardboard-demo-") as folder, ExitStack() as stack:
        with progress("Starting a Redis Cluster"):
            cluster = stack.enter_context(LocalCluster(Path(folder)))
        settings = local_settings(settings, Path(folder), cluster.url)
        configure_logs(settings)
        asyncio.run(_serve_and_tour(settings, players, serve=serve))


async def _serve_and_tour(settings: "Settings", players: int, *, serve: bool) -> None:
    from coordinator import Coordinator
    from coordinator.api.server import Server
    from coordinator.cli.arena import Arena
    from coordinator.cli.tour import tour

    async with (
        Coordinator(settings) as coordinator,
        Server(coordinator, settings) as server,
        shardboard.AsyncClient(server.grpc_address, timeout_s=_TIMEOUT_S) as client,
    ):
        await tour(client, players)
        arena = Arena(client)
        await arena.show()
        if serve:
            await _keep_serving(server, arena)
        else:
            tables.print_heading("The page")
            say("`shardboard demo --serve` or `make demo ARGS=--serve` serves it on these boards, live.")
    say()
    tables.print_styled("Next: `shardboard dev` runs a stack that keeps your own scores.", "dim")


async def _keep_serving(server: "Server", arena: "Arena") -> None:
    from coordinator.api.workers import on_stop_signals
    from coordinator.cli.arena import BOARD

    loop, stop, has_keyboard = asyncio.get_running_loop(), asyncio.Event(), sys.stdin.isatty()

    def on_enter() -> None:
        loop.remove_reader(sys.stdin)
        sys.stdin.readline()
        stop.set()

    if has_keyboard:
        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # Discard any Enter that was typed during the tour.
        loop.add_reader(sys.stdin, on_enter)
    with on_stop_signals(lambda: loop.call_soon_threadsafe(stop.set)):
        tables.print_heading(f"Open the page: http://{server.http_address}/?board={BOARD}&window=daily")
        say(f"Scores keep coming on {BOARD}. In another terminal, try:")
        say(f"  {sys.argv[0]} watch {BOARD} --window daily --profiles --address {server.grpc_address}")
        say(f"{'Enter or Ctrl-C' if has_keyboard else 'Ctrl-C'} ends the demo, and removes its data.")
        async with asyncio.TaskGroup() as tasks:
            trickle = tasks.create_task(arena.trickle())
            await stop.wait()
            trickle.cancel()
