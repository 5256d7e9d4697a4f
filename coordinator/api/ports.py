"""Binds ports, and says in one line why one cannot be had."""

import socket

from shardboard.errors import FailedPreconditionError


def bind(host: str, port: int, protocol: str, *, shared: bool = False) -> socket.socket:
    """A bound socket that is not listening yet. Several processes can bind a `shared` port."""
    bound = None
    try:
        family, kind, proto, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        bound = socket.socket(family, kind, proto)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, shared)
        bound.bind(address)
    except OSError as error:
        if bound:
            bound.close()
        message = f"cannot listen for {protocol} on {join_address(host, port)}: {error.strerror}"
        raise FailedPreconditionError(message) from None
    return bound


def reserve(host: str, port: int, protocol: str) -> socket.socket:
    """Holds a port for workers to share. Binding it alone first shows that no other server shares it."""
    with bind(host, port, protocol) as alone:
        port = alone.getsockname()[1]
    return bind(host, port, protocol, shared=True)


def address_of(bound: socket.socket) -> str:
    return join_address(*bound.getsockname()[:2])


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
