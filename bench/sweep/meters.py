"""What a stretch of work cost in CPU time, and what Redis holds in data."""

import asyncio
from time import perf_counter, process_time
from typing import Any

from bench.stack import Stack
from bench.sweep.results import Cost

# Redis totals its clients' buffers on a timer, so the figure lags the traffic.
_BUFFERS_SETTLE_S = 0.25


class CostMeter:
    """Runs from when it is made."""

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._usage = stack.usage()
        self._client_cpu_s = process_time()
        self._started = perf_counter()

    def cost(self, operations: int) -> Cost:
        elapsed_s, client_cpu_s = perf_counter() - self._started, process_time() - self._client_cpu_s
        before, after = self._usage, self._stack.usage()
        return Cost(
            per_s=operations / elapsed_s,
            redis_cpu_us=1e6 * (after.redis_cpu_s - before.redis_cpu_s) / operations,
            coordinator_cpu_us=1e6 * (after.coordinator_cpu_s - before.coordinator_cpu_s) / operations,
            client_cpu_us=1e6 * client_cpu_s / operations,
        )


async def stored_bytes(stack: Stack) -> int:
    """The primaries' data and key tables. Buffers and Lua's garbage would swamp a small board."""
    await stack.await_freed()
    await asyncio.sleep(_BUFFERS_SETTLE_S)
    total = 0
    for node in stack.primaries.values():
        stats: Any = node.memory_stats()
        tables = [sum(sizes.values()) for sizes in stats.values() if isinstance(sizes, dict)]  # db.N
        total += stats["dataset.bytes"] + sum(tables)
    return total
