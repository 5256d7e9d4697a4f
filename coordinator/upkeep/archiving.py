"""Copies a large view's standings into chunks in short steps, while bans and backfills go on changing it."""

import asyncio
from functools import partial
from time import monotonic

from msgspec.structs import replace

from coordinator.commit import chunks
from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.model.calendar import Calendar
from coordinator.model.packing import conversion
from coordinator.model.rules import Rules
from coordinator.model.state import BoardState, existing
from coordinator.projection.leases import Lease
from shardboard.errors import UnavailableError
from sharding import small
from sharding.keys import Point

# Each step blocks the board's other writes, so it is kept to a few milliseconds.
_STEP_CHUNKS = 10
_STEP_CHANGES = 100


async def copy_to_chunks(context: Context, view_id: int, rules: Rules | None, lease: Lease) -> None:
    """Archives a view. With `rules`, it repacks one that is archived, whose commits are logged meanwhile.

    It copies a snapshot, and then replays the log over it.
    """
    ledger, position = context.ledger, lease.record.pin
    source = existing(await ledger.read(lambda session: session.board(view_id)))
    assert source.view
    root, step = source.view.root, conversion(source.rules, rules or source.rules)
    target = -source.chunks_id if step else source.chunks_id

    def current(session: Session) -> BoardState:
        state = existing(session.board(view_id))
        lease.confirm(session)
        if state.storage != source.storage:
            raise UnavailableError("another coordinator has archived the window")
        return state.check_rules_of(source)

    def clear(session: Session) -> int:
        """Drops some of the chunks that are not in use, and returns how many."""
        state = existing(session.board(view_id))
        lease.confirm(session)
        unused = [-state.chunks_id, *[state.chunks_id] * (state.storage != "archived")]
        return sum(session.views.drop_chunks(chunks_id, _STEP_CHANGES) for chunks_id in unused)

    def store(session: Session, points: list[Point], first: bool) -> None:
        current(session)
        session.views.store_chunks(target, chunks.split(points, first=first))

    def catch_up(session: Session, position: int) -> int | None:
        """Replays one step of the log. Returns the position reached, or None once the chunks are in use."""
        calendar, state = existing(session.board(root)).calendar, current(session)
        changes = session.changes(view_id, position, state.head, _STEP_CHANGES)
        if changes.start != position:
            raise UnavailableError("the log no longer reaches back to the window's snapshot")
        chunks.edit(session, target, step.changes(changes) if step else changes)
        if changes.end < state.head:
            return changes.end
        session.trim_log(view_id, state.head)
        session.save_board(state.with_rules(rules) if rules else archived(state, calendar))
        return None

    async def clear_all() -> None:
        while await ledger.write(clear):
            pass

    await clear_all()
    if source.storage == "archived" and not step:
        return
    async with ledger.sorted_copy(view_id, rules) as standings:
        first = True
        while points := await standings.next_points(_STEP_CHUNKS * chunks.CHUNK_PLAYERS):
            started = monotonic()
            await ledger.write(partial(store, points=points, first=first))
            await yield_to_writes(started)
            first = False
    while (reached := await ledger.write(partial(catch_up, position=position), root)) is not None:
        position = reached
    await clear_all()


async def yield_to_writes(started: float) -> None:
    """Pauses for as long as the last step took, so that live events get half of the ledger's time."""
    await asyncio.sleep(monotonic() - started)


def archived(state: BoardState, calendar: Calendar) -> BoardState:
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
