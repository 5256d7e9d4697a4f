"""Accepts all the connections that are waiting at once.

A server of uvloop's accepts one for each turn of the event loop. Under a flood the turns are long, and a new
caller, such as a probe, would wait for minutes behind the others.
"""

import asyncio
import socket
import ssl
from collections.abc import Callable

import structlog

_BACKLOG = 2_048
_RETRY_S = 1.0

log = structlog.get_logger()


async def accept_connections(
    listener: socket.socket, new_protocol: Callable[[], asyncio.Protocol], tls: ssl.SSLContext | None
) -> None:
    """Runs until it is cancelled. It then closes the listener, and ends the handshakes in progress."""
    loop = asyncio.get_running_loop()

    async def connect(accepted: socket.socket) -> None:
        try:
            await loop.connect_accepted_socket(new_protocol, accepted, ssl=tls)
        except OSError:  # A handshake that fails or stalls is the caller's affair.
            pass
        except Exception:
            log.exception("cannot set up a connection")

    listener.setblocking(False)
    listener.listen(_BACKLOG)
    async with asyncio.TaskGroup() as handshakes:
        with listener:
            while True:
                await _has_callers(listener)
                try:
                    for _ in range(_BACKLOG):
                        handshakes.create_task(connect(listener.accept()[0]))
                except (BlockingIOError, ConnectionAbortedError):
                    pass
                except OSError as fault:  # such as too many open files
                    log.error("cannot accept a connection", cause=fault.strerror)
                    await asyncio.sleep(_RETRY_S)


async def _has_callers(listener: socket.socket) -> None:
    loop, is_readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(listener, is_readable.set)
    try:
        await is_readable.wait()
    finally:
        loop.remove_reader(listener)
