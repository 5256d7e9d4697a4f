"""The ledger: the one durable copy of every board. All SQL is in this package."""

from coordinator.ledger.base import Ledger, Session
from coordinator.ledger.sqlite import SqliteLedger
from shardboard.errors import InvalidArgumentError

__all__ = ["Ledger", "Session", "open_ledger"]


async def open_ledger(url: str) -> Ledger:
    path = url.removeprefix("sqlite:///")
    if path in (url, "", ":memory:"):
        raise InvalidArgumentError("ledger_url must be sqlite:///relative/path or sqlite:////absolute/path")
    return await SqliteLedger.open(path)
