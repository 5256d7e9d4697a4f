"""The ledger: the one durable copy of every board. All SQL is in this package.

A `Ledger` runs transactions, and hands each a `Session`. The session's statements are written once, and a
`Dialect` fills in what differs between the databases.
"""

from coordinator.base.urls import check_credentials_are_quoted
from coordinator.ledger.base import DEFERRED, RENEWALS, Ledger
from coordinator.ledger.event_records import EventKey, Payload
from coordinator.ledger.records import Checkpoint, LeaseRecord
from coordinator.ledger.session import Session
from coordinator.ledger.sqlite.ledger import SqliteLedger
from shardboard.errors import InvalidArgumentError

__all__ = [
    "DEFERRED",
    "RENEWALS",
    "Checkpoint",
    "EventKey",
    "LeaseRecord",
    "Ledger",
    "Payload",
    "Session",
    "open_ledger",
]

POSTGRES_SCHEMES = ("postgresql://", "postgres://")


async def open_ledger(url: str) -> Ledger:
    if url.startswith(POSTGRES_SCHEMES):
        from coordinator.ledger.postgres.ledger import PostgresLedger  # the driver is slow to load

        check_credentials_are_quoted("ledger_url", url)
        return await PostgresLedger.open(url)
    path = url.removeprefix("sqlite:///")
    if path in (url, "", ":memory:"):
        raise InvalidArgumentError(
            "ledger_url must be postgresql://user:password@host/database, sqlite:///relative/path "
            "or sqlite:////absolute/path"
        )
    return await SqliteLedger.open(path)
