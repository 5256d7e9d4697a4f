"""HTTP callers on plain sockets, for requests that no client library would send."""

import asyncio
import json
from contextlib import suppress

import pytest

from tests.support.server import port_of

EVENT = b'{"player_id": "p", "value": 1}'
HEALTH = b"GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n"


def post(length, extra=b"", board=b"b"):
    framing = b"transfer-encoding: chunked" if length is None else b"content-length: %d" % length
    headers = b"host: localhost\r\ncontent-type: application/json\r\n%b\r\n%b" % (framing, extra)
    return b"POST /v1/boards/%b/scores HTTP/1.1\r\n%b\r\n" % (board, headers)


class Caller:
    def __init__(self, reader, writer):
        self.reader, self.writer, self.send = reader, writer, writer.write

    async def answer(self):
        """The status, and the error's code if there is one."""
        async with asyncio.timeout(60):
            first, *lines = (await self.reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            length = int(dict(line.split(": ", 1) for line in lines).get("content-length", 0))
            content = json.loads(await self.reader.readexactly(length) or "{}")
        return int(first.split()[1]), content.get("error", {}).get("code")

    async def is_closed(self):
        with suppress(ConnectionError):
            return await asyncio.wait_for(self.reader.read(), 60) == b""
        return True

    async def drip(self, part):
        """Keeps sending until the server ends the connection."""
        async with asyncio.timeout(60):
            while not (self.reader.at_eof() or self.writer.is_closing()):
                self.send(part)
                await asyncio.sleep(0.02)


@pytest.fixture
async def call(server):
    async def connect(sent=b""):
        callers.append(Caller(*await asyncio.open_connection("127.0.0.1", port_of(server.http_address))))
        callers[-1].send(sent)
        return callers[-1]

    callers = []
    yield connect
    for caller in callers:
        caller.writer.transport.abort()
