"""When a schedule's windows start and end, also after the schedule has changed."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coordinator.model.calendar import Calendar
from coordinator.model.calendar_changes import with_ending, with_schedules, with_season
from coordinator.model.schedules import new_plans
from shardboard import FailedPreconditionError, InvalidArgumentError, NotFoundError, OutOfRangeError, Schedule
from shardboard.columns import time_from_unix
from tests.support.views import at

ZONES = ["UTC", "America/New_York", "America/Havana", "Pacific/Apia", "Australia/Lord_Howe", "Asia/Kathmandu"]
CRONS = ["0 10 * * 2", "*/15 * * * *", "30 2 * * *", "30 1 * * *", "0 0 L * *", "0 * * * *", "0 0 29 2 *"]
NOW = "2026-10-07T12:00:00Z"  # a Wednesday


def unix(text):
    return int(at(text).timestamp())


def planned(zone="UTC", **fields):
    return changed(Calendar(timezone=zone), **fields)


def changed(calendar, now=NOW, **fields):
    return with_schedules(calendar, new_plans([Schedule(name="s", **fields)] if fields else []), unix(now))


def spans(calendar, *times):
    """The window at each time, as the start and end in UTC."""
    found = (calendar.windows_at(unix(time)) for time in times)
    return [
        (w and tuple(f"{time_from_unix(t):%m-%d %H:%M}" for t in calendar.span(*w))) or None for w in found
    ]


def assert_holds_its_own_seconds(calendar, window):
    start, end = calendar.span(window)
    inside = [calendar.windows_at(moment) == [window] for moment in (start - 1, start, end - 1, end)]
    assert inside == [False, True, True, False]
    assert calendar.resolve(window, 0) == window


# 2011 has the day that Samoa skipped. The other moments lie within hours of a change of clocks.
CHANGES = ["2011-12-30T10", "2025-03-09T06", "2025-11-02T05", "2025-04-05T15", "2025-10-04T15"]
MOMENTS = st.integers(10**9, 2 * 10**9) | st.builds(
    lambda time, shift: unix(f"{time}:00:00Z") + shift, st.sampled_from(CHANGES), st.integers(-9_000, 9_000)
)


@given(st.sampled_from(ZONES), st.sampled_from(CRONS), MOMENTS)
def test_every_second_is_in_one_window_which_holds_exactly_its_span(zone, cron, moment):
    calendar = planned(zone, cron=cron)
    (window,) = calendar.windows_at(moment)
    start, end = calendar.span(window)
    assert start <= moment < end
    assert_holds_its_own_seconds(calendar, window)


@pytest.mark.parametrize(
    ("cron", "time", "name", "span"),
    [
        ("30 2 * * *", "2026-03-08T06:59:59Z", "s:2026-03-07T02:30", ("03-07 07:30", "03-08 07:00")),
        ("30 2 * * *", "2026-03-08T07:00:00Z", "s:2026-03-08T03:00", ("03-08 07:00", "03-09 06:30")),
        ("*/15 * * * *", "2026-03-08T07:00:00Z", "s:2026-03-08T03:00", ("03-08 07:00", "03-08 07:15")),
        ("30 1 * * *", "2026-11-01T06:10:00Z", "s:2026-11-01T01:30", ("11-01 05:30", "11-02 06:30")),
        ("0 * * * *", "2026-11-01T06:30:00Z", "s:2026-11-01T01:00", ("11-01 05:00", "11-01 07:00")),
    ],
)
def test_a_firing_in_a_skipped_or_repeated_hour_happens_once_at_the_first_chance(cron, time, name, span):
    calendar = planned("America/New_York", cron=cron)
    assert (calendar.windows_at(unix(time)), spans(calendar, time)) == ([name], [span])


def test_a_one_off_may_start_at_any_second_of_a_repeated_hour():
    start = at("2026-11-01T06:10:30Z")
    calendar = planned("America/New_York", starts_at=start, ends_at=start + timedelta(seconds=5))
    assert_holds_its_own_seconds(calendar, "s:2026-11-01T01:10")


def test_names():
    calendar = planned(
        "America/New_York", cron="30 2 * * *", duration_s=60, starts_at=at("2026-01-01T00:00:00Z")
    )
    assert calendar.resolve("s", 0) == "s:2026-01-01T02:30", "the first one, before any has started"
    assert calendar.resolve("s", unix(NOW)) == "s:2026-10-07T02:30", "the one that has ended"
    assert calendar.resolve("s:2026-03-08T02:30", 0) == "s:2026-03-08T03:00"
    for label in ("2026-10-07T02:31", "2025-10-07T02:30", "1900-01-01T02:30"):
        with pytest.raises(NotFoundError):
            calendar.resolve(f"s:{label}", 0)
    for label in ("", "2026-10-07", "2026-10-07T02:30Z", "2026-10-07 02:30", "0001-01-01T00:00", "x/y"):
        with pytest.raises(InvalidArgumentError):
            calendar.resolve(f"s:{label}", 0)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"cron": "* * * * *"}, "too often"),
        ({"cron": "0,50 * * * *"}, "too often"),
        ({"cron": "0,55 0,23 * * *"}, "too often"),
        ({"cron": "0 0 10 * * 2"}, "five fields"),
        ({"cron": "@daily"}, "five fields"),
        ({"cron": "0 24 * * *"}, "bad hour"),
        ({"cron": "0 0 30 2 *"}, "bad day-of-month"),
        ({"cron": "0 0 * 2 1#5"}, "twice in ten years"),
        ({"cron": "0 0 * * " + "1," * 200 + "1"}, "bytes long"),
        ({"cron": "0 0 * * *", "duration_s": 0}, "duration_s"),
        ({"cron": "0 0 * * *", "max_attempts": 0}, "max_attempts"),
        ({"cron": "0 0 * * *", "starts_at": at(NOW), "ends_at": at("2026-10-08T00:00:00Z")}, "never fires"),
        ({"max_attempts": 1}, "either a cron"),
        ({"starts_at": at(NOW)}, "either a cron"),
        ({"starts_at": at(NOW), "ends_at": at(NOW)}, "after starts_at"),
        ({"starts_at": at(NOW), "ends_at": at("2027-01-01")}, "time zone"),
        ({"starts_at": at(NOW), "ends_at": at("9999-01-01T00:00:00Z")}, "years"),
    ],
)
def test_a_bad_schedule_is_refused(fields, reason):
    with pytest.raises((InvalidArgumentError, OutOfRangeError), match=f"schedule 's': .*{reason}"):
        planned(**fields)


@pytest.mark.parametrize(
    "names", [["daily"], ["a:b"], ["a/b"], ["a b"], [""], ["a", "a"], map(str, range(33))]
)
def test_bad_names_are_refused(names):
    with pytest.raises(InvalidArgumentError):
        new_plans([Schedule(name=name, cron="0 0 * * *") for name in names])


def test_a_new_cron_leaves_the_past_alone_and_ends_the_running_window_at_its_next_firing():
    calendar = changed(planned(cron="0 10 * * 2"), cron="0 9 * * 3,4")
    assert spans(calendar, "2026-10-01T00:00:00Z", NOW, "2026-10-09T00:00:00Z") == [
        ("09-29 10:00", "10-06 10:00"),
        ("10-06 10:00", "10-08 09:00"),
        ("10-08 09:00", "10-14 09:00"),
    ]


def test_a_tournament_can_be_extended_while_it_runs_and_run_again_after_it():
    start, later = at("2026-10-07T00:00:00Z"), "2026-10-10T00:00:00Z"
    calendar = planned(starts_at=start, ends_at=at("2026-10-08T00:00:00Z"))
    calendar = changed(calendar, starts_at=start, ends_at=at("2026-10-09T00:00:00Z"))
    with pytest.raises(FailedPreconditionError, match="has ended"):
        changed(calendar, later, starts_at=start, ends_at=at("2026-10-11T00:00:00Z"))
    calendar = changed(calendar, later, starts_at=at(later), ends_at=at("2026-10-11T00:00:00Z"))
    assert spans(calendar, NOW, "2026-10-09T00:00:00Z", later) == [
        ("10-07 00:00", "10-09 00:00"),
        None,
        ("10-10 00:00", "10-11 00:00"),
    ]


def test_two_tournaments_cannot_share_a_name():
    calendar = planned(starts_at=at(NOW), ends_at=at("2026-10-07T12:00:10Z"))
    with pytest.raises(FailedPreconditionError, match="another minute"):
        changed(
            calendar,
            "2026-10-07T12:00:20Z",
            starts_at=at("2026-10-07T12:00:30Z"),
            ends_at=at("2027-01-01T00:00Z"),
        )


def test_a_tournament_in_a_repeated_hour_cannot_take_the_name_of_an_older_window():
    calendar, start = planned("America/New_York", cron="*/15 * * * *"), at("2026-11-01T06:15:00Z")
    with pytest.raises(FailedPreconditionError, match="T01:15 already"):
        changed(calendar, "2026-11-01T06:00:00Z", starts_at=start, ends_at=start + timedelta(hours=1))


def test_a_clock_that_is_behind_loses_no_season():
    calendar = Calendar()
    for name, starts_at, now in ("planned", 100, 0), ("begun", None, 101), ("next", 500, 99):
        calendar = with_season(calendar, name, starts_at, 0, now)
    assert [season.name for season in calendar.seasons] == ["planned", "begun", "next"]


HOURS = st.integers(0, 100).map(lambda hours: at(NOW) + timedelta(hours=hours))
STEPS = st.one_of(
    st.just({}),
    st.just("end"),
    st.fixed_dictionaries(
        {"cron": st.sampled_from(["0 */6 * * *", "30 7 * * *"])},
        optional={"duration_s": st.sampled_from([600, 20_000]), "starts_at": HOURS},
    ),
    st.builds(lambda start: {"starts_at": start, "ends_at": start + timedelta(hours=30)}, HOURS),
)


@given(st.lists(st.tuples(st.sampled_from([0, 1, 3_600, 50_000]), STEPS), max_size=8))
def test_no_change_renames_a_window_that_has_started_or_moves_an_end_that_has_passed(steps):
    calendar, now, started = planned(cron="0 10 * * *"), unix(NOW), set()
    for wait_s, step in steps:
        now += wait_s
        started.update(calendar.windows_at(now))
        before = {window: calendar.span(window) for window in started}
        try:
            if step == "end":
                calendar = with_ending(calendar, calendar.resolve("s", now), 0, now)
            else:
                calendar = changed(calendar, time_from_unix(now).isoformat(), **step)
        except FailedPreconditionError:
            continue
        for window, (start, end) in before.items():
            new_start, new_end = calendar.span(calendar.resolve(window, now))
            assert (new_start, min(new_end, now)) == (start, min(end, now))
            if calendar.schedules and new_start < new_end:
                assert_holds_its_own_seconds(calendar, window)
