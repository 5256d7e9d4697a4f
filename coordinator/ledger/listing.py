"""Walks a board's views, however many there are."""

from collections.abc import AsyncIterator, Iterator
from functools import partial

from coordinator.ledger import Ledger, Session
from coordinator.model.state import BoardState
from coordinator.model.views import view_name

_PAGE = 1_000


def name_of(state: BoardState) -> str:
    assert state.view
    return view_name(state.view.root, state.view.window, state.view.segment)


def pages_of_views(session: Session, prefix: str, after: str = "") -> Iterator[list[BoardState]]:
    while page := session.views.under(prefix, after, _PAGE):
        yield page
        after = name_of(page[-1])


async def all_views(ledger: Ledger, prefix: str) -> AsyncIterator[list[BoardState]]:
    """Pages of those that are not deleted, each read in a transaction of its own."""

    def read(session: Session, after: str) -> list[BoardState]:
        return session.views.under(prefix, after, _PAGE)

    after = ""
    while page := await ledger.read(partial(read, after=after)):
        yield [view for view in page if not view.deleted]
        after = name_of(page[-1])


async def live_views(ledger: Ledger, prefix: str) -> AsyncIterator[list[BoardState]]:
    """Pages of those that are in Redis."""
    async for page in all_views(ledger, prefix):
        yield [view for view in page if view.storage != "archived"]
