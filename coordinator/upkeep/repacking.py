"""Gives a large board or view new rules: its shards or chunks are made anew, beside those in use."""

import asyncio
from contextlib import aclosing
from functools import partial

from coordinator.context import Context
from coordinator.ledger import Checkpoint, Session
from coordinator.model.packing import Conversion, conversion
from coordinator.model.rules import Rules
from coordinator.model.state import BoardState, existing
from coordinator.projection import builder
from coordinator.projection.board import Projection
from coordinator.projection.leases import Lease, run_leased
from coordinator.reads.estimator import Estimator
from coordinator.upkeep import archiving
from histogram import Sketch
from sharding.generation import Generation

_POLL_S = 0.05


def needs_new_shards(state: BoardState, rules: Rules) -> bool:
    keeps_other_leaders = state.active.layout == "tiered" and state.active.exact_top != rules.exact_top
    return keeps_other_leaders or not state.rules.packs_like(rules)


async def repack_shards(context: Context, state: BoardState, rules: Rules) -> None:
    """Returns once no generation is being built. That may have been a reshard, which had begun before."""
    async with aclosing(Projection(context, state)) as projection:
        if not state.building:
            state = await builder.plan(context, projection, *state.active.shape, rules)
        while new := state.building:
            work = partial(build_and_switch, context, projection, new=new)
            if not (
                state.building_rules
                and await run_leased(context, state.id, f"build {new.id}", "rebuild", work)
            ):
                await asyncio.sleep(_POLL_S)
            state = await projection.refresh()


async def build_and_switch(context: Context, projection: Projection, lease: Lease, new: Generation) -> None:
    async def switch() -> None:
        known = projection.state
        if known.building != new or not (rules := known.building_rules):
            return
        checkpoint = None
        if step := conversion(known.rules, rules):
            async with aclosing(Estimator(context, projection)) as estimator:
                checkpoint = await asyncio.to_thread(_converted, await estimator.checkpoint(), step)
        root = known.view.root if known.view else known.id

        def store(session: Session) -> BoardState:
            existing(session.board(root))  # No event may be scored across the switch.
            before = existing(session.board(known.id))
            if (after := builder.switched(session, before, new, lease)) is not before:
                session.save_board(after := after.with_rules(rules))
                if checkpoint:  # The lease has kept the log that follows it.
                    session.save_checkpoint(after.id, checkpoint)
            return after

        projection.adopt(await context.ledger.write(store, root))

    await builder.build_and_switch(context, projection, lease, new, switch)


def _converted(checkpoint: Checkpoint, step: Conversion) -> Checkpoint:
    sketch = Sketch.from_bytes(checkpoint.sketch)
    sketch.convert(step.keys)
    return checkpoint._replace(sketch=sketch.to_bytes())


async def repack_archive(context: Context, view: BoardState, rules: Rules) -> None:
    """For one that has the rules already, it deletes what is left of the old chunks."""
    work = partial(archiving.copy_to_chunks, context, view.id, rules)
    while not await run_leased(context, view.id, "archive", "archive", work):  # noqa: ASYNC110
        await asyncio.sleep(_POLL_S)
