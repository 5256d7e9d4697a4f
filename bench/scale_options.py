"""What a run of `scale` was asked to do. It is saved with the results."""

from msgspec import Struct

from bench.population import Distribution
from shardboard.types import Layout


class ScaleOptions(Struct, frozen=True, kw_only=True):
    players: int
    layout: Layout
    shards: int
    exact_top: int
    distribution: Distribution
    seconds: float
    workers: int
    moves: bool
    baseline: str | None
    events: int
    sustained_seconds: float
    busy_writes: int
    peak: dict[str, float]
    warm_up_s: float | None
    rebuild: bool

    @property
    def reads_under_writes(self) -> bool:
        """A tiered board lists only its leaders, and a range board's counts waver as players change band."""
        return self.layout == "hash"
