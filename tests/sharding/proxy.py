"""A proxy in front of a real Redis, as a managed service has."""

import asyncio
from contextlib import suppress

import hiredis


def encoded(reply):
    if isinstance(reply, Exception):
        return f"-{reply}\r\n".encode()
    if isinstance(reply, list):
        return b"*%d\r\n%b" % (len(reply), b"".join(map(encoded, reply)))
    if isinstance(reply, int):
        return b":%d\r\n" % reply
    return b"$-1\r\n" if reply is None else b"$%d\r\n%b\r\n" % (len(reply), reply)


async def messages(stream):
    parser = hiredis.Reader()
    while data := await stream.read(65_536):
        parser.feed(data)
        while (message := parser.gets()) is not False:
            yield message


class Proxy:
    """New connections go to `target`, and open ones stay. `rewrite(command, reply)` changes the replies."""

    def __init__(self, target, rewrite=lambda _, reply: reply):
        self.target, self._rewrite = target, rewrite
        self.connections = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        self.url = f"redis://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await asyncio.gather(*self.connections)

    async def _relay(self, from_client, to_client):
        self.connections.append(asyncio.current_task())
        from_redis, to_redis = await asyncio.open_connection(*self.target.split(":"))
        replies = messages(from_redis)
        with suppress(ConnectionError):
            async for command in messages(from_client):
                to_redis.write(encoded(command))
                to_client.write(encoded(self._rewrite(command, await anext(replies))))
        to_redis.close()
        to_client.close()
