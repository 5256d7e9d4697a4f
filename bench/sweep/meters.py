"""What a stretch of work cost in CPU time, and what Redis holds in data."""

import asyncio
from time import perf_counter, process_time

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
    """The primaries' memory without their buffers, once all that is being freed has gone."""
    await stack.await_freed()
    await asyncio.sleep(_BUFFERS_SETTLE_S)
    infos = stack.redis_info("memory")
    buffers = ("mem_clients_normal", "mem_total_replication_buffers", "mem_aof_buffer")
    return sum(info["used_memory"] - sum(info.get(name, 0) for name in buffers) for info in infos)
