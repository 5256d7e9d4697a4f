"""One fault run: faults in a seeded order, a quiet moment after each, and an audit at the end."""

import asyncio
import random
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import get_args

import numpy as np
from msgspec import Struct

from bench.faults.board import Shape
from bench.faults.contest import ContestTraffic
from bench.faults.history import MAX_STALENESS_S
from bench.faults.redis_faults import cluster_is_whole
from bench.faults.rig import PATIENCE_S, Rig
from bench.faults.scene import Scene, comes_true
from bench.faults.schedule import FAULTS, Injection, Plan, next_faults
from bench.faults.tally import Tally, Violation
from bench.faults.traffic import BoardTraffic, Read, Traffic
from histogram.sketch import LEVEL_CAPACITY
from shardboard.types import Layout

_ROUND_GAP_S = 1.0
_LEAD_IN_S = 0.5
# A histogram of fewer players holds every key, and so its estimates are exact.
_LARGE_BOARD = LEVEL_CAPACITY + 500
_MUST_HAVE_COUNTED = (
    "events",
    "visible writes read back",
    "ranks at rest",
    "ranks from tables of counts",
    "wide estimates at rest",
    "contest rows",
)


class Report(Struct, frozen=True, kw_only=True):
    plan: Plan
    seconds: float
    counts: dict[str, int]
    """These can be added up over runs."""
    examples: list[str]
    injections: list[Injection]
    stalled_in: str | None = None
    """Where the run ended because calls went unanswered for too long."""

    def count(self, name: str) -> int:
        return self.counts.get(name, 0)

    def problems(self) -> list[str]:
        """Why the run failed. A run that tested nothing has not passed."""
        problems = [f"{self.count(kind):,} {kind}" for kind in get_args(Violation) if self.count(kind)]
        if self.stalled_in:
            problems.append(f"no recovery in {self.stalled_in}")
        if problems:
            return problems
        fired = {injection.fault for injection in self.injections if injection.fired}
        problems = [f"it checked no {name}" for name in _MUST_HAVE_COUNTED if not self.count(name)]
        return problems + [f"{fault} never fired" for fault in self.plan.faults if fault not in fired]


def shapes_for(plan: Plan) -> list[Shape]:
    """A board with views in each layout, and a large plain one whose layout goes by the seed."""
    layouts: Sequence[Layout] = get_args(Layout)
    large = Shape("large", layouts[plan.seed % len(layouts)], _LARGE_BOARD, has_views=False)
    return [*(Shape(layout, layout, plan.players, has_views=True) for layout in layouts), large]


