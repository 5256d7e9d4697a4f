"""Builds shards from the scores table: lost ones in place, or a whole generation beside the active one.

The scan takes no snapshot. Whatever changes under it is put right by replaying the log from the
position at which it began.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from statistics import fmean

import anyio
from msgspec.structs import replace

from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.model.packing import Conversion, conversion
from coordinator.model.rules import Rules
from coordinator.model.state import BoardState
from coordinator.projection.board import Projection, replay
from coordinator.projection.leases import Lease
from coordinator.projection.loading import load_scores
from shardboard.errors import UnavailableError
from shardboard.types import Layout
from sharding import lifecycle
from sharding.bands import quantile_bounds
from sharding.capacity import check_room
from sharding.generation import Generation, new_generation
from sharding.link import RedisFullError
from sharding.shards import Condition, Reply, accepted

_SMALL_GAP = 5_000
_MAX_REPLAY_ROUNDS = 20
_SAMPLE_PER_BAND = 2_000
_MAX_SAMPLE = 500_000


async def fitting_generation(
    context: Context, state: BoardState, layout: Layout, shards: int, exact_top: int
) -> Generation:
    """A new generation for the board. Raises if Redis has no room for it."""
    new = new_generation(layout, shards, exact_top, await context.link.slots_by_primary())
    first_rows, _ = await context.ledger.read(lambda s: s.keys_after(state.id, "", 1_000))
    id_bytes = fmean([len(player.encode()) for player in first_rows] or [0])
    await check_room(context.link, new, state.players, id_bytes)
    return new


async def plan(
    context: Context, projection: Projection, layout: Layout, shards: int, rules: Rules | None = None
) -> BoardState:
    """Records a new generation as the one to build, if Redis has room and no other is being built.

    With `rules`, its keys are packed by those.
    """
    state = projection.state
    new = await fitting_generation(context, state, layout, shards, (rules or state.rules).exact_top)
    if layout == "range":
        one_in = max(1, state.players // min(_SAMPLE_PER_BAND * shards, _MAX_SAMPLE))
        sample = await context.ledger.scan(lambda session: session.sample(state.id, one_in))
        if step := conversion(state.rules, rules or state.rules):
            sample = list(map(step.point, sample))
        new = replace(new, bounds=quantile_bounds(sample, shards))

    def record(_: Session, current: BoardState) -> BoardState:
        if current.building or current.storage != "logged":
            return current
        return current.check_rules_of(state).revised(building=new, building_rules=rules)

    planned = await projection.update(record)
    projection.upkeep_wanted.set()
    return planned


async def repair(context: Context, projection: Projection, lease: Lease, generation_id: str) -> None:
    """Builds the active shards that are missing, or that a dead builder left unfinished."""
    state = await projection.refresh()
    outcomes = await projection.layout.probe()
    broken = [shard for shard, outcome in enumerate(outcomes) if needs_building(outcome)]
    if broken and state.active.id == generation_id:
        await _build(context, projection, lease, state.active, broken)


def needs_building(outcome: object) -> bool:
    return isinstance(outcome, Reply) and outcome.condition in (Condition.MISSING, Condition.BUILDING)


async def build_and_switch(
    context: Context,
    projection: Projection,
    lease: Lease,
    new: Generation,
    switch: Callable[[], Awaitable[object]] | None = None,
) -> None:
    """A generation with new rules needs a `switch` of its own."""
    if (state := await projection.refresh()).building != new:
        return
    step = conversion(state.rules, state.building_rules or state.rules)
    try:
        everything = list(range(new.shards))
        await lifecycle.discard(projection.shards(new), dict.fromkeys(everything))
        await _build(context, projection, lease, new, everything, step)
    except RedisFullError:
        # Trying again would only starve the generation in use.
        await projection.update(partial(_abandon, new=new, lease=lease))
        raise
    await (switch() if switch else projection.update(partial(switched, new=new, lease=lease)))
    await projection.fence()
    await projection.sync()  # The lease still keeps the log from being trimmed, so the shards can catch up.


def switched(session: Session, state: BoardState, new: Generation, lease: Lease) -> BoardState:
    """Makes `new` active. Its shards lag a little, and catch up from the log before they are read."""
    lease.confirm(session)
    if state.building != new:
        return state
    return state.revised(
        active=new,
        heads=(state.head,) * new.shards,
        building=None,
        retired=(*state.retired, state.active),
        fenced=False,
        rebalancing=False,
    )


def _abandon(session: Session, state: BoardState, new: Generation, lease: Lease) -> BoardState:
    lease.confirm(session)
    return state.revised(building=None, retired=(*state.retired, new)) if state.building == new else state


async def _build(
    context: Context,
    projection: Projection,
    lease: Lease,
    generation: Generation,
    shards: list[int],
    step: Conversion | None = None,
) -> None:
    first = state = projection.state
    token = lease.record.holder
    layout = projection.open(generation, builder=token)
    try:
        await lifecycle.begin(layout, shards)
        loaded = await load_scores(context.ledger, state, layout, shards, lease, step)
        position = state.head
        accepted((await layout.apply({}, dict.fromkeys(shards, loaded), position)).items())
        for _ in range(_MAX_REPLAY_ROUNDS):
            state = (await projection.refresh()).check_rules_of(first)
            # Bands may have moved since the scan began.
            current = state.active if state.active.id == generation.id else generation
            layout = projection.open(current, builder=token)
            failures = await replay(context.ledger, state, layout, dict.fromkeys(shards, position), step)
            accepted(failures.items())
            gap, position = state.head - position, state.head
            lease.pin(position)
            if gap <= _SMALL_GAP:
                break
        await lifecycle.publish(layout, shards, position)
    finally:
        with anyio.CancelScope(shield=True):
            await _free_if_unwanted(context, projection, generation)


async def _free_if_unwanted(context: Context, projection: Projection, generation: Generation) -> None:
    """Frees a generation that the ledger dropped while this builder was paused, and that it then wrote to."""
    with suppress(UnavailableError):
        state = await context.ledger.read(lambda session: session.board(projection.state.id))
        known = [state.active, state.building, *state.retired] if state else []
        if not any(other and other.id == generation.id for other in known):
            await lifecycle.free(projection.shards(generation))
