"""Projects the rates and the CPU time of calls. Rates are ranges, since their measurements vary."""

from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from bench.planner import model
from bench.planner.calibration import NARROW_SHARDS, Calibration, Work, Workload, WriteRound
from bench.planner.model import Range, Shape
from bench.sweep.results import Cost


class PostgresWrites(Struct, frozen=True, kw_only=True):
    cpu_us: Range
    locked_share: Range
    lock_limit_per_s: Range | None
    """The rate at which the board's lock would never be free, if commits stayed the same size."""


def read_per_s(calibration: Calibration, shape: Shape, work: Work) -> Range:
    """From the worst round, slowed by the larger board, to the best round, not slowed."""
    measured = calibration.layouts[shape.layout]
    first = measured.narrow[work].per_s
    spread = Range.of(rate / first for rate in (first, *measured.read_rounds_per_s.get(work, ())))
    small = replace(shape, players=calibration.players)
    rates = Range.of(model.call_cost(calibration, size, work).per_s for size in (shape, small))
    return Range(low=spread.low * rates.low, high=spread.high * rates.high)


def write_per_s(calibration: Calibration, shape: Shape, workload: Workload) -> Range:
    """Through one coordinator worker, from the worst round to the best, as for reads."""
    if not (rounds := _rounds(calibration, shape, workload)):
        measured = calibration.layouts[shape.layout]
        return Range.of([measured.batch_writes_per_s, model.call_cost(calibration, shape, "write").per_s])
    costs = [each.cost for each in rounds]
    return Range.of(cost.per_s for cost in costs + [model.deepened(c, calibration, shape) for c in costs])


def write_cost(calibration: Calibration, shape: Shape, workload: Workload) -> Cost:
    """The middle round's rate, and the CPU time of the dearest round."""
    fresh = model.call_cost(calibration, shape, "write")
    if not (rounds := _rounds(calibration, shape, workload)):
        return fresh
    costs = [model.deepened(each.cost, calibration, shape) for each in rounds]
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
        return scores / model.deepened(aged.layouts[shape.layout].rebuild, calibration, shape).per_s
    return model.rebuild_s(calibration, shape)


def _rounds(calibration: Calibration, shape: Shape, workload: Workload) -> list[WriteRound]:
    aged = calibration.aged_for(workload)
    return aged.layouts[shape.layout].rounds if aged else []