class Run:
    def __init__(self, rig: Rig, plan: Plan, shapes: Sequence[Shape]) -> None:
        self._rig, self._plan, self._tally = rig, plan, Tally()
        self._pace, *rngs = np.random.default_rng(plan.seed).spawn(len(shapes) + 2)
        boards = {shape.name: BoardTraffic(shape, rngs.pop(), self._tally) for shape in shapes}
        self._traffic: list[Traffic] = [*boards.values(), ContestTraffic(rngs.pop(), self._tally)]
        self._scene = Scene(rig, boards, random.Random(plan.seed))
        self._injections: list[Injection] = []
        self._stalled_in: str | None = None
        self._started = monotonic()

    async def run(self, on_turn: Callable[[Report, list[Injection]], None]) -> Report:
        """Stops injecting at the first violation. `on_turn` is told of each fault, or of two at once."""
        await asyncio.gather(*(traffic.create(self._rig.patient) for traffic in self._traffic))
        await asyncio.sleep(MAX_STALENESS_S)  # By then no read may miss the load.
        await self._turn([])
        self._started, order = monotonic(), random.Random(self._plan.seed)
        while not (self._tally.examples or self._stalled_in):
            if not (names := next_faults(self._plan, self._injections, monotonic() - self._started, order)):
                break
            injections = await self._turn(names)
            self._injections += injections
            on_turn(self._report(), injections)
        if not self._stalled_in:
            await self._audit()
        return self._report()

    async def _turn(self, names: list[str]) -> list[Injection]:
        """Injects faults under traffic, lets the traffic recover, and then holds a quiet moment."""
        what, ended = " with ".join(names) or "the first round", asyncio.Event()
        self._tally.phase = what
        fired: dict[str, bool] = {}
        async with asyncio.TaskGroup() as tasks:
            flows = [tasks.create_task(self._flow(traffic, ended)) for traffic in self._traffic]
            await self._scene.linger(0, _LEAD_IN_S)
            await self._inject(names, fired)
            ended.set()
            ended_at = monotonic()
        recovery_s = None if self._stalled_in else monotonic() - ended_at
        if not (self._stalled_in or self._tally.examples):
            self._tally.phase = f"the quiet moment after {what}"
            await self._quiet_moment()
        disrupted_s = max(flow.result() for flow in flows)
        others = dict(zip(names, reversed(names), strict=True)) if sum(fired.values()) == 2 else {}
        return [
            Injection(
                fault=name,
                fired=fired[name],
                disrupted_s=disrupted_s,
                recovery_s=recovery_s,
                alongside=others.get(name),
            )
            for name in names
            if name in fired
        ]

    async def _inject(self, names: list[str], fired: dict[str, bool]) -> None:
        if names:
            fired[names[0]] = await FAULTS[names[0]](self._scene, partial(self._inject, names[1:], fired))

    async def _flow(self, traffic: Traffic, ended: asyncio.Event) -> float:
        """Makes rounds until one that began after the fault is clean. Returns the longest time without."""
        disrupted_s, disrupted_since = 0.0, None
        while not ended.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), self._pace.uniform(0, 2 * _ROUND_GAP_S))
            disrupted_since = disrupted_since or monotonic()
            if not ended.is_set() and await traffic.round(self._rig.hasty):
                disrupted_s, disrupted_since = max(disrupted_s, monotonic() - disrupted_since), None
        disrupted_since = disrupted_since or monotonic()
        await self._until_answered([partial(traffic.round, self._rig.patient)])
        return max(disrupted_s, monotonic() - disrupted_since)

    async def _quiet_moment(self) -> None:
        """Every write has been acknowledged. A second later no answer may miss one, so none gets slack."""
        is_whole, _ = await asyncio.gather(cluster_is_whole(self._rig), asyncio.sleep(MAX_STALENESS_S + 0.01))
        if not is_whole:
            self._stalled_in = f"Redis Cluster, in {self._tally.phase}"
            return
        callers = self._rig.patient
        await asyncio.gather(*(self._until_answered(t.quiet_reads(callers)) for t in self._traffic))
        self._tally.counts["quiet moments"] += 1
        if not (self._tally.examples or self._stalled_in):
            await asyncio.gather(*(traffic.end_quiet(callers) for traffic in self._traffic))

    async def _audit(self) -> None:
        """After a violation, the ledger tells whether the truth is wrong or only an answer was."""
        self._tally.phase = "the audit"
        for traffic in self._traffic:
            await self._until_answered(traffic.ledger_audit(self._rig.patient))
        for traffic in self._traffic if not self._tally.examples else ():
            await self._until_answered(traffic.redis_audit(self._rig.patient))
        for process in self._rig.coordinators:  # These are only the ranks since its last restart.
            by_source = await asyncio.to_thread(process.counter, "shardboard_exact_ranks_total", "source")
            self._tally.counts["ranks from tables of counts"] += int(by_source["table"])

    async def _until_answered(self, reads: Iterable[Read]) -> None:
        """After a violation nothing is tried twice, since a bug may keep a call from ever succeeding."""

        async def is_over(read: Read) -> bool:
            return bool(self._stalled_in or await read() or self._tally.examples)

        for read in reads:
            if not await comes_true(partial(is_over, read), PATIENCE_S):
                self._stalled_in = f"{self._tally.phase}; the last failure was {self._tally.last_failure}"

    def _report(self) -> Report:
        landed = [injection for injection in self._injections if injection.fired]
        counts = Counter(f"fault {injection.fault}" for injection in landed)
        counts.update({"faults": len(landed), "pairs of faults": sum(bool(i.alongside) for i in landed) // 2})
        counts.update(dict.fromkeys(get_args(Violation), 0) | self._tally.counts)
        return Report(
            plan=self._plan,
            seconds=monotonic() - self._started,
            counts=dict(sorted(counts.items())),
            examples=list(self._tally.examples),
            injections=list(self._injections),
            stalled_in=self._stalled_in,
        )
