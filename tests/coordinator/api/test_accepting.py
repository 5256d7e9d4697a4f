"""Accepting connections on uvloop, which the real server runs on."""

import asyncio
import errno
import socket
from contextlib import ExitStack

import pytest
import uvloop

from coordinator.api import accepting


class OutOfFilesOnce(socket.socket):
    has_failed = False

    def accept(self):
        if not self.has_failed:
            self.has_failed = True
            raise OSError(errno.EMFILE, "Too many open files")
        return super().accept()


@pytest.mark.parametrize("kind", [socket.socket, OutOfFilesOnce])
def test_waiting_callers_are_accepted_in_a_few_turns_of_the_loop(kind, monkeypatch):
    class Counted(asyncio.Protocol):
        def connection_made(self, transport):
            no_delay.append(
                transport.get_extra_info("socket").getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
            )
            transport.close()

    async def turns_taken():
        serving, turns = asyncio.create_task(accepting.accept_connections(listener, Counted, None)), 0
        while len(no_delay) < 100:
            await asyncio.sleep(0)
            turns += bool(no_delay)
        serving.cancel()
        await asyncio.wait([serving])
        return turns

    monkeypatch.setattr(accepting, "_RETRY_S", 0)
    no_delay = []
    with kind() as listener, ExitStack() as callers:
        listener.bind(("127.0.0.1", 0))
        listener.listen(128)
        for _ in range(100):
            callers.enter_context(socket.create_connection(listener.getsockname()))
        assert uvloop.run(turns_taken()) < 20
        assert all(no_delay)
        assert listener.fileno() == -1
