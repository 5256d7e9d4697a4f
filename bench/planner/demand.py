"""What a board asks of each part of a deployment, before any machine is chosen."""

from math import ceil

from msgspec import Struct
from msgspec.structs import replace

from bench.planner import model, rates
from bench.planner.calibration import Calibration
from bench.planner.disk import ledger_disk
from bench.planner.model import Shape
from bench.planner.needs import Needs
from bench.planner.table import has_table
from coordinator import Settings
from shardboard.types import Layout

CPU_SHARE = 0.5
"""How busy a core is planned to be. Delays climb steeply as it nears its peak."""

_UNSHARDED_PLAYERS: int = Settings.model_fields["view_shard_players"].default


class Demand(Struct, frozen=True, kw_only=True):
    shape: Shape
    board_bytes: float
    """With its open views."""
    empty_node_bytes: float
    headroom: float
    redis_busy_cores: float
    coordinator_cores: float
    """To provide, as are `postgres_cores` and `disk_bytes`."""
    postgres_cores: float
    disk_bytes: float
    write_limit_per_s: float
    """What the ledger can take, however many coordinators there are."""
    move_block_s: float
    rebuild_s: float

    def node_bytes(self, nodes: int) -> float:
        return (self.empty_node_bytes + self.board_bytes * self._fullest(nodes)) * self.headroom

    def node_busy(self, nodes: int) -> float:
        return self.redis_busy_cores * self._fullest(nodes)

    def _fullest(self, nodes: int) -> float:
        return ceil(self.shape.shards / nodes) / self.shape.shards


def ranks_suffice(needs: Needs, shape: Shape) -> bool:
    is_all_exact = shape.layout != "tiered" or shape.has_table or needs.players <= needs.exact_top
    return is_all_exact or needs.ranks == "approx"


def shape_of(calibration: Calibration, needs: Needs, layout: Layout, shards: int) -> Shape:
    disk = ledger_disk(calibration, needs)
    shape = Shape(
        layout=layout,
        players=needs.players,
        shards=shards,
        exact_top=needs.exact_top,
        id_bytes=needs.id_bytes,
        has_table=has_table(calibration, needs, layout),
        ledger_bytes=disk.scores_bytes + disk.events_bytes,
    )
    return replace(shape, view_bytes=_view_bytes(calibration, needs, shape))


def demand_of(calibration: Calibration, needs: Needs, layout: Layout, shards: int) -> Demand:
    shape = shape_of(calibration, needs, layout, shards)
    workload, exact = needs.workload, needs.ranks == "exact" and ranks_suffice(needs, shape)
    read = rates.read_cost(calibration, shape, workload, "exact" if exact else "estimate")
    write = rates.write_cost(calibration, shape, workload)
    reads, writes = needs.reads_per_s / 1e6, needs.writes_per_s / 1e6
    write_cores = writes * write.coordinator_cpu_us / CPU_SHARE
    postgres_cores, limit_per_s = 0.0, rates.write_per_s(calibration, shape, workload).low
    if postgres := rates.postgres_writes(calibration, shape, workload):
        postgres_cores = writes * postgres.cpu_us.high / CPU_SHARE
        # A worker waits for PostgreSQL, so it reaches its peak rate before its core is busy.
        write_cores = max(write_cores, needs.writes_per_s / limit_per_s / CPU_SHARE)
        if postgres.lock_limit_per_s:
            limit_per_s = postgres.lock_limit_per_s.low
    elif not calibration.aged_for(workload):
        limit_per_s = write_ceiling_per_s(calibration, needs, layout)
    return Demand(
        shape=shape,
        board_bytes=model.redis_bytes(calibration, shape) + shape.view_bytes,
        empty_node_bytes=calibration.empty_node_bytes,
        headroom=1 + needs.headroom_percent / 100,
        redis_busy_cores=reads * read.redis_cpu_us + writes * write.redis_cpu_us,
        coordinator_cores=reads * read.coordinator_cpu_us / CPU_SHARE + write_cores,
        postgres_cores=postgres_cores,
        disk_bytes=ledger_disk(calibration, needs).total_bytes,
        write_limit_per_s=limit_per_s,
        move_block_s=model.move_block_s(calibration, shape),
        rebuild_s=rates.rebuild_s(calibration, shape, workload, needs.scores),
    )


def write_ceiling_per_s(calibration: Calibration, needs: Needs, layout: Layout) -> float:
    """As measured through one coordinator worker: the worst warm round on the aged ledger, if any."""
    if aged := calibration.aged_for(needs.workload):
        return min(each.cost.per_s for each in aged.layouts[layout].rounds)
    measured = calibration.layouts[layout]
    return max(measured.batch_writes_per_s, measured.narrow["write"].per_s)


def _view_bytes(calibration: Calibration, needs: Needs, shape: Shape) -> float:
    total = 0.0
    for count, players in needs.standings[1:]:
        view = replace(shape, players=players)
        if players <= _UNSHARDED_PLAYERS:
            view = replace(view, layout="hash", shards=1)
        total += count * model.redis_bytes(calibration, view)
    return total
