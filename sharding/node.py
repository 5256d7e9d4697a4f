"""Pipelined exchanges with one Redis node."""

import asyncio
from collections.abc import Sequence
from typing import Any, TypeAlias

from hiredis import pack_command
from redis.asyncio.connection import Connection
from redis.exceptions import RedisError, ResponseError

Command: TypeAlias = tuple[str | bytes | int, ...]

NODE_FAULTS = (RedisError, OSError)
"""What an exchange raises when the node cannot be reached. OSError covers a timeout."""

_MAX_CONNECTIONS = 16


class NodeConnections:
    def __init__(self, host: str, port: int, options: dict[str, Any], timeout_s: float) -> None:
        self.host = host
        self.address = f"{host}:{port}"
        self._options: dict[str, Any] = {
            **options,
            "host": host,
            "port": port,
            "protocol": 2,
            "socket_timeout": None,
            "socket_keepalive": True,
        }
        self._connect = self._options.pop("connection_class", Connection)
        self._timeout_s = timeout_s
        self._idle: list[Connection] = []
        self._permits = asyncio.Semaphore(_MAX_CONNECTIONS)

    async def exchange(self, commands: Sequence[Command]) -> list[Any]:
        """Sends the commands in order. A reply that is an error comes back as an item."""
        async with self._permits:
            connection = self._idle.pop() if self._idle else self._connect(**self._options)
            try:
                replies = await self._exchange(connection, commands)
            except BaseException:
                await connection.disconnect(nowait=True)
                raise
            self._idle.append(connection)
            return replies

    async def _exchange(self, connection: Connection, commands: Sequence[Command]) -> list[Any]:
        loop = asyncio.get_running_loop()
        replies: list[Any] = []
        async with asyncio.timeout(self._timeout_s) as timeout:
            packed = [pack_command(command) for command in commands]  # type: ignore[arg-type]
            await connection.send_packed_command(packed, check_health=False)
            for _ in commands:
                try:
                    replies.append(await connection.read_response())
                except ResponseError as error:
                    replies.append(error.with_traceback(None))
                if len(replies) % 16 == 0:  # a long pipeline that is making progress has not timed out
                    timeout.reschedule(loop.time() + self._timeout_s)
        return replies

    async def close_idle(self) -> None:
        while self._idle:
            await self._idle.pop().disconnect(nowait=True)
