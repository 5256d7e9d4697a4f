"""Projects a calibration to a board of another size and shape. docs/guides/capacity.md gives the reasons."""

from collections.abc import Iterable
from math import ceil, log2
from typing import Self

from msgspec import Struct

from bench.planner.calibration import NARROW_SHARDS, WIDE_SHARDS, Calibration, SortedCurve, Work
from bench.population import ID_BYTES
from bench.sweep.results import Cost
from shardboard.types import Layout
from sharding.generation import KEY_FORMAT, Generation
from sharding.tiered import leaders_per_shard


class Range(Struct, frozen=True, kw_only=True):
    low: float
    high: float

    @classmethod
    def of(cls, figures: Iterable[float]) -> Self:
        ordered = sorted(figures)
        return cls(low=ordered[0], high=ordered[-1])


class Shape(Struct, frozen=True, kw_only=True):
    layout: Layout
    players: int
    shards: int
    exact_top: int
    id_bytes: int = ID_BYTES
    has_table: bool = False
    """Whether a table of counts answers its exact ranks."""
    ledger_bytes: float = 0
    """The part of the ledger that writes touch at random: the scores and the retained events."""
    view_bytes: float = 0
    """Redis's memory for the board's open views."""

    @property
    def sorted_members(self) -> float:
        """In one shard. A tiered shard's leaders do not grow with the board."""
        share = self.players / self.shards
        if self.layout != "tiered":
            return share
        tags = ("",) * self.shards
        generation = Generation(
            format=KEY_FORMAT, id="", layout="tiered", tags=tags, exact_top=self.exact_top
        )
        return min(share, leaders_per_shard(generation))


def sorted_bytes(curve: SortedCurve, members: float) -> float:
    """Reads the curve where the set's hash table is as full as that of a set of `members`."""
    growth = 2 ** (log2(members / curve.members) % 1) - 1
    # No growth is a table that is exactly full, which is the curve's last step.
    return members * curve.bytes_per_member[ceil(growth * len(curve.bytes_per_member)) - 1]


def redis_bytes(calibration: Calibration, shape: Shape) -> float:
    """What the board adds to the primaries' used_memory."""
    curve, hashed = calibration.curve, calibration.layouts["hash"]
    # MEMORY USAGE, which drew the curve, is off by some bytes a member. A hash board shows how many.
    drawn_bytes = sum(sorted_bytes(curve, members) for members in hashed.sorted_members)
    correction = (hashed.redis_bytes - drawn_bytes) / sum(hashed.sorted_members)

    def set_bytes(members: float) -> float:
        return sorted_bytes(curve, members) + members * correction

    longer = shape.id_bytes - ID_BYTES
    total = shape.shards * (set_bytes(shape.sorted_members) + shape.sorted_members * longer)
    if shape.layout != "hash":
        # Buckets keep one mean size as they multiply, so their overhead is the same for each player.
        measured = calibration.layouts[shape.layout]
        packed_bytes = measured.redis_bytes - sum(map(set_bytes, measured.sorted_members))
        total += shape.players * (packed_bytes / calibration.players + longer)
    return total


def call_cost(calibration: Calibration, shape: Shape, work: Work) -> Cost:
    """One single call. Its `per_s` is the peak on the machine that was calibrated, with one client."""
    measured = calibration.layouts[shape.layout]
    narrow, wide = measured.narrow[work], measured.wide[work]
    widening = max(0, shape.shards - NARROW_SHARDS) / (WIDE_SHARDS - NARROW_SHARDS)

    def widened(narrow_value: float, wide_value: float) -> float:
        return narrow_value + widening * max(0, wide_value - narrow_value)  # a fall can only be noise

    cost = Cost(
        per_s=1 / widened(1 / narrow.per_s, 1 / wide.per_s),
        redis_cpu_us=widened(narrow.redis_cpu_us, wide.redis_cpu_us),
        coordinator_cpu_us=widened(narrow.coordinator_cpu_us, wide.coordinator_cpu_us),
        client_cpu_us=narrow.client_cpu_us,
    )
    # An estimate looks a score up in a hash table, and never walks a skip list.
    return cost if work == "estimate" else deepened(cost, calibration.players, shape)


def load_per_s(calibration: Calibration, shape: Shape) -> float:
    return deepened(calibration.layouts[shape.layout].load, calibration.players, shape).per_s


def rebuild_s(calibration: Calibration, shape: Shape) -> float:
    return (
        shape.players / deepened(calibration.layouts[shape.layout].rebuild, calibration.players, shape).per_s
    )


def move_block_s(calibration: Calibration, shape: Shape) -> float:
    """MIGRATE blocks for one key at a time, and a shard's largest key is its sorted set."""
    move = calibration.layouts[shape.layout].move
    return move.seconds * shape.sorted_members / move.members


def deepened(cost: Cost, measured_players: int, shape: Shape) -> Cost:
    """Redis's part grows with the height of a skip list, and the rate falls as the total CPU time rises."""
    if shape.layout == "tiered":
        return cost
    depth = log2(2 + shape.players / shape.shards) / log2(2 + measured_players / shape.shards)
    total_us = cost.redis_cpu_us + cost.coordinator_cpu_us + cost.client_cpu_us
    slowdown = 1 + (depth - 1) * cost.redis_cpu_us / total_us if total_us else 1
    return Cost(
        per_s=cost.per_s / slowdown,
        redis_cpu_us=cost.redis_cpu_us * depth,
        coordinator_cpu_us=cost.coordinator_cpu_us,
        client_cpu_us=cost.client_cpu_us,
    )
