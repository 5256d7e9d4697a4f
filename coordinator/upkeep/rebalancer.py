"""Moves the bounds of a range board's bands.

Each step is a commit in the log, like any write: the new bounds, and the players who change band.
So a step that is cut short is finished by the ordinary catch-up, on any coordinator.
"""

import asyncio
from functools import partial
from time import monotonic
from typing import NamedTuple

from coordinator.base import metrics
from coordinator.commit.log import append
from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.model.commits import Commit
from coordinator.model.state import existing
from coordinator.projection.board import Projection
from coordinator.projection.leases import Lease
from sharding.bands import Step, bounds_after, next_step, plan, with_bounds
from sharding.changes import Changes
from sharding.generation import Generation
from sharding.keys import Point, just_after
from sharding.layout import Layout

_MAX_CHANGES_UNDER_A_STEP = 200_000


class Move(NamedTuple):
    """A step as planned from Redis, when every band had reached `position` or gone past it."""

    generation: Generation
    position: int
    sizes: list[int]
    step: Step
    points: list[Point]
    """The players at the end of the source band that faces the target band."""


async def band_sizes(projection: Projection) -> list[int]:
    return [state.sorted for state in await projection.read(Layout.ready_states)]


async def rebalance(context: Context, projection: Projection, lease: Lease) -> None:
    settings, moved = context.settings, 0
    while (state := await projection.refresh()).rebalancing:
        started = monotonic()
        lease.pin(state.head)
        move = await plan_move(projection, settings.move_step_players)
        if move is None:
            await projection.update(lambda _, s: s.revised(rebalancing=False))
            return
        lease.report(moved, moved + plan(move.sizes)[1])
        if commit := await context.ledger.write(partial(_commit_as_holder, lease, state.id, move)):
            await projection.apply(commit)
            count = commit.after.head - commit.before.head
            moved += count
            metrics.MOVED_PLAYERS.inc(count)
        await asyncio.sleep(move.step.count / settings.move_players_per_s - (monotonic() - started))


def _commit_as_holder(lease: Lease, board_id: int, move: Move, session: Session) -> Commit | None:
    commit = commit_move(session, board_id, move)
    lease.confirm(session)  # Every transaction locks the board before the lease, which avoids deadlock.
    return commit


async def plan_move(projection: Projection, max_players: int) -> Move | None:
    async def ask(layout: Layout) -> Move | None:
        position = projection.state.head
        sizes = [state.sorted for state in await layout.ready_states()]
        step = next_step(sizes, max_players) if layout.generation.bounds else None
        if step is None:
            return None
        points = await layout.edge(step.source, step.count, last=step.target > step.source)
        return Move(layout.generation, position, sizes, step, points)

    return await projection.read(ask)


def commit_move(session: Session, board_id: int, move: Move) -> Commit | None:
    """Returns None if the plan is out of date. Players who entered the range since are found in the log."""
    state = existing(session.board_record(board_id))
    generation, position, _, step, points = move
    oldest = max(state.log_start, state.head - _MAX_CHANGES_UNDER_A_STEP)
    if state.active != generation or position < oldest or not points:
        return None
    if step.target > step.source:
        low = cut = points[0]
        high = generation.bounds[step.target]
    else:
        low = generation.bounds[step.target + 1]
        high = cut = just_after(points[-1])

    since = session.changes(board_id, position, state.head, _MAX_CHANGES_UNDER_A_STEP + 1)
    arrivals = zip(since.new_keys, since.players, strict=True)
    candidates = {player for _, player in points}
    candidates.update(player for key, player in arrivals if key is not None and low <= (key, player) < high)
    keys = session.keys(board_id, sorted(candidates))
    movers = {player: key for player, key in keys.items() if low <= (key, player) < high}
    if not movers:
        return None
    changes = Changes(state.head, list(movers), list(movers.values()), list(movers.values()))
    bounds = bounds_after(generation.bounds, step, cut)
    return append(session, state, changes, with_bounds(generation, bounds, changes.end))
