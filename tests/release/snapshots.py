"""Takes a snapshot of each public surface from a running server."""

from contextlib import asynccontextmanager

import httpx

import shardboard
from coordinator import Coordinator, Settings
from coordinator.api.server import Server
from tests.release.surfaces import commands, metrics, openapi, protobuf, python, settings

SURFACES = ["python", "protobuf", "openapi", "commands", "settings", "metrics"]


@asynccontextmanager
async def serving(config):
    """Gives an async function from the name of a surface to its lines."""
    async with (
        Coordinator(config) as coordinator,
        Server(coordinator, config) as server,
        shardboard.AsyncClient(server.grpc_address, timeout_s=60) as client,
        httpx.AsyncClient(base_url=f"http://{server.http_address}", trust_env=False, timeout=60) as http,
    ):

        async def take(surface):
            match surface:
                case "python":
                    with shardboard.Client(server.grpc_address) as blocking:
                        return list(python.describe(coordinator, blocking, client))
                case "protobuf":
                    return list(protobuf.describe())
                case "openapi":
                    return openapi.describe((await http.get("/openapi.json")).json())
                case "commands":
                    return list(commands.describe())
                case "settings":
                    return list(settings.describe(Settings))
                case "metrics":
                    if not await client.list_boards():
                        await metrics.exercise(client, http)
                    return list(metrics.describe((await http.get("/metrics")).text))

        yield take
