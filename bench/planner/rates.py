"""Projects the rates and the CPU time of calls. Rates are ranges, since their measurements vary."""

from itertools import product
from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from bench.planner import model
from bench.planner.calibration import NARROW_SHARDS, AgedCalibration, Calibration, Work, Workload, WriteRound
from bench.planner.model import Range, Shape
from bench.planner.table import table_rounds
from bench.sweep.results import Cost
from coordinator.ledger.sqlite.ledger import WRITER_CACHE_KIB


class PostgresWrites(Struct, frozen=True, kw_only=True):
    cpu_us: Range
    locked_share: Range
    lock_limit_per_s: Range | None
    """The rate at which the board's lock would never be free, if commits stayed the same size."""


def read_cost(calibration: Calibration, shape: Shape, workload: Workload, work: Work) -> Cost:
    if work == "exact" and shape.has_table:
        costs = _table_costs(calibration, shape, workload)
        return _blend(costs[0], costs[-1], 1 / 2)
    return model.call_cost(calibration, shape, work)


def read_per_s(calibration: Calibration, shape: Shape, workload: Workload, work: Work) -> Range:
    """From the worst round, slowed by the larger board, to the best round, not slowed."""
    if work == "exact" and shape.has_table:
        return Range.of(cost.per_s for cost in _table_costs(calibration, shape, workload))
    measured = calibration.layouts[shape.layout]
    first = measured.narrow[work].per_s
    spread = Range.of(rate / first for rate in (first, *measured.read_rounds_per_s.get(work, ())))
    small = replace(shape, players=calibration.players)
    rates = Range.of(model.call_cost(calibration, size, work).per_s for size in (shape, small))
    return Range(low=spread.low * rates.low, high=spread.high * rates.high)


def write_per_s(calibration: Calibration, shape: Shape, workload: Workload) -> Range:
    """Through one coordinator worker, from the worst round to the best, as for reads."""
    if not (aged := calibration.aged_for(workload)):
        measured = calibration.layouts[shape.layout]
        return Range.of([measured.batch_writes_per_s, model.call_cost(calibration, shape, "write").per_s])
    costs = _write_costs(calibration, aged, shape)
    return Range.of(cost.per_s for cost in costs + [model.deepened(c, aged.players, shape) for c in costs])


def write_cost(calibration: Calibration, shape: Shape, workload: Workload) -> Cost:
    """The middle round's rate, and the CPU time of the dearest round."""
    fresh = model.call_cost(calibration, shape, "write")
    if not (aged := calibration.aged_for(workload)):
        return fresh
    costs = [model.deepened(cost, aged.players, shape) for cost in _write_costs(calibration, aged, shape)]
    narrow = model.call_cost(calibration, replace(shape, shards=NARROW_SHARDS), "write")
    # The aged board had one shard count, so what more shards add comes from the fresh board.
    more_redis_us = workload.copies * max(0, fresh.redis_cpu_us - narrow.redis_cpu_us)
    more_coordinator_us = workload.copies * max(0, fresh.coordinator_cpu_us - narrow.coordinator_cpu_us)
    return Cost(
        per_s=median(cost.per_s for cost in costs),
        redis_cpu_us=max(cost.redis_cpu_us for cost in costs) + more_redis_us,
        coordinator_cpu_us=max(cost.coordinator_cpu_us for cost in costs) + more_coordinator_us,
        client_cpu_us=max(cost.client_cpu_us for cost in costs),
    )


def postgres_writes(calibration: Calibration, shape: Shape, workload: Workload) -> PostgresWrites | None:
    if workload.ledger != "postgresql":
        return None
    rounds = _rounds(calibration, shape, workload)
    limits = [1e6 / each.locked_us for each in rounds if each.locked_us]
    return PostgresWrites(
        cpu_us=Range.of(each.postgres_cpu_us for each in rounds),
        locked_share=Range.of(each.locked_share for each in rounds),
        lock_limit_per_s=Range.of(limits) if limits else None,
    )


def rebuild_s(calibration: Calibration, shape: Shape, workload: Workload, scores: int) -> float:
    if aged := calibration.aged_for(workload):
        return scores / model.deepened(aged.layouts[shape.layout].rebuild, aged.players, shape).per_s
    return model.rebuild_s(calibration, shape)


def _table_costs(calibration: Calibration, shape: Shape, workload: Workload) -> list[Cost]:
    """Slowest first. Redis only looks a score up, so more shards add what they add to an estimate."""
    wide = model.call_cost(calibration, shape, "estimate")
    narrow = calibration.layouts[shape.layout].narrow["estimate"]
    costs = (
        Cost(
            per_s=1 / (1 / cost.per_s + 1 / wide.per_s - 1 / narrow.per_s),
            redis_cpu_us=cost.redis_cpu_us + wide.redis_cpu_us - narrow.redis_cpu_us,
            coordinator_cpu_us=cost.coordinator_cpu_us + wide.coordinator_cpu_us - narrow.coordinator_cpu_us,
            client_cpu_us=cost.client_cpu_us,
        )
        for cost in table_rounds(calibration, shape.layout, workload)
    )
    return sorted(costs, key=lambda cost: cost.per_s)


def _write_costs(calibration: Calibration, aged: AgedCalibration, shape: Shape) -> list[Cost]:
    """Each warm round mixed with each cold one, by the share of the ledger that no cache holds.

    At worst only SQLite's own cache holds any. At best, so does all the memory that Redis leaves.
    """
    measured = aged.layouts[shape.layout]
    if not measured.cold_rounds:
        return [each.cost for each in measured.rounds]
    own_bytes = 1024 * WRITER_CACHE_KIB
    free_bytes = calibration.machine.memory_bytes - model.redis_bytes(calibration, shape) - shape.view_bytes
    caches = own_bytes, max(own_bytes, free_bytes)
    return [
        _blend(warm.cost, cold.cost, 1 - cached / max(cached, shape.ledger_bytes))
        for warm, cold, cached in product(measured.rounds, measured.cold_rounds, caches)
    ]


def _blend(first: Cost, second: Cost, share: float) -> Cost:
    """The mean call, if `share` of the calls are like `second`. Times add up, and rates do not."""

    def mean(of_first: float, of_second: float) -> float:
        return of_first + share * (of_second - of_first)

    return Cost(
        per_s=first.per_s / mean(1, first.per_s / second.per_s),
        redis_cpu_us=mean(first.redis_cpu_us, second.redis_cpu_us),
        coordinator_cpu_us=mean(first.coordinator_cpu_us, second.coordinator_cpu_us),
        client_cpu_us=mean(first.client_cpu_us, second.client_cpu_us),
    )


def _rounds(calibration: Calibration, shape: Shape, workload: Workload) -> list[WriteRound]:
    aged = calibration.aged_for(workload)
    return aged.layouts[shape.layout].rounds if aged else []
