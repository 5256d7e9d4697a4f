"""The faults by name, and which of them come next."""

import random
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from bench.faults.coordinator_faults import killed_before_apply, killed_during_move, paused_coordinator
from bench.faults.ledger_faults import ledger_crash, ledger_cut_off, ledger_hang, ledger_partition
from bench.faults.redis_faults import (
    failover,
    flushed_node,
    flushed_scripts,
    maxmemory,
    moved_slots,
    paused_node,
)
from bench.faults.rig import LedgerKind
from bench.faults.scene import Fault

# Two faults at once have different targets, and begin in this order: each needs the later ones to work.
_BY_TARGET: tuple[tuple[Fault, ...], ...] = (
    (killed_before_apply, killed_during_move, paused_coordinator),
    (failover, paused_node, flushed_node, flushed_scripts, maxmemory, moved_slots),
    (ledger_crash, ledger_cut_off, ledger_partition, ledger_hang),
)
_NEED_A_SERVER = (ledger_crash, ledger_cut_off, ledger_partition)
_MAX_MISSES = 10

FAULTS = {fault.__name__.replace("_", "-"): fault for faults in _BY_TARGET for fault in faults}


class Plan(Struct, frozen=True, kw_only=True):
    seconds: float
    seed: int
    players: int
    faults: Sequence[str]
    ledger: LedgerKind = "postgresql"
    count: int | None = None
    """How many faults must land. It takes the place of `seconds`."""


class Injection(Struct, frozen=True, kw_only=True):
    fault: str
    fired: bool
    disrupted_s: float
    """The longest that a board went without a clean round, the fault's own length included."""
    recovery_s: float | None
    """From the fault's end to the end of a clean round on every board. None if there was none."""
    alongside: str | None = None
    """The other fault, if two landed at once."""


def faults_for(ledger: LedgerKind) -> list[str]:
    return [name for name, fault in FAULTS.items() if ledger == "postgresql" or fault not in _NEED_A_SERVER]


def next_faults(plan: Plan, past: Sequence[Injection], elapsed_s: float, rng: random.Random) -> list[str]:
    """The fault that has been tried least, and half of the time a second one. None when the run is over.

    Once the time or the count is reached, only the faults that have yet to land get a turn.
    """
    tries, landed = Counter(i.fault for i in past), Counter(i.fault for i in past if i.fired)
    is_over = elapsed_s > plan.seconds if plan.count is None else landed.total() >= plan.count
    due = [name for name in plan.faults if (not is_over if landed[name] else tries[name] < _MAX_MISSES)]
    rng.shuffle(due)
    due.sort(key=tries.__getitem__)
    partners = [name for name in due if _target(name) != _target(due[0])]
    wants_two = rng.random() < 0.5 or not any(injection.alongside for injection in past)
    return sorted(due[:1] + (partners[:1] if wants_two else []), key=_target)


def _target(name: str) -> int:
    return next(at for at, faults in enumerate(_BY_TARGET) if FAULTS[name] in faults)
