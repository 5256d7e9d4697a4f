"""What a sweep records. Its JSON file is these structs, field for field."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from bench.machine import Machine
from bench.measure import Latency
from bench.population import Distribution
from shardboard.types import Layout

ReadMode: TypeAlias = Literal["exact", "approx"]
Positive: TypeAlias = Annotated[float, Meta(gt=0)]


class Case(Struct, frozen=True, kw_only=True):
    layout: Layout
    shards: int
    players: int
    distribution: Distribution


class Mix(Struct, frozen=True, kw_only=True):
    write_percent: int
    read_mode: ReadMode | None
    """None when every call is a write."""

    def __str__(self) -> str:
        if self.read_mode is None:
            return "writes"
        reads = "exact ranks" if self.read_mode == "exact" else "estimates"
        return f"{reads}, {self.write_percent}% writes" if self.write_percent else reads


class Cost(Struct, frozen=True, kw_only=True):
    """A rate, and the CPU time that each side spent on one operation at that rate."""

    per_s: Positive
    redis_cpu_us: float
    coordinator_cpu_us: float
    client_cpu_us: float


class MixResult(Struct, frozen=True, kw_only=True):
    mix: Mix
    peak: Cost
    at_half_peak: Latency
    checked_answers: int


class CaseResult(Struct, frozen=True, kw_only=True):
    case: Case
    load: Cost
    redis_bytes_per_player: float
    mixes: list[MixResult]


class Sweep(Struct, frozen=True, kw_only=True):
    command: str
    started_at: str
    machine: Machine
    local_redis: bool
    callers: int
    seconds: float
    planned_cases: int
    """More than there are `cases` if the sweep was cut short."""
    cases: list[CaseResult]

    @property
    def checked_answers(self) -> int:
        return sum(mix.checked_answers for case in self.cases for mix in case.mixes)
