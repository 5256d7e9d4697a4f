"""Turns projected costs into a deployment for each layout, and picks one."""

from math import ceil

from msgspec import Struct

from bench.counts import format_bytes, format_count
from bench.planner import model
from bench.planner.calibration import LAYOUTS, NARROW_SHARDS, WORKS, Calibration, Work
from bench.planner.model import Shape
from bench.population import ID_BYTES
from bench.sweep.results import ReadMode
from coordinator import Settings
from shardboard.limits import MAX_SHARDS
from shardboard.types import Layout

MIN_NODES = 3
CPU_SHARE = 0.5
"""How busy a core is planned to be. Delays climb steeply as it nears its peak."""

_SHARD_COUNTS = [count for power in range(MAX_SHARDS.bit_length()) if (count := 2**power) >= NARROW_SHARDS]
# The log is trimmed once it holds half as much again as its limit.
_LOG_CHANGES: int = Settings.model_fields["log_max_changes"].default * 3 // 2


class Needs(Struct, frozen=True, kw_only=True):
    players: int
    writes_per_s: int
    reads_per_s: int
    ranks: ReadMode
    shards: int | None
    exact_top: int
    id_bytes: int
    node_memory_bytes: int
    headroom_percent: int
    max_move_s: float
    retention_s: float


class Deployment(Struct, frozen=True, kw_only=True):
    layout: Layout
    shards: int
    nodes: int
    """Primaries."""
    board_bytes: float
    redis_bytes: float
    """The board and the empty nodes."""
    node_bytes: float
    """For the fullest node, with headroom."""
    redis_busy_cores: float
    coordinator_cores: int
    peak_per_s: dict[Work, float]
    """Each kind of call alone, on the machine that was calibrated."""
    load_s: float
    rebuild_s: float
    move_block_s: float
    unmet: list[str]


class LedgerDisk(Struct, frozen=True, kw_only=True):
    scores_bytes: float
    log_bytes: float
    events_bytes: float
    total_bytes: float
    """With headroom."""


class Projection(Struct, frozen=True, kw_only=True):
    recommended: Layout
    layouts: dict[Layout, Deployment]
    ledger: LedgerDisk
    unmet: list[str]
    """What the recommended deployment cannot do. Empty if it meets every need."""


def project(calibration: Calibration, needs: Needs) -> Projection:
    layouts = {layout: _deployment(calibration, needs, layout) for layout in LAYOUTS}
    allowed = [option for option in layouts.values() if _ranks_suffice(needs, option.layout)]
    best = min(allowed, key=lambda d: (len(d.unmet), d.nodes, d.coordinator_cores, d.redis_bytes))
    return Projection(
        recommended=best.layout, layouts=layouts, ledger=ledger_disk(calibration, needs), unmet=best.unmet
    )


def write_ceiling_per_s(calibration: Calibration, layout: Layout) -> float:
    measured = calibration.layouts[layout]
    return max(measured.batch_writes_per_s, measured.narrow["write"].per_s)


def ledger_disk(calibration: Calibration, needs: Needs) -> LedgerDisk:
    sizes, longer = calibration.ledger, needs.id_bytes - ID_BYTES
    scores = needs.players * (sizes.score_bytes + longer)
    log = (_LOG_CHANGES if needs.writes_per_s else min(_LOG_CHANGES, needs.players)) * (
        sizes.change_bytes + longer
    )
    # An event's player is in its row and in the index by age.
    events = needs.writes_per_s * needs.retention_s * (sizes.event_bytes + 2 * longer)
    total = (scores + log + events) * (1 + needs.headroom_percent / 100)
    return LedgerDisk(scores_bytes=scores, log_bytes=log, events_bytes=events, total_bytes=total)


def _ranks_suffice(needs: Needs, layout: Layout) -> bool:
    return layout != "tiered" or needs.ranks == "approx" or needs.players <= needs.exact_top


def _deployment(calibration: Calibration, needs: Needs, layout: Layout) -> Deployment:
    """The fewest shards that do, since every shard adds to the cost of a call."""
    counts = [needs.shards] if needs.shards else _SHARD_COUNTS
    return min((_sized(calibration, needs, layout, count) for count in counts), key=lambda d: len(d.unmet))


def _sized(calibration: Calibration, needs: Needs, layout: Layout, shards: int) -> Deployment:
    shape = Shape(
        layout=layout,
        players=needs.players,
        shards=shards,
        exact_top=needs.exact_top,
        id_bytes=needs.id_bytes,
    )
    costs = {work: model.call_cost(calibration, shape, work) for work in WORKS}
    read = costs["exact" if needs.ranks == "exact" and _ranks_suffice(needs, layout) else "estimate"]
    traffic = [(needs.reads_per_s / 1e6, read), (needs.writes_per_s / 1e6, costs["write"])]
    redis_cores = sum(rate * cost.redis_cpu_us for rate, cost in traffic)
    coordinator_cores = sum(rate * cost.coordinator_cpu_us for rate, cost in traffic)
    board_bytes = model.redis_bytes(calibration, shape)
    move_block_s = model.move_block_s(calibration, shape)

    def node_bytes(nodes: int) -> float:
        fullest = board_bytes * ceil(shards / nodes) / shards
        return (calibration.empty_node_bytes + fullest) * (1 + needs.headroom_percent / 100)

    def overloads(nodes: int) -> list[str]:
        found = []
        if node_bytes(nodes) > needs.node_memory_bytes:
            found.append(f"a node needs {format_bytes(node_bytes(nodes))}, more than --node-gb")
        if (busy := redis_cores * ceil(shards / nodes) / shards) > CPU_SHARE:
            found.append(f"a node would be {busy:.0%} busy, and the plan allows {CPU_SHARE:.0%}")
        return found

    # A shard is on one node, so more nodes than shards add nothing.
    nodes = min(range(MIN_NODES, max(MIN_NODES, shards) + 1), key=lambda count: len(overloads(count)))
    if overloads(nodes):
        nodes = max(MIN_NODES, shards)
    unmet = overloads(nodes)
    if move_block_s > needs.max_move_s:
        unmet.append(f"moving a shard blocks for {move_block_s:.3g} s, more than --max-move-seconds")
    if needs.writes_per_s > (ceiling := write_ceiling_per_s(calibration, layout)):
        unmet.append(
            f"{format_count(needs.writes_per_s)} writes/s is more than the {format_count(ceiling)}/s "
            "measured through the board's single writer, which more coordinators will not raise"
        )
    if not _ranks_suffice(needs, layout):
        unmet.append(f"ranks below the top {format_count(needs.exact_top)} are estimates; see --ranks")
    return Deployment(
        layout=layout,
        shards=shards,
        nodes=nodes,
        board_bytes=board_bytes,
        redis_bytes=board_bytes + nodes * calibration.empty_node_bytes,
        node_bytes=node_bytes(nodes),
        redis_busy_cores=redis_cores,
        coordinator_cores=max(1, ceil(coordinator_cores / CPU_SHARE)),
        peak_per_s={work: cost.per_s for work, cost in costs.items()},
        load_s=needs.players / model.load_per_s(calibration, shape),
        rebuild_s=model.rebuild_s(calibration, shape),
        move_block_s=move_block_s,
        unmet=unmet,
    )
