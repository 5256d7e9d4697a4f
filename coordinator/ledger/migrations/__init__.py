"""The schema, as one step for each format. A released step is never edited: a change is a new step."""

from types import ModuleType

from coordinator.ledger.migrations import (
    boards,
    contests,
    entrants,
    events,
    leagues,
    review,
    settlements,
    views,
    webhooks,
)
from shardboard.errors import FailedPreconditionError

# A step has one module for each feature that it adds tables for.
_STEPS: tuple[tuple[ModuleType, ...], ...] = (
    (boards,),
    (contests,),
    (views,),
    (events,),
    (
        webhooks,
        settlements,
        leagues,
        review,
        entrants,
    ),
)

SQLITE_STEPS: tuple[str, ...] = tuple("".join(part.SQLITE for part in step) for step in _STEPS)
POSTGRES_STEPS: tuple[bytes, ...] = tuple(b"".join(part.POSTGRES for part in step) for step in _STEPS)
TABLES: tuple[str, ...] = tuple(table for step in _STEPS for part in step for table in part.TABLES)


def check_format_is_known(ledger: str, found: int, newest: int) -> None:
    if found > newest:
        raise FailedPreconditionError(
            f"{ledger} has format {found}, and this version of Shardboard reads up to {newest}: upgrade it"
        )
