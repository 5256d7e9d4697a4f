"""Loopback ports for servers that have to come back on the same one."""

import random
import socket
from itertools import islice

HOST = "127.0.0.1"

# Linux and macOS give higher ports to outgoing connections, so a killed server finds its port still free.
_PORTS = range(12_000, 32_768)


def free_ports(count: int) -> list[int]:
    # The shared generator is avoided, because processes that seed it alike would pick the same ports.
    candidates = random.SystemRandom().sample(_PORTS, 50 * count)
    return list(islice(filter(is_free, candidates), count))


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True
