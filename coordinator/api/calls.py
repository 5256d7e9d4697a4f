"""What every call needs on either protocol: its metrics, and an error that is fit to show."""

from functools import cache
from time import perf_counter

import structlog
from prometheus_client import Counter, Histogram

from coordinator.base import metrics
from shardboard.errors import InvalidArgumentError, ShardboardError
from shardboard.limits import MAX_BATCH

log = structlog.get_logger()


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
