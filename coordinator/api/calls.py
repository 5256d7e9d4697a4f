"""What every call needs on either protocol: its operation, its metrics, and an error fit to show."""

from collections.abc import Callable, Iterator
from functools import cache
from operator import attrgetter
from time import perf_counter
from typing import Any, TypeAlias

import structlog
from prometheus_client import Counter, Histogram

from coordinator.base import metrics
from shardboard.errors import InvalidArgumentError, ShardboardError
from shardboard.limits import MAX_BATCH
from shardboard.operations import Operations
from shardboard.operations.contests import ContestOperations
from shardboard.operations.declaration import Operation, operations_of

MethodOf: TypeAlias = Callable[[Operations], Callable[..., Any]]
"""Finds the method to call among the operations that a caller may use."""

METRICS_DIR_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

log = structlog.get_logger()


def declared_calls() -> Iterator[tuple[Operation, MethodOf]]:
    for prefix, kind in (("", Operations), ("contests.", ContestOperations)):
        for operation in operations_of(kind):
            yield operation, attrgetter(prefix + operation.name)


def public_error(error: Exception, operation: str) -> ShardboardError:
    """An unexpected exception may hold anything, so its detail goes to the log only."""
    if isinstance(error, ShardboardError):
        return error
    log.error("call failed", operation=operation, exc_info=error)
    return ShardboardError("internal error; the coordinator's log has the cause")


def record_call(protocol: str, operation: str, code: str, started: float) -> None:
    requests, seconds = _series(protocol, operation, code)
    requests.inc()
    seconds.observe(perf_counter() - started)


def check_batch_size(size: int) -> None:
    """Refuses an oversized batch before any work is spent on its items."""
    if size > MAX_BATCH:
        raise InvalidArgumentError(f"a batch holds at most {MAX_BATCH} items, not {size}")


@cache
def _series(protocol: str, operation: str, code: str) -> tuple[Counter, Histogram]:
    requests = metrics.REQUESTS.labels(protocol, operation, code)
    return requests, metrics.REQUEST_SECONDS.labels(protocol, operation)
