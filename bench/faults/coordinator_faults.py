"""Faults in the coordinators."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from bench.faults.redis_faults import primaries
from bench.faults.rig import LEASE_S, PATIENCE_S, Rig
from bench.faults.scene import LANDING_S, Meanwhile, Scene, comes_true, stopped
from bench.serving import ServeProcess
from coordinator.ledger import LeaseRecord, Session
from coordinator.model.state import existing
from shardboard.limits import MAX_PAGE

_IN_TRANSIT_S = 0.1
"""What a coordinator sent just before it was stopped may still be committed for this long."""


class _Mover(NamedTuple):
    process: ServeProcess
    lease: LeaseRecord


async def killed_before_apply(scene: Scene, meanwhile: Meanwhile) -> bool:
    """kill -9 of a coordinator that has committed a batch, while Redis is holding back all writes."""
    rig, traffic = scene.rig, scene.any_board()
    victim, via = scene.rng.choice(list(zip(rig.coordinators, rig.hasty.writers, strict=False)))
    batch, nodes = traffic.new_batch(), await primaries(rig)

    def is_committed(session: Session) -> bool:
        state, event = session.board_named(traffic.board.name), batch.events[0]
        latest = session.events(existing(state).id).latest(event.player_id, PATIENCE_S, MAX_PAGE)
        return event.event_id in [row.event_id for row in latest]

    for node in nodes:
        node.command("CLIENT", "PAUSE", int(1000 * PATIENCE_S), "WRITE")
    writing = asyncio.create_task(traffic.write(via, batch))
    committed = await comes_true(lambda: rig.ledger.read(is_committed), 2 * LEASE_S)
    unanswered = not writing.done()
    victim.kill()
    for node in nodes:
        node.command("CLIENT", "UNPAUSE")
    await meanwhile()
    await asyncio.gather(writing, victim.start())
    return committed and unanswered


async def killed_during_move(scene: Scene, meanwhile: Meanwhile) -> bool:
    """kill -9 of the coordinator that is moving a range board's boundaries."""
    async with _mover_stopped(scene) as mover:
        if not mover:
            return False
        mover.process.kill()
    replaced = await _is_taken_over(scene.rig, mover.lease)
    await meanwhile()
    await mover.process.start()
    return replaced


async def paused_coordinator(scene: Scene, meanwhile: Meanwhile) -> bool:
    """SIGSTOP of the coordinator that is moving boundaries, until another has taken its lease."""
    async with _mover_stopped(scene) as mover:
        # Until it is replaced it may hold a lock in the ledger, and stop the writes that a fault needs.
        if not (mover and await _is_taken_over(scene.rig, mover.lease)):
            return False
        await asyncio.gather(meanwhile(), scene.linger(0, 1))
    return True


@asynccontextmanager
async def _mover_stopped(scene: Scene) -> AsyncIterator[_Mover | None]:
    """Starts a move. Its lease names no coordinator, so each is stopped in turn until the move stalls."""
    rig, traffic = scene.rig, scene.boards["range"]

    async def is_moving() -> bool:
        return bool(await _move_lease(rig))

    await traffic.write(rig.patient.writers[0], traffic.surge())
    await comes_true(is_moving, LANDING_S)
    for coordinator in scene.rng.sample(rig.coordinators, len(rig.coordinators)):
        with stopped(coordinator.pid):
            await asyncio.sleep(_IN_TRANSIT_S)
            if (lease := await _move_lease(rig)) and await _is_stalled(rig, lease):
                yield _Mover(coordinator, lease)
                return
    yield None


async def _is_stalled(rig: Rig, lease: LeaseRecord) -> bool:
    async def has_advanced() -> bool:
        now = await _move_lease(rig) or lease
        return now.holder == lease.holder and now != lease

    return not await comes_true(has_advanced, 0.75 * LEASE_S)


async def _is_taken_over(rig: Rig, lease: LeaseRecord) -> bool:
    async def has_another_holder() -> bool:
        return (await _move_lease(rig) or lease).holder != lease.holder

    return await comes_true(has_another_holder, 3 * LEASE_S)


async def _move_lease(rig: Rig) -> LeaseRecord | None:
    def find(session: Session) -> LeaseRecord | None:
        leases = session.leases(existing(session.board_named("range")).id)
        return next((lease for lease in leases if lease.job == "rebalance"), None)

    return await rig.ledger.read(find)
