"""Serving on platforms that differ from this one."""

import socket
from contextlib import ExitStack

import pytest

from coordinator.api import ports
from coordinator.api.server import Server
from shardboard import AsyncClient
from tests.coordinator.api import test_serve
from tests.support.server import port_of

OLD_PLATFORM = """
import resource, socket
vars(socket).pop("TCP_NOTSENT_LOWAT", None)
resource.setrlimit(resource.RLIMIT_NOFILE, (200, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
"""


def test_serve_needs_no_name_for_the_option_and_no_raised_limit_on_files(settings, monkeypatch):
    monkeypatch.setattr(test_serve, "SERVE", OLD_PLATFORM + test_serve.SERVE)
    with test_serve.serving(settings, 1) as process, ExitStack() as idle:
        _, address = process.stdout.readline().split()
        for _ in range(200):
            idle.enter_context(socket.create_connection(("127.0.0.1", port_of(address))))
        assert test_serve.get(address, "/readyz").status_code == 200


def test_the_option_has_the_number_that_python_knows_it_by():
    if not hasattr(socket, "TCP_NOTSENT_LOWAT"):
        pytest.skip("this Python does not know the option")
    with socket.socket() as listener:
        ports.limit_unsent_bytes(listener)
        assert listener.getsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT) == 65_536


async def test_a_kernel_without_the_option_serves(coordinator, settings, monkeypatch):
    monkeypatch.setattr(ports, "_TCP_NOTSENT_LOWAT", 9_999)
    async with Server(coordinator, settings) as server, AsyncClient(server.grpc_address) as client:
        assert await client.list_boards() == []


def test_grpc_on_every_ipv4_address_takes_ipv6_callers_too():
    with ports.bind("127.0.0.1", 0, "gRPC") as one:
        assert ports.on_both_families(one, "gRPC", shared=False) is one
    if not socket.has_dualstack_ipv6():
        pytest.skip("this machine has no IPv6")
    with ports.bind("0.0.0.0", 0, "gRPC") as every:
        port = every.getsockname()[1]
        with ports.on_both_families(every, "gRPC", shared=False) as both:
            assert both.getsockname()[:2] == ("::", port)
            assert not both.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY)
