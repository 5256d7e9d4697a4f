"""What every part of a coordinator works with."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, TypeVar

from coordinator.base.settings import Settings
from coordinator.base.tasks import Tasks
from coordinator.ledger import Ledger
from shardboard.coalesce import Coalescer
from sharding.link import Link

Item = TypeVar("Item")
Result = TypeVar("Result")


class Context(NamedTuple):
    settings: Settings
    ledger: Ledger
    link: Link
    tasks: Tasks

    def queue(
        self,
        run: Callable[[list[Item]], Awaitable[Sequence[Result | Exception]]],
        *,
        max_batch: int,
        max_in_flight: int,
    ) -> Coalescer[Item, Result]:
        """Batches callers' work, and refuses it past the limits that the settings give for overload."""
        return Coalescer(
            run,
            max_batch=max_batch,
            max_queued=self.settings.max_queued,
            max_wait_s=self.settings.max_queue_wait_s,
            max_in_flight=max_in_flight,
        )
