"""Pipelined exchanges with one Redis node."""

import asyncio
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

from hiredis import pack_command
from redis.asyncio.connection import Connection
from redis.exceptions import MasterDownError, NoPermissionError, ReadOnlyError, RedisError, ResponseError

from sharding.tls import TlsConnection, certificate_names

Command: TypeAlias = tuple[str | bytes | int, ...]

NODE_FAULTS = (RedisError, OSError)
"""What an exchange raises when the node cannot be reached. OSError covers a timeout."""

DEMOTED = (ReadOnlyError, MasterDownError)
"""What a standalone server replies once it has become a replica."""

_MAX_CONNECTIONS = 16
_REFUSALS = ("cluster support disabled", "not allowed", "unknown command", "unknown subcommand")


def is_refusal(reply: object) -> bool:
    """Whether the server never runs the command, as opposed to being unable to just now."""
    if not isinstance(reply, ResponseError):
        return False
    return isinstance(reply, NoPermissionError) or any(words in str(reply).lower() for words in _REFUSALS)


def cause_of(fault: BaseException) -> str:
    """Redis quotes the arguments of a command that it does not know, and AUTH's are a password."""
    return str(fault).partition(", with args beginning with")[0] or "timed out"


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
        self._names = [host]
        is_tls = self._options.pop("connection_class", None) is not None
        self._connect = partial(TlsConnection, self._names) if is_tls else partial(Connection)
        self._demotions = 0
        self._timeout_s = timeout_s
        self._idle: list[Connection] = []
        self._permits = asyncio.Semaphore(_MAX_CONNECTIONS)

    def accept_names(self, aliases: Iterable[str]) -> None:
        """Lets the certificate of a node with an IP address hold one of these names instead."""
        self._names += [name for name in certificate_names(self.host, aliases) if name not in self._names]

    async def exchange(self, commands: Sequence[Command]) -> list[Any]:
        """Sends the commands in order. A reply that is an error comes back as an item."""
        async with self._permits:
            connection = self._idle.pop() if self._idle else self._connect(**self._options)
            demotions = self._demotions
            try:
                replies = await self._exchange(connection, commands)
            except BaseException:
                await connection.disconnect(nowait=True)
                raise
            self._idle.append(connection)
            if demotions != self._demotions:
                # An open connection stays with the old server, wherever its name or proxy now leads.
                await self.close_idle()
            return replies

    async def info(self, *section: str) -> dict[str, str]:
        """A managed server may leave out any field, or refuse INFO and so leave out all."""
        (text,) = await self.exchange([("INFO", *section)])
        if isinstance(text, ResponseError) and not is_refusal(text):
            raise text
        lines = text.decode(errors="replace").splitlines() if isinstance(text, bytes) else []
        return dict(line.split(":", 1) for line in lines if ":" in line)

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
                    self._demotions += isinstance(error, DEMOTED)
                if len(replies) % 16 == 0:  # a long pipeline that is making progress has not timed out
                    timeout.reschedule(loop.time() + self._timeout_s)
        return replies

    async def close_idle(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            await connection.disconnect(nowait=True)
