"""A loopback TCP proxy, which stands for the network between a coordinator and PostgreSQL."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from coordinator.local.ports import HOST

_CHUNK_BYTES = 2**16


class Proxy:
    """Use it in `async with`. It listens on `port`."""

    def __init__(self, target_port: int) -> None:
        self._target_port = target_port
        self._connections: set[asyncio.Task[None]] = set()
        self._refusing = False
        self._flowing = asyncio.Event()
        self._flowing.set()
        self.hindered = 0
        """How many connections it has refused, and how many sends it has held back."""

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._accept, HOST, 0)
        self.port: int = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        await asyncio.gather(*self._drop_all(), return_exceptions=True)

    @contextmanager
    def cut(self) -> Iterator[None]:
        """Closes every connection, and each new one."""
        self._refusing = True
        self._drop_all()
        try:
            yield
        finally:
            self._refusing = False

    @contextmanager
    def silenced(self) -> Iterator[None]:
        """Delivers nothing until the block ends, and tells neither side."""
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    def _drop_all(self) -> list[asyncio.Task[None]]:
        return [connection for connection in self._connections if connection.cancel()]

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._refusing:
            self.hindered += 1
            return writer.close()
        connection = asyncio.create_task(self._relay(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.close())

    async def _relay(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            from_server, to_server = await asyncio.open_connection(HOST, self._target_port)
            await asyncio.gather(self._copy(from_client, to_server), self._copy(from_server, to_client))

    async def _copy(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        try:
            while data := await source.read(_CHUNK_BYTES):
                self.hindered += not self._flowing.is_set()
                await self._flowing.wait()
                if sink.is_closing():
                    return
                sink.write(data)
                await sink.drain()
        finally:
            sink.close()
