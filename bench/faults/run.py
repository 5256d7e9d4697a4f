"""One fault run: faults in a seeded order, a wait for recovery after each, and an audit at the end."""

import asyncio
import random
from collections.abc import Callable, Sequence
from time import monotonic
from typing import get_args

import numpy as np
from msgspec import Struct

from bench.faults.history import MAX_STALENESS_S, Tally
from bench.faults.injections import FAULTS, Scene, cluster_is_whole, comes_true
from bench.faults.rig import Rig
from bench.faults.traffic import Traffic
from shardboard.types import Layout

_CALM_S = 0.5
_MAX_MISSES = 3


class Plan(Struct, frozen=True, kw_only=True):
    seconds: float
    seed: int
    players: int
    faults: Sequence[str]


class Injection(Struct, frozen=True, kw_only=True):
    fault: str
    fired: bool
    disrupted_s: float
    """The longest that a board went without a clean round, the fault's own length included."""
    recovery_s: float | None
    """From the fault's end to the start of a clean round on every board. None if there was none."""


class Report(Struct, frozen=True, kw_only=True):
    plan: Plan
    seconds: float
    counts: dict[str, int]
    examples: list[str]
    injections: list[Injection]

    def count(self, name: str) -> int:
        return self.counts.get(name, 0)

    def problems(self) -> list[str]:
        """Why the run failed. A run that tested nothing has not passed."""
        problems = [
            f"{self.count(kind):,} {kind}" for kind in ("lost", "doubled", "wrong") if self.count(kind)
        ]
        problems += [f"no recovery from {i.fault}" for i in self.injections if i.recovery_s is None]
        if problems:
            return problems
        if not (self.count("events") and self.count("ranks at rest")):
            problems.append("no traffic flowed")
        fired = {injection.fault for injection in self.injections if injection.fired}
        return problems + [f"{fault} never fired" for fault in self.plan.faults if fault not in fired]


async def run_faults(rig: Rig, plan: Plan, on_injection: Callable[[Injection], None]) -> Report:
    tally, layouts = Tally(), get_args(Layout)
    rngs = np.random.default_rng(plan.seed).spawn(len(layouts))
    boards = {
        layout: Traffic(layout, plan.players, rig.clients, rng, tally)
        for layout, rng in zip(layouts, rngs, strict=True)
    }
    scene, injections = Scene(rig, boards, random.Random(plan.seed)), list[Injection]()
    await asyncio.gather(*(traffic.create() for traffic in boards.values()))
    await asyncio.sleep(MAX_STALENESS_S)  # until no snapshot is from before the load
    started = monotonic()
    async with asyncio.TaskGroup() as flows:
        for traffic in boards.values():
            flows.create_task(traffic.flow())
        healthy = await _recovery_s(scene) is not None
        while healthy and not tally.examples and (due := _due(plan, injections, monotonic() - started)):
            injections.append(await _inject(scene, scene.rng.choice(due)))
            on_injection(injections[-1])
            healthy = injections[-1].recovery_s is not None
        for traffic in boards.values():
            traffic.stop()
    seconds = monotonic() - started
    if healthy:
        await asyncio.sleep(MAX_STALENESS_S)
        for traffic in boards.values():
            await traffic.audit()
    return Report(
        plan=plan, seconds=seconds, counts=dict(tally.counts), examples=tally.examples, injections=injections
    )


def _due(plan: Plan, injections: list[Injection], elapsed_s: float) -> list[str]:
    """The faults that have been tried least. When time is up, only those that have yet to fire."""
    tries = {fault: [i.fired for i in injections if i.fault == fault] for fault in plan.faults}
    if elapsed_s > plan.seconds:
        return [fault for fault, fired in tries.items() if not any(fired) and len(fired) < _MAX_MISSES]
    return [fault for fault, fired in tries.items() if len(fired) == min(map(len, tries.values()))]


async def _inject(scene: Scene, fault: str) -> Injection:
    await asyncio.sleep(scene.rng.uniform(0, 2 * _CALM_S))
    for traffic in scene.boards.values():
        traffic.longest_gap_s = 0
    fired = await FAULTS[fault](scene)
    recovery_s = await _recovery_s(scene)
    disrupted_s = max(traffic.longest_gap_s for traffic in scene.boards.values())
    return Injection(fault=fault, fired=fired, disrupted_s=disrupted_s, recovery_s=recovery_s)


async def _recovery_s(scene: Scene) -> float | None:
    since = monotonic()

    async def wait_for(traffic: Traffic) -> float | None:
        recovered = await comes_true(lambda: traffic.clean_round_began > since)
        return traffic.clean_round_began - since if recovered else None

    waits = await asyncio.gather(*map(wait_for, scene.boards.values()))
    if None in waits or not await cluster_is_whole(scene.rig):
        return None
    return max(filter(None, waits))
