"""Frees what views no longer need: retired shards, or everything once they are dropped or deleted."""

from collections.abc import Callable, Iterable
from functools import partial
from time import monotonic

from coordinator.base import clock
from coordinator.commit import settlements
from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.ledger.listing import name_of
from coordinator.model.state import BoardState, existing
from coordinator.model.views import segments_prefix, views_prefix
from coordinator.projection import small
from coordinator.upkeep.archiving import yield_to_writes

_STEP_VIEWS = 50
_PURGE_ROWS = 2_000
_AWAITED_FOR_S = 600  # How soon to look again at an expired window that is still to be settled.
_PURGE_STEP_S = 0.01  # Writes wait for each step.


async def free_retired(context: Context, views: list[BoardState]) -> None:
    def forget(session: Session, freed: list[BoardState]) -> None:
        gone = {generation.id for view in freed for generation in view.retired}
        for root in sorted({view.view.root for view in freed if view.view}):
            session.board(root)  # Reading the root locks it, which keeps out commits to its views.
        session.views.save(_without(gone, session.views.named(list(map(name_of, freed)))))

    for at in range(0, len(views), _STEP_VIEWS):
        some = views[at : at + _STEP_VIEWS]
        await small.free(context, (generation for view in some for generation in view.retired))
        await context.ledger.write(partial(forget, freed=some))


def _without(gone: set[str], states: list[BoardState | None]) -> Iterable[BoardState]:
    for state in filter(None, states):
        left = tuple(generation for generation in state.retired if generation.id not in gone)
        yield state.revised(retired=left, fenced=state.fenced or not left)


async def purge_views(context: Context, root: int) -> None:
    """Purges the views of a deleted board."""

    def is_deleted(session: Session) -> bool:
        state = session.board(root)  # A restore of the ledger may have brought the board back.
        return state is not None and state.deleted

    await _purge_under(context, views_prefix(root), is_deleted)


async def drop_window(context: Context, window: BoardState) -> None:
    """Purges an expired or cancelled window. Its own record goes last, and stays due until then."""
    view = window.view
    assert view

    def mark(session: Session) -> BoardState | None:
        existing(session.board(view.root))
        state = session.board(window.id)
        if state and not state.deleted and state.has_work_due(clock.now()):
            if settlements.is_awaited(session, view.root, view.window):
                state = state.view_revised(due_at=clock.now() + _AWAITED_FOR_S)
            else:
                state = state.marked_dropped()
            session.save_board(state)
        return state

    def is_dropped(session: Session) -> bool:
        session.board_record(view.root)  # Whoever locks several views locks their board first.
        state = session.board(window.id)
        return state is not None and state.is_dropped

    if (marked := await context.ledger.write(mark, view.root)) and marked.is_dropped:
        await _purge_under(context, segments_prefix(view.root, view.window), is_dropped)
        await _purge(context, [marked], is_dropped)


async def _purge_under(context: Context, prefix: str, is_wanted: Callable[[Session], bool]) -> None:
    """Marks the views as deleted before it frees them, so that nobody rebuilds their shards."""

    def mark(session: Session) -> list[BoardState]:
        found = session.views.under(prefix, limit=_STEP_VIEWS) if is_wanted(session) else []
        marked = [view if view.deleted else view.marked_deleted() for view in found]
        session.views.save(marked)
        return marked

    while views := await context.ledger.write(mark):
        await _purge(context, views, is_wanted)


async def _purge(context: Context, views: list[BoardState], is_wanted: Callable[[Session], bool]) -> None:
    def purge_some(session: Session, ids: list[int]) -> list[int]:
        left = list(ids) if is_wanted(session) else []
        deadline = monotonic() + _PURGE_STEP_S
        while left:
            if session.purge_board(left[-1], _PURGE_ROWS):
                left.pop()
            if monotonic() > deadline:
                break
        return left

    await small.free(context, (generation for view in views for generation in view.retired))
    ids = [view.id for view in views]
    while ids:
        started = monotonic()
        ids = await context.ledger.write(partial(purge_some, ids=ids))
        await yield_to_writes(started)
