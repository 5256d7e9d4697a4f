"""The names and the days of daily, weekly and monthly windows. A day is an ordinal. Pure."""

from datetime import date, timedelta
from functools import lru_cache

EXAMPLES = {"daily": "daily:2026-10-10", "weekly": "weekly:2026-W41", "monthly": "monthly:2026-10"}


@lru_cache(4_096)
def window_on(period: str, day: int) -> str:
    when = date.fromordinal(day)
    if period == "weekly":
        year, week, _ = when.isocalendar()
        return f"weekly:{year:04}-W{week:02}"
    return f"daily:{when}" if period == "daily" else f"monthly:{when.year:04}-{when.month:02}"


def days_of(period: str, label: str) -> tuple[int, int]:
    """A window's first day, and the first after it."""
    first = date.fromisoformat(label + {"daily": "", "weekly": "-1", "monthly": "-01"}[period])
    if period == "monthly":
        return first.toordinal(), (first + timedelta(31)).replace(day=1).toordinal()
    return first.toordinal(), (first + timedelta(1 if period == "daily" else 7)).toordinal()
