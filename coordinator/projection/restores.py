"""Gives a board new shards after its ledger has been restored to an earlier state.

Such a ledger reuses log positions for other changes, so the cursors in Redis can no longer be trusted.
"""

from contextlib import aclosing

from coordinator.ledger import Session, open_ledger
from coordinator.ledger.listing import pages_of_views
from coordinator.model.state import BoardState, existing
from coordinator.model.views import views_prefix
from sharding.generation import renewed


def with_new_shards(state: BoardState, known: BoardState) -> BoardState:
    """`known` is the last record seen before the restore. The generations that it names are retired too."""
    if state.restores > known.restores:
        return state  # Another coordinator noticed the restore first.
    old = (*state.retired, *known.retired, known.active, known.building, state.active, state.building)
    return state.revised(
        restores=known.restores + 1,
        active=renewed(state.active),
        heads=(state.head,) * state.active.shards,
        building=state.building and renewed(state.building),
        retired=tuple({generation.id: generation for generation in old if generation}.values()),
        fenced=False,
    )


def renew_shards(session: Session, state: BoardState, known: BoardState) -> BoardState:
    """Returns the board with new shards, and saves each of its views with new shards too."""
    new = with_new_shards(state, known)
    if new is not state and not state.view:
        for views in pages_of_views(session, views_prefix(state.id)):
            session.views.save(with_new_shards(view, view) for view in views if view.storage != "archived")
    return new


async def renew_all_shards(ledger_url: str) -> int:
    """Returns the number of boards. It changes only the ledger, so it works while a Redis node is down."""

    def renew(session: Session) -> int:
        states = [
            existing(session.board(state.id))
            for state in session.boards()
            if not (state.deleted or state.view)
        ]
        for state in states:
            session.save_board(renew_shards(session, state, state))
        return len(states)

    async with aclosing(await open_ledger(ledger_url)) as ledger:
        return await ledger.write(renew)
