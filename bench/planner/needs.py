"""What the user asks of a deployment."""

from typing import Literal, Self, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from bench.planner.calibration import LedgerKind, Workload
from bench.planner.machines import MachineType
from bench.sweep.results import ReadMode

WindowKind: TypeAlias = Literal["daily", "weekly", "monthly", "season"]


class Needs(Struct, frozen=True, kw_only=True):
    players: int
    writes_per_s: float
    reads_per_s: float
    ranks: ReadMode
    shards: int | None
    exact_top: int
    id_bytes: int
    node_memory_bytes: int
    headroom_percent: int
    max_move_s: float
    retention_s: float
    windows: dict[WindowKind, int] = {}
    """How many players score in one window of each kind."""
    segments: dict[str, int] = {}
    """How many values each key has."""
    ledger: LedgerKind = "sqlite"
    growth_percent: float = 0
    """A month, compounded."""
    max_recovery_s: float | None = None
    machines: dict[str, MachineType] = {}
    distinct_scores: int | None = None
    """With their tie-breakers. None is one for each player."""

    @property
    def workload(self) -> Workload:
        segments = tuple(sorted(self.segments.values()))
        return Workload(ledger=self.ledger, windows=len(self.windows), segments=segments)

    @property
    def standings(self) -> list[tuple[int, int]]:
        """The board and its open views, as (how many of them, the players in each)."""
        found = []
        for players in (self.players, *self.windows.values()):
            counts = [min(values, players) for values in (1, *self.segments.values())]
            found += [(count, round(players / count)) for count in counts]
        return found

    @property
    def scores(self) -> int:
        """In the board and its open views."""
        return (self.players + sum(self.windows.values())) * (1 + len(self.segments))

    def grown(self, factor: float) -> Self:
        """Traffic, distinct scores and the windows' players grow in step with the board."""
        return replace(
            self,
            players=max(1, round(self.players * factor)),
            distinct_scores=self.distinct_scores and max(1, round(self.distinct_scores * factor)),
            writes_per_s=self.writes_per_s * factor,
            reads_per_s=self.reads_per_s * factor,
            windows={kind: max(1, round(players * factor)) for kind, players in self.windows.items()},
        )
