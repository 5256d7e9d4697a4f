"""Where windows start and end."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coordinator.model.calendar import Calendar
from tests.support.views import at

ODD_ZONES = [
    "UTC",
    "America/Havana",
    "America/Sao_Paulo",
    "Pacific/Apia",
    "Australia/Lord_Howe",
    "Asia/Kathmandu",
]


def calendar_in(zone):
    return Calendar(periods=("daily", "weekly", "monthly"), timezone=zone, grace_s=0)


@given(st.sampled_from(ODD_ZONES), st.integers(10**9, 2 * 10**9))
def test_a_window_holds_exactly_the_seconds_that_are_given_its_name(zone, moment):
    calendar = calendar_in(zone)
    for window in calendar.windows_at(moment):
        start, end = calendar.span(window)
        assert start <= moment < end
        assert [window in calendar.windows_at(t) for t in (start - 1, start, end - 1, end)] == [
            False,
            True,
            True,
            False,
        ]
        assert calendar.resolve(window, 0) == window


@pytest.mark.parametrize(
    ("zone", "window", "start", "hours"),
    [
        ("Europe/Berlin", "daily:2026-03-29", "2026-03-28T23:00:00Z", 23),
        ("Europe/Berlin", "daily:2026-10-25", "2026-10-24T22:00:00Z", 25),
        ("America/Sao_Paulo", "daily:2018-11-04", "2018-11-04T03:00:00Z", 23),  # it had no midnight
        ("America/Havana", "daily:2025-11-02", "2025-11-02T04:00:00Z", 25),  # it had two
        ("UTC", "weekly:2026-W53", "2026-12-28T00:00:00Z", 7 * 24),
        ("UTC", "weekly:2026-W01", "2025-12-29T00:00:00Z", 7 * 24),
        ("UTC", "monthly:2028-02", "2028-02-01T00:00:00Z", 29 * 24),
    ],
)
def test_summer_time_and_the_turn_of_the_year(zone, window, start, hours):
    calendar, first = calendar_in(zone), at(start)
    assert calendar.span(window) == (first.timestamp(), (first + timedelta(hours=hours)).timestamp())
    assert window in calendar.windows_at(int(first.timestamp()))
