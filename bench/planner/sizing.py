"""Turns projected costs into a deployment for each layout, and picks one."""

from bisect import bisect_left
from collections.abc import Iterator
from math import ceil

from msgspec import Struct

from bench.counts import format_bytes, format_count
from bench.planner import model, rates
from bench.planner.calibration import LAYOUTS, NARROW_SHARDS, WORKS, Calibration, Work
from bench.planner.demand import CPU_SHARE, Demand, demand_of, ranks_suffice, shape_of
from bench.planner.disk import LedgerDisk, ledger_disk
from bench.planner.growth import Capacity, Limit, fill_order, postgres_limit
from bench.planner.hosts import Hosts, Role, choose_hosts, hosts_of
from bench.planner.model import Range
from bench.planner.needs import Needs
from bench.planner.rates import PostgresWrites
from bench.planner.table import table_bytes
from shardboard.limits import MAX_SHARDS
from shardboard.types import Layout

MIN_NODES = 3

_SHARD_COUNTS = [count for power in range(MAX_SHARDS.bit_length()) if (count := 2**power) >= NARROW_SHARDS]


class Deployment(Struct, frozen=True, kw_only=True):
    layout: Layout
    shards: int
    nodes: int
    """Primaries."""
    board_bytes: float
    """With its open views."""
    redis_bytes: float
    """The board and the empty nodes."""
    node_bytes: float
    """For the fullest node, with headroom."""
    redis_busy_cores: float
    coordinator_cores: int
    postgres_cores: int | None
    table_bytes: Range | None
    """In each worker, once it is asked for exact ranks. None if the shards count them."""
    peak_per_s: dict[Work, float]
    """Each kind of call alone, on the machine that was calibrated."""
    peak_range_per_s: dict[Work, Range]
    postgres: PostgresWrites | None
    load_s: float
    rebuild_s: float
    move_block_s: float
    machines: dict[Role, Hosts]
    price: float | None
    unmet: list[str]


class Projection(Struct, frozen=True, kw_only=True):
    recommended: Layout
    layouts: dict[Layout, Deployment]
    ledger: LedgerDisk
    fills: list[Limit]
    """The parts of the recommended deployment, in the order in which they fill."""
    postgres_limit: Limit | None
    """Where one PostgreSQL server, of the type that lasts longest, no longer does."""
    unmet: list[str]
    """What the recommended deployment cannot do. Empty if it meets every need."""


def project(calibration: Calibration, needs: Needs) -> Projection:
    calibration.aged_for(needs.workload)  # It names the missing measurement better than a later failure.
    layouts = {layout: _deployment(calibration, needs, layout) for layout in LAYOUTS}
    allowed = [
        d for d in layouts.values() if ranks_suffice(needs, shape_of(calibration, needs, d.layout, d.shards))
    ]
    best = min(
        allowed, key=lambda d: (len(d.unmet), d.price or 0, d.nodes, d.coordinator_cores, d.redis_bytes)
    )

    def demand(grown: Needs) -> Demand:
        return demand_of(calibration, grown, best.layout, best.shards)

    on_postgres = needs.ledger == "postgresql"
    return Projection(
        recommended=best.layout,
        layouts=layouts,
        ledger=ledger_disk(calibration, needs),
        fills=fill_order(needs, demand, _capacity(needs, best)),
        postgres_limit=postgres_limit(needs, demand, calibration.machine.cores) if on_postgres else None,
        unmet=best.unmet,
    )


def _deployment(calibration: Calibration, needs: Needs, layout: Layout) -> Deployment:
    """The cheapest, and then the fewest shards, since every shard adds to the cost of a call."""
    counts = [needs.shards] if needs.shards else _SHARD_COUNTS
    demands = (demand_of(calibration, needs, layout, count) for count in counts)
    options = (_sized(calibration, needs, demand) for demand in demands)
    return min(options, key=lambda d: (len(d.unmet), d.price or 0))


