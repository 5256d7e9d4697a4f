"""The job that changes a board's rules. It starts from the records, so any coordinator can take it over.

It checks the stored scores, and then gives the new rules to each segment, to each window, and to the board.
A commit works out a segment's keys from its window's, so the window's must not be rounded first.
"""

import asyncio
from time import monotonic

from msgspec.structs import replace

from coordinator.base import clock
from coordinator.commit import chunks, rule_changes
from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.ledger.listing import all_views, name_of
from coordinator.model.extent import Extent
from coordinator.model.rules import Rules
from coordinator.model.state import BoardState, existing
from coordinator.model.views import all_segments_prefix, windows_prefix
from coordinator.projection import small
from coordinator.projection.leases import Lease
from coordinator.upkeep import repacking
from coordinator.upkeep.archiving import yield_to_writes
from coordinator.upkeep.closing import in_steps
from coordinator.upkeep.survey import survey
from shardboard.errors import FailedPreconditionError, InvalidArgumentError
from sharding.generation import renewed

_ARCHIVE_PLAYERS = 10 * chunks.CHUNK_PLAYERS
"""An archive of up to so many players gets its new chunks in one transaction."""
_ALL_CHUNKS = 2**31 - 1


async def change_rules(context: Context, root_id: int, lease: Lease) -> None:
    lease.unpin()
    root = existing(await context.ledger.read(lambda session: session.board(root_id)))
    if root.change and not root.coming_rules:
        root = await _decide(context, root, lease)
    if not (rules := root.coming_rules):
        return
    for prefix in all_segments_prefix(root_id), windows_prefix(root_id):
        async for page in all_views(context.ledger, prefix):
            for done, views in enumerate(steps := list(in_steps(page))):
                lease.report(root.players * done // len(steps), root.players)
                await _convert(context, root_id, views, rules, lease)
    await _convert(context, root_id, [root], rules, lease)


async def _decide(context: Context, root: BoardState, lease: Lease) -> BoardState:
    """Writes go on meanwhile. Each adds its own keys to the change's record, so none is overlooked."""
    change, stored, checked, refusal = root.change, Extent(), 0, None
    assert change
    async for state, extent, players in survey(context.ledger, root):
        stored, checked = stored | extent, checked + players
        lease.report(checked, max(checked, root.players))
        try:
            change.rules_for(root.rules, stored, clock.now())
        except FailedPreconditionError as fault:
            # This is final. At a later time these keys might pass, but the others have not been read.
            refusal = f"in {state.view.window}, {fault}" if state.view else str(fault)
            break

    def decide(session: Session) -> BoardState:
        state = existing(session.board(root.id))
        lease.confirm(session)
        decided = state.revised(change=None, refusal=refusal)
        if not refusal:
            try:
                decided = rule_changes.approve(session, state, stored, clock.now())
            except (FailedPreconditionError, InvalidArgumentError) as fault:
                decided = replace(decided, refusal=str(fault))
        session.save_board(decided)
        return decided

    return await context.ledger.write(decide, root.id)


async def _convert(context: Context, root: int, views: list[BoardState], rules: Rules, lease: Lease) -> None:
    """A view may grow or be archived while it waits, so each is looked at again until it has the rules."""

    def convert_quick_ones(session: Session) -> list[BoardState]:
        board = existing(session.board(root))
        found = session.views.named(list(map(name_of, views))) if views[0].view else [board]
        lease.confirm(session)
        return [_converted_at_once(session, state, rules) for state in found if state and not state.deleted]

    while views:
        started = monotonic()
        states = await context.ledger.write(convert_quick_ones, root)
        await yield_to_writes(started)
        await small.reload(
            context, [s.id for s in states if s.storage == "small" and s.players and s.retired]
        )
        views = [state for state in states if state.rules != rules]
        for state in states:
            if state.storage == "archived" and state.players > _ARCHIVE_PLAYERS:
                await repacking.repack_archive(context, state, rules)
        await asyncio.gather(
            *(repacking.repack_shards(context, s, rules) for s in views if s.storage == "logged")
        )


def _converted_at_once(session: Session, old: BoardState, rules: Rules) -> BoardState:
    """Returns the record as it was, if new shards or chunks take too long for a transaction."""
    is_small_archive = old.storage == "archived" and old.players <= _ARCHIVE_PLAYERS
    if is_small_archive:
        session.views.drop_chunks(-old.chunks_id, _ALL_CHUNKS)  # It may have been larger at an earlier try.
    if old.rules == rules:
        return old
    new, repacks = old.with_rules(rules), not old.rules.packs_like(rules)
    if old.storage == "logged" and (old.building or repacking.needs_new_shards(old, rules)):
        return old
    if repacks and old.storage == "archived" and not is_small_archive:
        return old
    if repacks and old.storage == "small":
        new = replace(new, active=renewed(old.active), retired=old.generations, fenced=False)
    session.save_board(new)
    if repacks and is_small_archive:
        session.views.drop_chunks(old.chunks_id, _ALL_CHUNKS)
        session.trim_log(old.id, old.head)
        chunks.store_whole(session, new)
    return new
