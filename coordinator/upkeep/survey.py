"""Reads every key that a board stores, to find out whether new rules could hold them all."""

from collections.abc import AsyncIterator
from functools import partial

from coordinator.ledger import Ledger, Session
from coordinator.ledger.listing import all_views
from coordinator.model.extent import Extent, keys_in
from coordinator.model.state import BoardState
from coordinator.model.views import windows_prefix

_STEP_PLAYERS = 20_000


async def survey(ledger: Ledger, root: BoardState) -> AsyncIterator[tuple[BoardState, Extent, int]]:
    """Yields the board or a window, the extent of some of its players, and how many those are.

    Segments are left out, since they only repeat the keys of their windows.
    """
    windows = [view async for page in all_views(ledger, windows_prefix(root.id)) for view in page]
    for state in root, *windows:
        for step in _scores, _members:
            after, players = "", _STEP_PLAYERS
            while players == _STEP_PLAYERS:
                extent, players, after = await ledger.read(partial(step, state=state, after=after))
                yield state, extent, players


def _scores(session: Session, state: BoardState, after: str) -> tuple[Extent, int, str]:
    keys, last = session.bare_keys_after(state.id, after, _STEP_PLAYERS)
    return Extent.of(state.rules, keys), len(keys), last


def _members(session: Session, state: BoardState, after: str) -> tuple[Extent, int, str]:
    members = session.views.members_after(state.id, after, _STEP_PLAYERS)
    keys = list(keys_in(state.rules, members.values()))
    return Extent.of(state.rules, keys), len(members), max(members, default="")
