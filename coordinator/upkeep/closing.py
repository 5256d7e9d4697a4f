"""Archives a closed window and its segments: their standings go to the ledger, and they leave Redis."""

import asyncio
from collections.abc import Iterator
from functools import partial
from time import monotonic

from msgspec.structs import replace

from coordinator.base import clock
from coordinator.commit import chunks, settlements
from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.ledger.listing import live_views, name_of
from coordinator.model.calendar import Calendar
from coordinator.model.leagues import GroupKey
from coordinator.model.state import BoardState, existing
from coordinator.model.views import segments_prefix
from coordinator.projection.leases import Lease, run_leased
from coordinator.upkeep.promotions import decide_next_groups
from shardboard.errors import UnavailableError
from sharding import small
from sharding.keys import Point

# Each step blocks the board's other writes, so it is kept to a few milliseconds.
_STEP_PLAYERS = 10 * chunks.CHUNK_PLAYERS
_STEP_VIEWS = 20
_STEP_CHANGES = 100


async def close_window(context: Context, window: BoardState, lease: Lease) -> None:
    """Archives the window's own view last, so that an interrupted job stays due and is run again."""
    view = window.view
    assert view

    def mark_closed(session: Session) -> BoardState | None:
        """Returns the board, unless the window stays open."""
        root, state = existing(session.board(view.root)), existing(session.board(window.id))
        if not state.has_work_due(clock.now()):  # An admin has just given it more time.
            return None
        if state.view and not state.view.announced:
            session.outbox.add(root, "window.closed", {"window": view.window, "players": state.players})
            settlements.schedule(session, root, view.window, clock.now())
        session.save_board(state.view_revised(closed=True, announced=True))
        return root

    lease.unpin()
    if not (root := await context.ledger.write(mark_closed, view.root)):
        return
    after = GroupKey(window.id, "", 0) if root.leagues else None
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
    for group in _groups(views):
        started = monotonic()
        large = await context.ledger.write(partial(_archive_small, root=root, views=group), root)
        await yield_to_writes(started)
        for view in large:
            work = partial(_archive_large, context, root, view.id)
            if not await run_leased(context, view.id, "archive", "archive", work):
                raise UnavailableError("another coordinator is archiving the window")


def _groups(views: list[BoardState]) -> Iterator[list[BoardState]]:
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
        players, keys = session.keys_after(state.id, "", state.players)
        points = sorted(zip(keys, players, strict=True))
        session.views.store_chunks(state.id, chunks.split(points, first=True))
    session.views.save(_archived(state, calendar) for state in small_ones)
    return [state for state in states if state.storage == "logged"]


async def _archive_large(context: Context, root: int, view_id: int, lease: Lease) -> None:
    """Copies a snapshot and then replays the log over it, because a ban or backfill may come meanwhile."""
    ledger, position = context.ledger, lease.record.pin

    def clear(session: Session) -> int:
        """Drops some of the chunks that an earlier attempt left, and returns how many."""
        state = existing(session.board(view_id))
        lease.confirm(session)
        return state.storage == "logged" and session.views.drop_chunks(view_id, _STEP_CHANGES)

    def store(session: Session, points: list[Point], first: bool) -> None:
        state = existing(session.board(view_id))
        lease.confirm(session)
        if state.storage == "logged":
            session.views.store_chunks(view_id, chunks.split(points, first=first))

    def catch_up(session: Session, position: int) -> int | None:
        """Replays one step of the log. Returns the position reached, or None once the view is archived."""
        calendar = existing(session.board(root)).calendar
        state = existing(session.board(view_id))
        lease.confirm(session)
        if state.storage == "archived":
            return None
        changes = session.changes(view_id, position, state.head, _STEP_CHANGES)
        if changes.start != position:
            raise UnavailableError("the log no longer reaches back to the window's snapshot")
        chunks.edit(session, view_id, changes)
        if changes.end < state.head:
            return changes.end
        session.trim_log(view_id, state.head)
        session.save_board(_archived(state, calendar))
        return None

    while await ledger.write(clear):
        pass
    async with ledger.sorted_copy(view_id) as standings:
        first = True
        while points := await standings.next_points(_STEP_PLAYERS):
            started = monotonic()
            await ledger.write(partial(store, points=points, first=first))
            await yield_to_writes(started)
            first = False
    while (reached := await ledger.write(partial(catch_up, position=position), root)) is not None:
        position = reached


async def yield_to_writes(started: float) -> None:
    """Pauses for as long as the last step took, so that live events get half of the ledger's time."""
    await asyncio.sleep(monotonic() - started)


def _archived(state: BoardState, calendar: Calendar) -> BoardState:
    """Sets `active` to a generation that is never built, so that a running job cannot revive the old one."""
    assert state.view
    due_at = None if state.view.segment else calendar.expires_at(state.view.window)
    return replace(
        state.view_revised(storage="archived", due_at=due_at),
        active=small.small_generation(state.rules.exact_top),
        heads=(state.head,),
        log_start=state.head,
        building=None,
        retired=state.generations,
        fenced=False,
        rebalancing=False,
    )
