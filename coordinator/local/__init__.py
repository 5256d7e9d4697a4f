"""Real Redis servers on loopback, for `shardboard dev`, the tests and the benchmarks."""

from coordinator.local.cluster import LocalCluster
from coordinator.local.programs import find_redis_cli, find_redis_server

__all__ = ["LocalCluster", "find_redis_cli", "find_redis_server"]
