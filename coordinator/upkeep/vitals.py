"""How each board's shards were at its last check, and the gauges that show the worst of them."""

from collections import Counter
from collections.abc import Collection
from math import inf
from time import monotonic

from coordinator.base import clock, metrics
from coordinator.model.state import BoardState
from coordinator.projection.leases import Lease
from sharding.layout import Layout
from sharding.shards import Condition, Outcome, Reply, is_ok

LEVEL_STATES = frozenset({"ready", "refilling"})
"""The states of a shard that has everything in the ledger."""

_STATES = ("ready", "behind", "refilling", "building", "missing", "unreachable")
_MIGRATIONS = ("rebuild", "reshard", "rebalance", "refill", "update")
# Below this, chance alone makes shards uneven.
_MIN_PLAYERS_PER_SHARD = 1_000


def shard_state(outcome: Outcome) -> str:
    if not isinstance(outcome, Reply):
        return "unreachable"
    if outcome.condition in (Condition.OK, Condition.STALE):  # stale: it is ahead of this reading
        return "refilling" if outcome.scan >= 0 else "ready"
    return outcome.condition.name.lower()


def skew(layout: Layout, outcomes: list[Outcome]) -> float:
    """The largest shard over the mean. 1 if the board is small, or a shard is not ready."""
    sizes = [layout.size(o) for o in outcomes if isinstance(o, Reply) and is_ok(o)]
    if len(sizes) < len(outcomes) or sum(sizes) < _MIN_PLAYERS_PER_SHARD * len(sizes):
        return 1.0
    return max(sizes) * len(sizes) / sum(sizes)


class Vitals:
    def __init__(self) -> None:
        self.states: Counter[str] = Counter()
        self.behind_since: float | None = None
        self.skew = 1.0
        self.jobs: set[Lease] = set()

    def note(self, layout: Layout, outcomes: list[Outcome]) -> None:
        self.states = Counter(map(shard_state, outcomes))
        level = self.states.keys() <= LEVEL_STATES
        self.behind_since = None if level else self.behind_since or monotonic()
        self.skew = skew(layout, outcomes)


def publish_tie_time(boards: Collection[BoardState]) -> None:
    ends = (board.rules.max_time for board in boards if not (board.view or board.deleted))
    metrics.TIE_TIME_LEFT.set(min((end for end in ends if end is not None), default=inf) - clock.now())


def publish(boards: Collection[Vitals]) -> None:
    now = monotonic()
    metrics.PROJECTION_LAG.set(max((now - (board.behind_since or now) for board in boards), default=0))
    metrics.SHARD_SKEW.set(max((board.skew for board in boards), default=1))
    states = sum((board.states for board in boards), Counter[str]())
    for state in _STATES:
        metrics.SHARDS.labels(state).set(states[state])
    running = [lease.record for board in boards for lease in board.jobs]
    for job in _MIGRATIONS:
        metrics.MIGRATION_DONE.labels(job).set(sum(r.done for r in running if r.job == job))
        metrics.MIGRATION_TOTAL.labels(job).set(sum(r.total for r in running if r.job == job))
