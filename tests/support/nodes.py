"""Direct access to the nodes of a LocalCluster, behind the coordinators' backs."""

import asyncio
from contextlib import asynccontextmanager

import redis


def command(address, *words):
    host, port = address.split(":")
    connection = redis.Connection(host=host, port=int(port), protocol=2, decode_responses=True)
    try:
        connection.send_command(*words)
        return connection.read_response()
    finally:
        connection.disconnect()


def everywhere(cluster, *words):
    return [command(address, *words) for address in cluster.addresses]


def info(address, section):
    lines = command(address, "INFO", section).splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


def errors_sent(address, code):
    """How many errors of a kind, such as MOVED or NOSCRIPT, a node has replied with."""
    return int(info(address, "errorstats").get(f"errorstat_{code}", "count=0").removeprefix("count="))


def keys(cluster, pattern="*"):
    """(address, key) pairs, by key."""
    found = [(address, key) for address in cluster.addresses for key in command(address, "KEYS", pattern)]
    return sorted(found, key=lambda pair: pair[1])


def generations(cluster):
    """The ids of the generations that have any key left."""
    return {key.partition("}")[2].partition(":")[0] for _, key in keys(cluster)}


def mark_shards(cluster):
    """Leaves a mark in each shard's state. Catching up keeps it, and a rebuild does not."""
    for address, key in keys(cluster, "*:state"):
        command(address, "HSET", key, "mark", 1)


def rebuilt_shards(cluster):
    return sum(not command(address, "HEXISTS", key, "mark") for address, key in keys(cluster, "*:state"))


def limit_memory(address, spare_bytes):
    command(address, "CONFIG", "SET", "maxmemory", int(info(address, "memory")["used_memory"]) + spare_bytes)


@asynccontextmanager
async def killed(cluster, index):
    """The node comes back empty when the block ends."""
    cluster.kill_node(index)
    try:
        yield
    finally:
        await asyncio.to_thread(cluster.restart_node, index)
