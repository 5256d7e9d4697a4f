"""Whether a planned board gets a table of counts, and the memory that it takes in each worker."""

from bench.planner.calibration import Calibration, Workload
from bench.planner.model import Range
from bench.planner.needs import Needs
from bench.sweep.results import Cost
from coordinator import Settings
from histogram.counts import MAX_TOTAL
from shardboard.types import Layout

_MAX_KEYS: int = Settings.model_fields["max_counted_keys"].default
_KEY_BYTES = 12
_WITH_RECENT_CHANGES = 8 / 7
_WHILE_MERGING = 3


def table_rounds(calibration: Calibration, layout: Layout, workload: Workload) -> list[Cost]:
    aged = calibration.aged_for(workload)
    return aged.layouts[layout].table_rounds if aged else []


def has_table(calibration: Calibration, needs: Needs, layout: Layout) -> bool:
    """A plan does not count on a table that its calibration did not measure."""
    if layout == "hash" and needs.shards == 1:
        return False
    return table_share(needs) <= 1 and bool(table_rounds(calibration, layout, needs.workload))


def table_share(needs: Needs) -> float:
    """How much of its limits the table takes."""
    return max(_keys(needs) * _WITH_RECENT_CHANGES / _MAX_KEYS, needs.players / (MAX_TOTAL // 2))


def table_bytes(needs: Needs) -> Range:
    """From a table at rest to one that is being merged."""
    settled = _keys(needs) * _KEY_BYTES
    return Range(low=settled, high=settled * _WITH_RECENT_CHANGES * _WHILE_MERGING)


def _keys(needs: Needs) -> int:
    return needs.distinct_scores or needs.players
