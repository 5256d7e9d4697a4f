"""Grows the board and its traffic in step, to find the size at which each part is full."""

from collections.abc import Callable
from functools import partial
from math import log, log1p, sqrt
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

from bench.planner.demand import CPU_SHARE, Demand
from bench.planner.machines import MachineType
from bench.planner.needs import Needs
from bench.planner.table import table_share

Part: TypeAlias = Literal[
    "redis_memory",
    "redis_cpu",
    "coordinator_cpu",
    "count_table",
    "ledger_writes",
    "ledger_cpu",
    "ledger_disk",
    "shard_move",
    "recovery",
]
DemandOf: TypeAlias = Callable[[Needs], Demand]
_Shares: TypeAlias = Callable[[Needs, Demand], dict[Part, float]]

_MAX_PLAYERS = 10**12
_HALVINGS = 24


class Capacity(NamedTuple):
    nodes: int
    node_memory_bytes: float
    coordinator_cores: int
    ledger: MachineType | None


class Limit(Struct, frozen=True, kw_only=True):
    part: Part
    used_percent: float
    """Today. At 100 the part has only its headroom left."""
    players: int
    writes_per_s: float
    months: float | None
    """From now: 0 if the part is already full, and None if nothing grows."""


def fill_order(needs: Needs, demand_of: DemandOf, capacity: Capacity) -> list[Limit]:
    """Leaves out the parts that never fill."""
    uses_table = needs.ranks == "exact" and demand_of(needs).shape.has_table

    def shares(grown: Needs, demand: Demand) -> dict[Part, float]:
        found: dict[Part, float] = {
            "redis_memory": demand.node_bytes(capacity.nodes) / capacity.node_memory_bytes,
            "redis_cpu": demand.node_busy(capacity.nodes) / CPU_SHARE,
            "coordinator_cpu": demand.coordinator_cores / capacity.coordinator_cores,
            "shard_move": demand.move_block_s / grown.max_move_s,
        }
        if uses_table:
            found["count_table"] = table_share(grown)
        if grown.max_recovery_s:
            found["recovery"] = demand.rebuild_s / grown.max_recovery_s
        ledger = capacity.ledger
        cores, disk_gb = (ledger.cores, ledger.disk_gb) if ledger else (None, None)
        return found | _ledger_shares(cores, disk_gb, grown, demand)

    return _limits(needs, demand_of, shares)


def postgres_limit(needs: Needs, demand_of: DemandOf, calibrated_cores: int) -> Limit | None:
    """With no machine types, the server has the calibrated machine's cores and any disk."""
    servers: set[tuple[int, float | None]] = {(its.cores, its.disk_gb) for its in needs.machines.values()}
    firsts = []
    for cores, disk_gb in sorted(servers) or [(calibrated_cores, None)]:
        if not (limits := _limits(needs, demand_of, partial(_ledger_shares, cores, disk_gb))):
            return None
        firsts.append(limits[0])
    return max(firsts, key=lambda limit: limit.players)


def _ledger_shares(
    cores: int | None, disk_gb: float | None, needs: Needs, demand: Demand
) -> dict[Part, float]:
    found: dict[Part, float] = {"ledger_writes": needs.writes_per_s / demand.write_limit_per_s}
    if cores:
        found["ledger_cpu"] = demand.postgres_cores / cores
    if disk_gb is not None:
        found["ledger_disk"] = demand.disk_bytes / max(1, disk_gb * 1e9)
    return found


def _limits(needs: Needs, demand_of: DemandOf, shares: _Shares) -> list[Limit]:
    def shares_at(factor: float) -> dict[Part, float]:
        grown = needs.grown(factor)
        return shares(grown, demand_of(grown))

    largest, limits = _MAX_PLAYERS / needs.players, []
    at_largest = shares_at(largest)
    for part, share in shares_at(1).items():
        is_full = share > 1
        if not is_full and at_largest[part] <= 1:
            continue
        fits, overflows = (1 / needs.players, 1.0) if is_full else (1.0, largest)
        for _ in range(_HALVINGS):
            middle = sqrt(fits * overflows)
            fits, overflows = (fits, middle) if shares_at(middle)[part] > 1 else (middle, overflows)
        months = log(fits) / log1p(needs.growth_percent / 100) if needs.growth_percent else None
        grown = needs.grown(fits)
        limit = Limit(
            part=part,
            used_percent=100 * share,
            players=grown.players,
            writes_per_s=grown.writes_per_s,
            months=0 if is_full else months,
        )
        limits.append(limit)
    return sorted(limits, key=lambda limit: limit.players)
