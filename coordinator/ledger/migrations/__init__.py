"""The schema, as one step for each format. A released step is never edited: a change is a new step."""

from coordinator.ledger.migrations import boards, contests, events, views
from shardboard.errors import FailedPreconditionError

_STEPS = (boards, contests, views, events)

SQLITE_STEPS: tuple[str, ...] = tuple(step.SQLITE for step in _STEPS)
POSTGRES_STEPS: tuple[bytes, ...] = tuple(step.POSTGRES for step in _STEPS)
TABLES: tuple[str, ...] = tuple(table for step in _STEPS for table in step.TABLES)


def check_format_is_known(ledger: str, found: int, newest: int) -> None:
    if found > newest:
        raise FailedPreconditionError(
            f"{ledger} has format {found}, and this version of Shardboard reads up to {newest}: upgrade it"
        )
