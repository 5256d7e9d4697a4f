"""Archives a closed window and its segments: their standings go to the ledger, and they leave Redis."""

from collections.abc import Iterator
from functools import partial
from time import monotonic

from coordinator.base import clock
from coordinator.commit import chunks, closings
from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.ledger.listing import live_views, name_of
from coordinator.model.leagues import GroupKey
from coordinator.model.state import BoardState, existing
from coordinator.model.views import segments_prefix
from coordinator.projection.leases import Lease, run_leased
from coordinator.upkeep.archiving import archived, copy_to_chunks, yield_to_writes
from coordinator.upkeep.promotions import decide_next_groups
from shardboard.errors import UnavailableError

# Each step blocks the board's other writes, so it is kept to a few milliseconds.
_STEP_PLAYERS = 10 * chunks.CHUNK_PLAYERS
_STEP_VIEWS = 20


async def close_window(context: Context, window: BoardState, lease: Lease) -> None:
    """Archives the window's own view last, so that an interrupted job stays due and is run again."""
    view = window.view
    assert view

    def mark_closed(session: Session) -> tuple[BoardState, BoardState] | None:
        """Returns the board and the window, unless the window stays open."""
        root, state = existing(session.board(view.root)), existing(session.board(window.id))
        if not state.has_work_due(clock.now()):  # An admin has just given it more time.
            return None
        return root, closings.mark_closed(session, root, state, clock.now())

    lease.unpin()
    if not (closed := await context.ledger.write(mark_closed, view.root)):
        return
    root, window = closed
    after = GroupKey(window.id, "", 0) if window.leagues_or(root.leagues) else None
    while after:
        started = monotonic()
        after = await context.ledger.write(
            partial(decide_next_groups, board_id=root.id, after=after), root.id
        )
        await yield_to_writes(started)
    async for segments in live_views(context.ledger, segments_prefix(view.root, view.window)):
        await _archive(context, view.root, segments)
    await _archive(context, view.root, [window])


async def _archive(context: Context, root: int, views: list[BoardState]) -> None:
    for group in in_steps(views):
        started = monotonic()
        large = await context.ledger.write(partial(_archive_small, root=root, views=group), root)
        await yield_to_writes(started)
        for view in large:
            work = partial(copy_to_chunks, context, view.id, None)
            if not await run_leased(context, view.id, "archive", "archive", work):
                raise UnavailableError("another coordinator is archiving the window")


def in_steps(views: list[BoardState]) -> Iterator[list[BoardState]]:
    group: list[BoardState] = []
    for view in views:
        group.append(view)
        if len(group) == _STEP_VIEWS or sum(view.players for view in group) >= _STEP_PLAYERS:
            yield group
            group = []
    if group:
        yield group


def _archive_small(session: Session, root: int, views: list[BoardState]) -> list[BoardState]:
    """Archives the small views, and returns the others, which are too large for one step."""
    calendar = existing(session.board(root)).calendar
    states = list(map(existing, session.views.named(list(map(name_of, views)))))
    for state in (small_ones := [state for state in states if state.storage == "small"]):
        chunks.store_whole(session, state)
    session.views.save(archived(state, calendar) for state in small_ones)
    return [state for state in states if state.storage == "logged"]
