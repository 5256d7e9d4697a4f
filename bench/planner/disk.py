"""Projects the ledger's disk."""

from msgspec import Struct

from bench.planner.calibration import Calibration
from bench.planner.model import Range
from bench.planner.needs import Needs, WindowKind
from bench.population import ID_BYTES
from coordinator import Settings

# The log is trimmed once it holds half as much again as either of its limits.
_LOG_CHANGES: int = Settings.model_fields["log_max_changes"].default * 3 // 2
_LOG_S: float = Settings.model_fields["log_retention_s"].default * 3 / 2
# An expired event stays until a sweep comes by, and one starts four times in each retention period.
_UNSWEPT = 5 / 4
# A season lasts for as long as its owner likes, so its archives cannot be counted.
_CLOSED_A_YEAR: dict[WindowKind, float] = {"daily": 365, "weekly": 365 / 7, "monthly": 12, "season": 0}


class LedgerDisk(Struct, frozen=True, kw_only=True):
    """The parts are at the low end of `used_bytes`."""

    scores_bytes: float
    log_bytes: float
    events_bytes: float
    archives_bytes: float
    """The windows that close in one year."""
    used_bytes: Range
    total_bytes: float
    """The high end, with headroom."""


def ledger_disk(calibration: Calibration, needs: Needs) -> LedgerDisk:
    sizes, aged = calibration.sizes_on(needs.ledger), calibration.aged_for(needs.workload)
    longer = needs.id_bytes - ID_BYTES
    member_bytes = aged.member_bytes + longer if aged and needs.segments else 0
    archive_bytes = aged.archive_bytes + longer if aged else 0
    per_player = 1 + len(needs.segments)
    closed = sum(_CLOSED_A_YEAR[kind] * players for kind, players in needs.windows.items())

    def scores_and_archives(score_bytes: float) -> tuple[float, float]:
        each = per_player * (score_bytes + longer) + member_bytes
        return needs.scores / per_player * each, closed * (each + per_player * archive_bytes)

    score_bytes = Range.of([sizes.score_bytes, sizes.scattered_score_bytes or sizes.score_bytes])
    scores, archives = scores_and_archives(score_bytes.low)
    log = _logged_changes(needs) * (sizes.change_bytes + longer)
    events = needs.writes_per_s * needs.retention_s * sizes.event_bytes
    high = sum(scores_and_archives(score_bytes.high)) + log + events * _UNSWEPT
    return LedgerDisk(
        scores_bytes=scores,
        log_bytes=log,
        events_bytes=events,
        archives_bytes=archives,
        used_bytes=Range(low=scores + archives + log + events, high=high),
        total_bytes=high * (1 + needs.headroom_percent / 100),
    )


def _logged_changes(needs: Needs) -> float:
    of_board = _LOG_CHANGES if needs.writes_per_s else min(_LOG_CHANGES, needs.players)
    of_views = (min(count * _LOG_CHANGES, needs.writes_per_s * _LOG_S) for count, _ in needs.standings[1:])
    return of_board + sum(of_views)
