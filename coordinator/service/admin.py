"""What an operator asks of a board. Long jobs are recorded in the ledger, done by the upkeep of any
coordinator, and only watched from here, so they go on if the caller leaves.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress

from coordinator.commit import audit
from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.model.state import BoardState
from coordinator.model.views import views_prefix
from coordinator.projection import builder
from coordinator.service.registry import OpenBoard
from coordinator.upkeep.rebalancer import band_sizes
from coordinator.upkeep.vitals import shard_state
from shardboard.errors import FailedPreconditionError, ResourceExhaustedError, UnavailableError
from shardboard.operations import OnProgress
from shardboard.types import Board, BoardStatus, Layout, Progress, Rebalance, ShardStatus
from sharding import lifecycle
from sharding.bands import plan
from sharding.keys import END, START
from sharding.shards import Reply, accepted

_POLL_S = 0.05


async def delete(board: OpenBoard, entry: audit.Entry) -> Board:
    def mark(session: Session, state: BoardState) -> BoardState:
        entry.record(session, state.name, f"{state.players:,} players")
        return state.marked_deleted()

    state = await board.projection.update(mark)
    with suppress(UnavailableError):  # other coordinators then notice at their next check
        await board.projection.fence()
    board.projection.upkeep_wanted.set()
    return state.describe()


async def record(board: OpenBoard, entry: audit.Entry, detail: str = "") -> None:
    def note(session: Session, state: BoardState) -> BoardState:
        entry.record(session, state.name, detail)
        return state

    await board.projection.update(note)


async def regenerate(
    context: Context, board: OpenBoard, layout: Layout, shards: int, on_progress: OnProgress
) -> Board:
    """Builds a new generation and waits for the switch. Joins one of that shape that is under way."""
    state = await board.projection.refresh()
    if not state.building:
        await watch(context, board, None, lambda s: not s.retired)  # their memory is about to be free
        state = await builder.plan(context, board.projection, layout, shards)
    building = state.building
    if not building:  # a view that has been archived meanwhile
        return state.describe()
    if building.shape != (layout, shards):
        raise FailedPreconditionError(
            f"the board is being resharded to {building.layout} with {building.shards} shards: wait for that"
        )
    state = await watch(context, board, on_progress, lambda s: s.building != building)
    if state.active.id != building.id and state.storage == "logged":
        raise ResourceExhaustedError("Redis reached maxmemory, so the new shards were given up")
    await board.projection.fence()
    return state.describe()


async def rebuild_in_place(context: Context, board: OpenBoard, on_progress: OnProgress) -> Board:
    projection = board.projection
    state = await projection.refresh()
    await lifecycle.discard(projection.shards(state.active), dict.fromkeys(range(state.active.shards)))
    while True:
        board.upkeep.note_use()
        outcomes = await projection.sync()
        if not any(isinstance(o, Reply) and o.condition for o in outcomes):
            accepted(enumerate(outcomes))
            return projection.state.describe()
        await _report(context, board, on_progress)


async def rebalance(
    context: Context, board: OpenBoard, *, dry_run: bool, on_progress: OnProgress
) -> Rebalance:
    layout = (await board.projection.refresh()).active.layout
    if layout != "range":
        raise FailedPreconditionError(f"only a range board has bands to rebalance, and this one is {layout}")
    before = await band_sizes(board.projection)
    after, moved = plan(before)
    if not dry_run:
        await board.projection.update(lambda _, s: s.revised(rebalancing=s.active.layout == "range"))
        await watch(context, board, on_progress, lambda s: not s.rebalancing)
        after = await band_sizes(board.projection)
    return Rebalance(before=tuple(before), after=tuple(after), moved=moved, dry_run=dry_run)


async def watch(
    context: Context, board: OpenBoard, on_progress: OnProgress, done: Callable[[BoardState], bool]
) -> BoardState:
    board.projection.upkeep_wanted.set()
    while not done(state := await board.projection.refresh()):
        board.upkeep.note_use()
        await _report(context, board, on_progress)
    return state


async def _report(context: Context, board: OpenBoard, on_progress: OnProgress) -> None:
    if on_progress:
        for progress in (await _jobs(context, board.projection.state))[:1]:
            on_progress(progress)
    await asyncio.sleep(_POLL_S if board.projection.state.players < 1_000_000 else 5 * _POLL_S)


async def _jobs(context: Context, state: BoardState) -> list[Progress]:
    """Builds come first. A job whose coordinator has died shows with nothing done until it is taken over."""
    leases = sorted(await context.ledger.read(lambda session: session.leases(state.id)))
    jobs = [Progress(job=lease.job, done=lease.done, total=lease.total or state.players) for lease in leases]
    held = {lease.name for lease in leases}
    if state.building and f"build {state.building.id}" not in held:
        jobs.insert(0, Progress(job=state.building_job, done=0, total=state.players))
    if state.change and "rules" not in held:
        jobs.append(Progress(job="update", done=0, total=state.players))
    if state.rebalancing and "rebalance" not in held:
        jobs.append(Progress(job="rebalance", done=0, total=state.players))
    return jobs


def _view_jobs(session: Session, root: BoardState) -> Iterator[Progress]:
    """One of each kind, for all views together. A view that has yet to start following its board counts."""

    def built(view: BoardState) -> int:
        leases = session.leases(view.id) if view.building else []
        return sum(lease.done for lease in leases if lease.job == view.building_job)

    tended = session.views.tended(views_prefix(root.id))
    sharded = [view for view in tended if view.storage == "logged" and view.is_sharded]
    shape = (root.building or root.active).shape
    if moving := [view for view in sharded if view.active.shape != shape]:
        total = sum(view.players for view in sharded)
        left = sum(max(0, view.players - built(view)) for view in moving)
        yield Progress(job="reshard", done=total - left, total=total, views=len(moving))
    # A build for new rules is a part of the board's own update.
    if rebuilding := [v for v in sharded if v.building and not v.building_rules and v.active.shape == shape]:
        done, total = sum(map(built, rebuilding)), sum(view.players for view in rebuilding)
        yield Progress(job="rebuild", done=done, total=total, views=len(rebuilding))


async def board_status(context: Context, board: OpenBoard) -> BoardStatus:
    state = await board.projection.refresh()
    layout = board.projection.open(state.active, state)
    shards = []
    for index, outcome in enumerate(await layout.probe()):
        node = context.link.owner(layout.shards.slots[index])
        reply = outcome if isinstance(outcome, Reply) else None
        bound = state.active.bounds[index] if state.active.bounds else START
        rules = state.rules
        shards.append(
            ShardStatus(
                index=index,
                node=node.address if node else "",
                state=shard_state(outcome),
                players=max(0, layout.size(reply)) if reply else 0,
                lag=max(0, state.heads[index] - max(0, reply.cursor)) if reply else 0,
                first_score=None if bound in (START, END) else rules.score(rules.codec.unpack(bound[0])[0]),
                leaders=max(0, reply.sorted) if reply and state.active.layout == "tiered" else None,
            )
        )
    jobs = await _jobs(context, state) + await context.ledger.read(lambda s: list(_view_jobs(s, state)))
    return BoardStatus(board=state.describe(), shards=tuple(shards), jobs=tuple(jobs))
