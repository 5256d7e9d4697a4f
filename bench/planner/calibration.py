"""What a calibration measured. A saved calibration is these structs as JSON, and holds no projection."""

from pathlib import Path
from typing import Annotated, Literal, TypeAlias, TypeVar, get_args

import msgspec
from msgspec import Meta, Struct

from bench.machine import Machine
from bench.population import Distribution
from bench.sweep.results import Cost, Positive
from coordinator.cli.common import CommandError, counted
from shardboard.types import Layout

T = TypeVar("T")
Count: TypeAlias = Annotated[int, Meta(gt=0)]
Amount: TypeAlias = Annotated[float, Meta(ge=0)]
LedgerKind: TypeAlias = Literal["sqlite", "postgresql"]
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
    scattered_score_bytes: Positive | None = None
    """A score when players arrive in random order, which leaves pages part empty."""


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
    """Single calls at `NARROW_SHARDS`, like everything above. The shards count the exact ranks."""
    wide: dict[Work, Cost]
    """The same calls at `WIDE_SHARDS`."""
    batch_writes_per_s: Positive
    read_rounds_per_s: dict[Work, list[Positive]] = {}
    """More readings of the rates in `narrow`, which show how much they vary."""


class Workload(Struct, frozen=True, kw_only=True):
    """What decides the cost of a write, apart from the layout."""

    ledger: LedgerKind = "sqlite"
    windows: int = 0
    segments: tuple[int, ...] = ()
    """How many values each segment key has, fewest first."""

    @property
    def copies(self) -> int:
        """How many standings one event changes."""
        return (1 + self.windows) * (1 + len(self.segments))


class WriteRound(Struct, frozen=True, kw_only=True):
    """One timed round of single writes. On SQLite, all but `cost` are zero."""

    cost: Cost
    postgres_cpu_us: Amount = 0
    locked_us: Amount = 0
    """For each write, how long the board's lock was held."""
    locked_share: Amount = 0


class AgedLayout(Struct, frozen=True, kw_only=True):
    rounds: Annotated[list[WriteRound], Meta(min_length=1)]
    rebuild: Cost
    """For one score, of the board or of a view."""
    cold_rounds: list[WriteRound] = []
    """With the ledger in no cache. Only on SQLite, and where the system can drop a file from its cache."""
    table_rounds: list[Cost] = []
    """Exact ranks from the table of counts, if the board got one."""


class AgedCalibration(Struct, frozen=True, kw_only=True):
    """One workload, on a ledger that is full of events and is expiring them."""

    workload: Workload
    players: Count
    events: Count
    member_bytes: Amount
    """The record of one player's segments in one window."""
    archive_bytes: Amount
    """What archiving adds to one score."""
    layouts: dict[Layout, AgedLayout]

    def __post_init__(self) -> None:
        if len(self.layouts) < len(LAYOUTS):
            raise ValueError("a layout is missing")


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
    aged: list[AgedCalibration] = []
    """Empty in a file from version 0.1.0."""
    postgres_ledger: LedgerSizes | None = None

    def __post_init__(self) -> None:
        costs = [calls for layout in self.layouts.values() for calls in (layout.narrow, layout.wide)]
        if len(self.layouts) < len(LAYOUTS) or any(len(calls) < len(WORKS) for calls in costs):
            raise ValueError("a layout or a kind of call is missing")

    def aged_for(self, workload: Workload) -> AgedCalibration | None:
        """None if the question is one that a calibration without `aged` can answer."""
        for aged in self.aged:
            if aged.workload == workload:
                return aged
        if workload == Workload():
            return None
        raise CommandError(
            f"this calibration did not measure writes {describe(workload)}: "
            "run the same command with --save in place of --calibration"
        )

    def sizes_on(self, ledger: LedgerKind) -> LedgerSizes:
        if sizes := self.ledger if ledger == "sqlite" else self.postgres_ledger:
            return sizes
        raise CommandError("this calibration did not measure PostgreSQL's disk: make one with --save")


def describe(workload: Workload) -> str:
    views = [counted(workload.windows, "window")] if workload.windows else []
    if workload.segments:
        views.append(f"segment keys of {', '.join(map(str, workload.segments))} values")
    ledger = "SQLite" if workload.ledger == "sqlite" else "PostgreSQL"
    return f"on {ledger} with {' and '.join(views) or 'no windows or segments'}"


def read_json(path: Path, kind: type[T], what: str) -> T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise CommandError(f"{path} is not {what}: {error}") from None
