"""A running Server in front of the `coordinator` fixture, and clients for it.

The server shares the test's event loop, so a blocking call to it belongs in `asyncio.to_thread`.
"""

import asyncio
import inspect

import grpc
import httpx
import pytest
from prometheus_client import REGISTRY

from coordinator.api.server import Server
from shardboard import AsyncClient
from shardboard.v1.leaderboards_pb2_grpc import LeaderboardsStub


def on_ports(settings, grpc_port=0, http_port=0):
    return settings.model_copy(update={"grpc_port": grpc_port, "http_port": http_port})


def port_of(address):
    return int(address.rpartition(":")[2])


def calls_answered(protocol, operation, code="OK"):
    labels = {"protocol": protocol, "operation": operation, "code": code}
    return REGISTRY.get_sample_value("shardboard_requests_total", labels) or 0


async def until(condition):
    """Polls a function, which may return an awaitable, until its result is true."""
    async with asyncio.timeout(60):
        while True:
            result = condition()
            if await result if inspect.isawaitable(result) else result:
                return
            await asyncio.sleep(0.02)


@pytest.fixture
async def server(coordinator, settings):
    async with Server(coordinator, on_ports(settings)) as running:
        yield running


@pytest.fixture
async def client(server):
    async with AsyncClient(server.grpc_address, timeout_s=60) as connected:
        yield connected


@pytest.fixture
async def http(server):
    async with httpx.AsyncClient(
        base_url=f"http://{server.http_address}", trust_env=False, verify=False, timeout=60
    ) as connected:
        yield connected


@pytest.fixture
async def channel(server):
    async with grpc.aio.insecure_channel(server.grpc_address) as connected:
        yield connected


@pytest.fixture
def stub(channel):
    return LeaderboardsStub(channel)
