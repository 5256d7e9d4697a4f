"""Commands that run a coordinator. The server is imported late, so that the other commands start fast."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coordinator.cli import tables
from coordinator.cli.common import DEFAULT_ADDRESS, CommandError, say

if TYPE_CHECKING:
    from coordinator.base.settings import Settings

LOOPBACK = "127.0.0.1"


def serve(
    workers: Annotated[int, typer.Option(min=1, help="How many processes share the ports.")] = 1,
) -> None:
    """Run a coordinator, configured by `SHARDBOARD_*` settings."""
    settings = load_settings()

    from coordinator.api import server

    scheme = "https" if settings.tls_cert_file else "http"
    server.serve(
        settings, workers=workers, on_ready=lambda _, http: say(f"The page is at {scheme}://{http}/")
    )


def dev(
    directory: Annotated[
        Path, typer.Option("--dir", file_okay=False, help="Where the data is kept between runs.")
    ] = Path(".shardboard"),
    grpc_port: Annotated[
        int, typer.Option(min=0, max=65535, envvar="SHARDBOARD_GRPC_PORT", help="0 picks a free port.")
    ] = 7400,
    http_port: Annotated[
        int, typer.Option(min=0, max=65535, envvar="SHARDBOARD_HTTP_PORT", help="0 picks a free port.")
    ] = 7401,
) -> None:
    """Run a local Redis Cluster, a SQLite ledger and a coordinator, on loopback."""
    # Until the server installs its own handler, SIGTERM must still stop what has been started.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    settings = load_settings(grpc_port=grpc_port, http_port=http_port)

    from coordinator.api import server
    from coordinator.local import LocalCluster

    with LocalCluster(directory) as cluster:
        server.serve(
            local_settings(settings, directory, cluster.url),
            on_ready=lambda grpc, http: _welcome(grpc, http, cluster.addresses, directory),
        )


def load_settings(**overrides: Any) -> "Settings":
    from pydantic import ValidationError

    from coordinator.base.settings import Settings

    try:
        return Settings(**overrides)
    except ValidationError as error:
        problems = (
            f"SHARDBOARD_{'_'.join(map(str, problem['loc'])).upper()}: {problem['msg']}"
            for problem in error.errors()
        )
        raise CommandError("; ".join(problems)) from None


def local_settings(settings: "Settings", directory: Path, redis_url: str) -> "Settings":
    """Whatever the environment says, a local stack stays on loopback and touches only its own stores."""
    for_a_person = {"log_format": "text", "log_level": "warning"}
    return settings.model_copy(
        update={name: value for name, value in for_a_person.items() if name not in settings.model_fields_set}
        | {
            "host": LOOPBACK,
            "tls_cert_file": None,
            "tls_key_file": None,
            "redis_url": redis_url,
            "ledger_url": f"sqlite:///{directory.absolute() / 'ledger.db'}",
            "contest_dir": directory.absolute(),
        }
    )


def _welcome(grpc_address: str, http_address: str, nodes: list[str], directory: Path) -> None:
    tables.print_styled("Shardboard is ready. Ctrl-C stops it.", "bold green")
    say()
    tables.print_fields(
        {
            "Page": f"http://{http_address}/",
            "gRPC": grpc_address,
            "HTTP": f"http://{http_address}",
            "Redis": ", ".join(nodes),
            "Data": str(directory.absolute()),
        }
    )
    say()
    say("Try, in another terminal:")
    if grpc_address != DEFAULT_ADDRESS:
        say(f"  export SHARDBOARD_ADDRESS={grpc_address}")
    say("  shardboard board create global")
    say("  shardboard submit global ada --delta 120")
    say("  shardboard top global")
    say(f"  curl http://{http_address}/v1/boards/global/players/ada")
