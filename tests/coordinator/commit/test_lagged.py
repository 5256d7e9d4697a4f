"""Events that waited in a queue count as of their own time."""

from datetime import timedelta

import pytest

from shardboard import AlreadyExistsError, Bounds, Event, OutOfRangeError, ResourceExhaustedError
from tests.support.views import scores_in, until_archived


def points(count, time, step_s=0):
    return [Event(player_id="a", delta=1, time=time + timedelta(seconds=n * step_s)) for n in range(count)]


async def test_a_backlog_counts_in_a_window_that_was_archived_meanwhile(coordinator, clock):
    await coordinator.create_board("b", shards=2, windows=["daily"], bounds=Bounds(events_per_minute=3))
    clock.set("2026-10-10T23:30:00Z")
    backlog = points(180, clock.time, step_s=20)
    await coordinator.submit("b", "early", delta=1)
    clock.advance(hours=1)
    await until_archived(coordinator, "daily:2026-10-10")
    results = await coordinator.submit_many("b", backlog, lagged=True)
    assert [result.missed for result in results] == [()] * 180
    assert await scores_in(coordinator, "daily:2026-10-10") == {"early": 1, "a": 90}
    assert await scores_in(coordinator, "daily") == {"a": 90}


@pytest.mark.parametrize(("offset_s", "step_s"), [(-3_600, 0), (0, 0), (60, 60)])
async def test_a_flood_is_still_refused_and_so_is_one_that_claims_the_future(
    coordinator, clock, offset_s, step_s
):
    await coordinator.create_board("b", shards=2, bounds=Bounds(events_per_minute=3, max_delta=5))
    flood = points(5, clock.time + timedelta(seconds=offset_s), step_s)
    results = await coordinator.submit_many("b", [*flood, Event(player_id="z", delta=6)], lagged=True)
    assert [type(r) for r in results[3:]] == [ResourceExhaustedError] * 2 + [OutOfRangeError]
    assert await scores_in(coordinator) == {"a": 3}


async def test_a_backlog_and_live_events_do_not_use_each_others_allowance(coordinator, clock):
    await coordinator.create_board("b", shards=2, bounds=Bounds(events_per_minute=2))
    await coordinator.submit("b", "a", delta=1)
    await coordinator.submit_many("b", points(10, clock.time - timedelta(hours=1), 30), lagged=True)
    accepted, refused = await coordinator.submit_many("b", points(2, clock.time - timedelta(hours=1)))
    assert (accepted.score, type(refused)) == (12, ResourceExhaustedError)


async def test_an_event_that_was_queued_twice_is_a_repeat_though_its_times_differ(coordinator, clock):
    await coordinator.create_board("b", shards=2)
    events = [
        Event(player_id="a", delta=delta, event_id="e", time=clock.time + timedelta(seconds=n))
        for n, delta in enumerate([1, 1, 2])
    ]
    _, repeat, other = await coordinator.submit_many("b", events, lagged=True)
    assert (repeat.score, repeat.duplicate, type(other)) == (1, True, AlreadyExistsError)


async def test_a_move_that_is_delivered_again_does_not_undo_a_later_one(coordinator):
    await coordinator.create_board("b", shards=2)
    events = [
        Event(player_id="a", event_id="move", segments={"region": "eu"}),
        Event(player_id="a", event_id="score", delta=1, segments={"region": "us"}),
    ]
    for is_repeat in False, True:
        results = await coordinator.submit_many("b", events, lagged=True)
        assert [result.duplicate for result in results] == [is_repeat] * 2
    history = await coordinator.history("b", "a")
    assert history.segments == {"region": "us"}
    assert {(e.event_id, e.delta, e.value) for e in history.events} == {
        ("move", None, None),
        ("score", 1, None),
    }
