"""Frees what views no longer need: retired shards, or everything once their board is deleted."""

from collections.abc import Iterable
from functools import partial

from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.ledger.listing import name_of
from coordinator.model.state import BoardState
from coordinator.model.views import views_prefix
from coordinator.projection import small

_STEP_VIEWS = 50
_PURGE_ROWS = 2_000
_PURGES_PER_STEP = 50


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
    """Marks a deleted board's views as deleted before it frees them, so that nobody rebuilds their shards."""

    def is_deleted(session: Session) -> bool:
        state = session.board(root)  # A restore of the ledger may have brought the board back.
        return state is not None and state.deleted

    def mark(session: Session) -> list[BoardState]:
        found = session.views.under(views_prefix(root), limit=_STEP_VIEWS) if is_deleted(session) else []
        marked = [view if view.deleted else view.marked_deleted() for view in found]
        session.views.save(marked)
        return marked

    def purge(session: Session, ids: list[int]) -> list[int]:
        left = list(ids) if is_deleted(session) else []
        for _ in range(_PURGES_PER_STEP):
            if left and session.purge_board(left[-1], _PURGE_ROWS):
                left.pop()
        return left

    while views := await context.ledger.write(mark):
        await small.free(context, (generation for view in views for generation in view.retired))
        ids = [view.id for view in views]
        while ids := await context.ledger.write(partial(purge, ids=ids)):
            pass