def _sized(calibration: Calibration, needs: Needs, demand: Demand) -> Deployment:
    shape, workload = demand.shape, needs.workload
    machines: dict[Role, Hosts] = {}
    if needs.machines:
        machines["redis"], unmet = _redis_hosts(needs, demand)
        others, too_large = choose_hosts(needs, demand)
        machines, unmet, nodes = machines | others, unmet + too_large, machines["redis"].count
    else:
        nodes, unmet = _nodes(demand, needs.node_memory_bytes, "--node-gb")
    reads: list[Work] = [work for work in WORKS if work != "write"]
    peaks = {work: rates.read_cost(calibration, shape, workload, work).per_s for work in reads}
    ranges = {work: rates.read_per_s(calibration, shape, workload, work) for work in reads}
    peaks["write"] = rates.write_cost(calibration, shape, workload).per_s
    ranges["write"] = rates.write_per_s(calibration, shape, workload)
    return Deployment(
        layout=shape.layout,
        shards=shape.shards,
        nodes=nodes,
        board_bytes=demand.board_bytes,
        redis_bytes=demand.board_bytes + nodes * calibration.empty_node_bytes,
        node_bytes=demand.node_bytes(nodes),
        redis_busy_cores=demand.redis_busy_cores,
        coordinator_cores=max(1, ceil(demand.coordinator_cores)),
        postgres_cores=max(1, ceil(demand.postgres_cores)) if needs.ledger == "postgresql" else None,
        table_bytes=table_bytes(needs) if shape.has_table else None,
        peak_per_s=peaks,
        peak_range_per_s=ranges,
        postgres=rates.postgres_writes(calibration, shape, workload),
        load_s=needs.players / model.load_per_s(calibration, shape),
        rebuild_s=demand.rebuild_s,
        move_block_s=demand.move_block_s,
        machines=machines,
        price=sum(hosts.price for hosts in machines.values()) if machines else None,
        unmet=[*unmet, *_missed_goals(needs, demand)],
    )


def _redis_hosts(needs: Needs, demand: Demand) -> tuple[Hosts, list[str]]:
    """If no type has the memory, it takes the one that comes nearest."""
    options = []
    for name, machine in needs.machines.items():
        nodes, unmet = _nodes(demand, machine.memory_gb * 1e9, "any type in --machines has")
        lacking_bytes = max(0, demand.node_bytes(nodes) - machine.memory_gb * 1e9)
        options.append((lacking_bytes, hosts_of(needs, name, nodes), unmet))
    _, hosts, unmet = min(options, key=lambda option: (option[0], option[1].price, option[1].count))
    return hosts, unmet


def _nodes(demand: Demand, memory_bytes: float, limit: str) -> tuple[int, list[str]]:
    """The fewest primaries that are not overloaded. If there is no such number, also what overloads them."""

    def overloads(nodes: int) -> list[str]:
        found = []
        if demand.node_bytes(nodes) > memory_bytes:
            found.append(f"a node needs {format_bytes(demand.node_bytes(nodes))}, more than {limit}")
        if (busy := demand.node_busy(nodes)) > CPU_SHARE:
            found.append(f"a node would be {busy:.0%} busy, and the plan allows {CPU_SHARE:.0%}")
        return found

    # A shard is on one node, so more nodes than shards add nothing.
    nodes = MIN_NODES + bisect_left(
        range(MIN_NODES, demand.shape.shards), True, key=lambda n: not overloads(n)
    )
    return nodes, overloads(nodes)


def _missed_goals(needs: Needs, demand: Demand) -> Iterator[str]:
    if demand.move_block_s > needs.max_move_s:
        seconds = (
            f"{demand.move_block_s:,.0f}" if demand.move_block_s >= 100 else f"{demand.move_block_s:.3g}"
        )
        yield f"moving a shard blocks for {seconds} s, more than --max-move-seconds"
    if needs.writes_per_s > demand.write_limit_per_s:
        bound = "single writer" if needs.ledger == "sqlite" else "lock"
        yield (
            f"{format_count(needs.writes_per_s)} writes/s is more than the "
            f"{format_count(demand.write_limit_per_s)}/s expected through the board's {bound}, "
            "which more coordinators will not raise"
        )
    if needs.max_recovery_s is not None and demand.rebuild_s > needs.max_recovery_s:
        yield f"a rebuild takes {demand.rebuild_s / 60:,.2f} minutes, more than --max-recovery-minutes"
    if not ranks_suffice(needs, demand.shape):
        top = format_count(needs.exact_top)
        yield f"ranks below the top {top} are estimates; see --ranks and --distinct-scores"


def _capacity(needs: Needs, deployment: Deployment) -> Capacity:
    hosts = deployment.machines
    if not hosts:
        return Capacity(deployment.nodes, needs.node_memory_bytes, deployment.coordinator_cores, None)
    coordinators = hosts.get("coordinators", hosts["ledger"])
    return Capacity(
        deployment.nodes,
        needs.machines[hosts["redis"].type].memory_gb * 1e9,
        needs.machines[coordinators.type].cores * coordinators.count,
        needs.machines[hosts["ledger"].type],
    )
