"""What a calibration measured. A saved calibration is these structs as JSON, and holds no projection."""

from pathlib import Path
from typing import Annotated, Literal, TypeAlias, TypeVar, get_args

import msgspec
from msgspec import Meta, Struct

from bench.machine import Machine
from bench.population import Distribution
from bench.sweep.results import Cost, Positive
from coordinator.cli.common import CommandError
from shardboard.types import Layout

T = TypeVar("T")
Count: TypeAlias = Annotated[int, Meta(gt=0)]
Work: TypeAlias = Literal["exact", "estimate", "write"]

LAYOUTS: tuple[Layout, ...] = get_args(Layout)
WORKS: tuple[Work, ...] = get_args(Work)
NARROW_SHARDS, WIDE_SHARDS = 16, 64


class SortedCurve(Struct, frozen=True, kw_only=True):
    """A sorted set's bytes per member, in equal steps from just over `members` to twice that."""

    members: Count
    bytes_per_member: Annotated[list[Positive], Meta(min_length=1)]


class LedgerSizes(Struct, frozen=True, kw_only=True):
    score_bytes: Positive
    change_bytes: Positive
    event_bytes: Positive


class Move(Struct, frozen=True, kw_only=True):
    """DUMP and then RESTORE of one shard's sorted set, which is the work that MIGRATE does."""

    members: Count
    seconds: Positive


class LayoutCalibration(Struct, frozen=True, kw_only=True):
    redis_bytes: Positive
    sorted_members: list[Count]
    """The size of each shard's sorted set when `redis_bytes` was read."""
    load: Cost
    rebuild: Cost
    move: Move
    narrow: dict[Work, Cost]
    """Single calls at `NARROW_SHARDS`, like everything above."""
    wide: dict[Work, Cost]
    """The same calls at `WIDE_SHARDS`."""
    batch_writes_per_s: Positive


class Calibration(Struct, frozen=True, kw_only=True):
    format: Literal[1]
    started_at: str
    machine: Machine
    players: Count
    distribution: Distribution
    empty_node_bytes: Positive
    curve: SortedCurve
    ledger: LedgerSizes
    layouts: dict[Layout, LayoutCalibration]

    def __post_init__(self) -> None:
        costs = [calls for layout in self.layouts.values() for calls in (layout.narrow, layout.wide)]
        if len(self.layouts) < len(LAYOUTS) or any(len(calls) < len(WORKS) for calls in costs):
            raise ValueError("a layout or a kind of call is missing")


def read_json(path: Path, kind: type[T], what: str) -> T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise CommandError(f"{path} is not {what}: {error}") from None
