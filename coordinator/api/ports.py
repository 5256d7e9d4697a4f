"""Binds and tunes ports, and says in one line why one cannot be had."""

import resource
import socket
import sys
from contextlib import suppress

from shardboard.errors import FailedPreconditionError

# A Python built against old system headers, as conda-forge's is, lacks the name although the kernel has it.
_TCP_NOTSENT_LOWAT = 0x201 if sys.platform == "darwin" else 25
_UNSENT_BYTES = 65_536
_OPEN_FILES = 65_536


def bind(host: str, port: int, protocol: str, *, shared: bool = False) -> socket.socket:
    """A bound socket that is not listening yet. Several processes can bind a `shared` port."""
    bound = None
    try:
        family, kind, proto, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        bound = socket.socket(family, kind, proto)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if family == socket.AF_INET6:
            bound.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        if shared:
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        bound.bind(address)
    except OSError as error:
        if bound:
            bound.close()
        message = f"cannot listen for {protocol} on {join_address(host, port)}: {error.strerror}"
        raise FailedPreconditionError(message) from None
    return bound


def on_both_families(bound: socket.socket, protocol: str, *, shared: bool) -> socket.socket:
    """Swaps a socket that is bound to every IPv4 address for one that takes IPv6 callers too."""
    host, port = bound.getsockname()[:2]
    if host != "0.0.0.0" or not socket.has_dualstack_ipv6():
        return bound
    bound.close()
    return bind("::", port, protocol, shared=shared)


def reserve(host: str, port: int, protocol: str) -> socket.socket:
    """Holds a port for workers to share. Binding it alone first shows that no other server shares it."""
    with bind(host, port, protocol) as alone:
        port = alone.getsockname()[1]
    return bind(host, port, protocol, shared=True)


def limit_unsent_bytes(listener: socket.socket) -> None:
    """Connections inherit it. The kernel would otherwise hold megabytes of old pages for a slow reader."""
    with suppress(OSError):  # a sandboxed kernel may lack the option, and serving works without it
        listener.setsockopt(socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT, _UNSENT_BYTES)


def allow_many_connections() -> None:
    """Under the usual soft limit of 1,024 open files, that many idle callers would keep out the rest."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        with suppress(ValueError):  # macOS may have a lower ceiling than its hard limit says
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, _OPEN_FILES), hard))


def address_of(bound: socket.socket) -> str:
    return join_address(*bound.getsockname()[:2])


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
