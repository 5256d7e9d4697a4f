"""When a cron expression fires in a time zone. Times are Unix seconds. Pure.

cronsim finds the times on the wall clock. Its own rule for a change of clocks depends on the expression, so
it is never told the zone, and `first_moment` applies one rule to all.
"""

from bisect import bisect_right
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import islice, pairwise, takewhile

from cronsim import CronSim, CronSimError

from coordinator.model.zones import zone
from shardboard.errors import InvalidArgumentError
from shardboard.events import check_text
from shardboard.limits import MAX_CRON_BYTES, MIN_CRON_GAP_S

_DAY_S = 86_400
# Any fixed years will do, since an expression names no year. These have three leap days.
_TRIAL = datetime.fromisoformat("2024-01-01"), datetime.fromisoformat("2034-01-01")


def check_cron(cron: str) -> None:
    check_text(cron, "cron", 1, MAX_CRON_BYTES)
    if len(cron.split()) != 5 or not (cron.isascii() and cron.isprintable()):
        raise InvalidArgumentError(
            f"cron {cron!r:.80} must have five fields: minute, hour, day of month, month and day of week"
        )
    try:
        firings = takewhile(lambda time: time < _TRIAL[1], CronSim(cron, _TRIAL[0]))
        times = list(islice(firings, 3 * _DAY_S // MIN_CRON_GAP_S))
    except CronSimError as fault:
        raise InvalidArgumentError(f"cron {cron!r:.80} is not valid: {str(fault).lower()}") from None
    if len(times) < 2:
        raise InvalidArgumentError(f"cron {cron!r:.80} must fire at least twice in ten years")
    if min(later - time for time, later in pairwise(times)).total_seconds() < MIN_CRON_GAP_S:
        raise InvalidArgumentError(
            f"cron {cron!r:.80} fires too often: leave {MIN_CRON_GAP_S // 60} minutes between firings"
        )


def wall_clock(moment: int, timezone: str) -> datetime:
    return datetime.fromtimestamp(moment, zone(timezone)).replace(tzinfo=None, fold=0)


def first_moment(wall: datetime, timezone: str) -> int:
    """When the clocks first show this time. If they skip it, when they first show a later one."""
    while True:
        moment = wall.replace(tzinfo=zone(timezone)).astimezone(UTC)
        if moment.astimezone(zone(timezone)).replace(tzinfo=None) == wall:
            return int(moment.timestamp())
        wall += timedelta(minutes=1)


def firings_around(cron: str, timezone: str, moment: int) -> tuple[int, int]:
    """The last firing that is not after `moment`, and the next."""
    firings = _firings_over_day(cron, timezone, moment // _DAY_S)
    at = bisect_right(firings, moment)
    return firings[at - 1], firings[at]


@lru_cache(4_096)
def _firings_over_day(cron: str, timezone: str, day: int) -> list[int]:
    """From the last one before that UTC day to the first one after it."""
    earlier = next(CronSim(cron, wall_clock(day * _DAY_S, timezone), reverse=True))
    firings, later = [first_moment(earlier, timezone)], CronSim(cron, earlier)
    while firings[-1] < (day + 1) * _DAY_S:
        firings.append(first_moment(next(later), timezone))
    return firings
