"""Clients on a machine that names an HTTP proxy."""

import asyncio

import pytest

from shardboard import AsyncClient, Client, ShardboardError
from shardboard.client.endpoint import Endpoint
from tests.support.server import port_of, until


@pytest.fixture
async def proxied(monkeypatch):
    """The request lines that reached a proxy, which forwards nothing."""
    lines = []

    async def refuse(reader, writer):
        lines.append(await reader.readline())
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        for name in ("grpc_proxy", "https_proxy", "no_grpc_proxy", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        yield lines


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "dns:///localhost", "ipv4:127.0.0.1"])
async def test_loopback_is_reached_directly(server, proxied, host):
    address = f"{host}:{port_of(server.grpc_address)}"
    async with AsyncClient(address, timeout_s=60) as client:
        assert await client.list_boards() == []
    with Client(address, timeout_s=60) as blocking:
        assert await asyncio.to_thread(blocking.list_boards) == []
    assert proxied == []


async def test_another_host_is_reached_through_the_proxy(proxied):
    async with AsyncClient("coordinator.invalid:7400", timeout_s=60) as client:
        with pytest.raises(ShardboardError):
            await client.list_boards()
        await until(lambda: proxied)
    assert proxied[0].startswith(b"CONNECT coordinator.invalid:7400 ")


@pytest.mark.parametrize(
    ("address", "is_local"),
    [
        ("127.8.0.1:7400", True),
        ("grpcs://LOCALHOST", True),
        ("board.localhost.:7400", True),
        ("[::1]:7400", True),
        ("ipv6:[::1]:7400", True),
        ("[::ffff:127.0.0.1]:7400", True),
        ("0.0.0.0:7400", True),
        ("localhost.example:7400", False),
        ("notlocalhost:7400", False),
        ("dns://127.0.0.1/board.example:7400", False),
        ("192.0.2.1:7400", False),
        ("[2001:db8::1]:7400", False),
    ],
)
def test_which_addresses_mean_this_machine(address, is_local):
    assert Endpoint(address, "", None).is_local == is_local
