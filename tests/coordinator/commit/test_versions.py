"""A value that is not newer than the player's last changes no view that has seen a newer one."""

import random
from datetime import timedelta

import pytest

from coordinator import Coordinator
from shardboard import AlreadyExistsError, Event, InvalidArgumentError
from tests.support.boards import recorded
from tests.support.views import at, scores_in

pytestmark = [
    pytest.mark.parametrize("ledger_kind", ["sqlite", "postgresql"]),
    pytest.mark.usefixtures("clock"),
]


@pytest.fixture
async def send(coordinator):
    await coordinator.create_board("b", shards=2, windows=["daily"], rolling_days=3)

    async def send_value(value, version, api=coordinator, **fields):
        result = await api.submit("b", "a", value=value, version=version, **fields)
        return result.score, result.stale

    return send_value


async def test_only_a_higher_version_counts_also_after_a_restart(send, settings):
    assert [await send(10, 0), await send(5, 0), await send(7, 3)] == [(10, False), (10, True), (7, False)]
    async with Coordinator(settings) as other:
        assert [await send(1, 2, other), await send(2, 2**63 - 1, other)] == [(7, True), (2, False)]


async def test_deltas_and_values_with_no_version_always_count(coordinator, send):
    await send(10, 5)
    assert await send(3, None) == (3, False)
    for version in 7, 1:
        assert not (await coordinator.submit("b", "a", delta=1, version=version)).stale
    assert [await send(0, 7), await send(0, 8)] == [(5, True), (0, False)]


async def test_an_old_value_does_not_show_in_a_new_day(coordinator, send, clock):
    await send(10, 2)
    clock.advance(days=1)
    assert [await send(5, 1), await send(10, 2, time=clock.time)] == [(10, True), (10, True)]
    assert await scores_in(coordinator, "daily") == {}


async def test_a_stale_value_misses_a_closed_day_until_it_is_backfilled(coordinator, send):
    await send(10, 2)
    old = Event(player_id="a", value=5, version=1, event_id="e", time=at("2026-10-09T12:00:00Z"))
    for backfill, missed, scores in (False, ("daily:2026-10-09",), {}), (True, (), {"a": 5}):
        (result,) = await coordinator.submit_many("b", [old], backfill=backfill)
        assert (result.score, result.stale, result.missed) == (10, True, missed)
        assert await scores_in(coordinator, "daily:2026-10-09") == scores


async def test_a_repeat_gets_the_first_answer_and_history_has_the_versions(coordinator, send):
    for _ in range(2):
        assert [await send(10, 2, event_id="e1"), await send(5, 1, event_id="e2")] == [
            (10, False),
            (10, True),
        ]
    with pytest.raises(AlreadyExistsError):
        await send(5, 3, event_id="e2")
    events = (await coordinator.history("b", "a")).events
    assert {e.event_id: (e.version, e.stale) for e in events} == {"e1": (2, False), "e2": (1, True)}


async def test_the_version_outlasts_a_ban_a_correction_and_a_removal_but_not_erasure(
    coordinator, send, clock
):
    await send(10, 2)
    await coordinator.ban("b", "a")
    assert [await send(5, 1), await send(11, 3)] == [(10, True), (11, False)]
    await coordinator.unban("b", "a")
    await coordinator.correct("b", "a", 4)
    assert await send(11, 3) == (4, True)
    await coordinator.remove("b", "a")
    assert await send(5, 1, time=clock.time + timedelta(hours=20)) == (None, True)
    for window in None, "daily", "daily:2026-10-11", "rolling":
        assert await scores_in(coordinator, window) == {}
    await coordinator.erase("b", "a")
    assert await send(5, 1) == (5, False)


async def test_a_bad_version_is_refused_and_records_nothing(coordinator):
    await coordinator.create_board("b", shards=2)
    events = [Event(player_id="a", value=1, version=bad) for bad in (-1, 2**63, 1.5, True, "1_0", "")]
    events += [Event(player_id="a", segments={"region": "eu"}, version=1), Event(player_id="z", value=1)]
    *errors, _ = await coordinator.submit_many("b", events)
    assert all(isinstance(error, InvalidArgumentError) and "version" in str(error) for error in errors)
    assert not (await recorded(coordinator, "b")).has_members


@pytest.mark.parametrize("seed", range(3))
async def test_every_view_ends_on_its_newest_value_in_any_order_of_arrival(
    coordinator, clock, tiny_views, seed
):
    rng = random.Random(seed)
    await coordinator.create_board("b", shards=2, windows=["daily", "weekly"], rolling_days=3, season="s1")
    events = [  # A later version need not have a later time.
        Event(
            player_id=f"p{player}",
            value=rng.randrange(50),
            version=version,
            time=clock.time - timedelta(hours=rng.randrange(7 * 24)),
            segments={"region": rng.choice(["eu", "us"])},
        )
        for player in range(25)
        for version in range(rng.randint(1, 8))
    ]
    arrivals, last = rng.sample(events * 2, 2 * len(events)), {}
    for first in range(0, len(arrivals), 40):
        batch = arrivals[first : first + 40]
        for event, result in zip(batch, await coordinator.submit_many("b", batch, lagged=True), strict=True):
            assert result.stale == (event.version <= last.get(event.player_id, -1))
            last[event.player_id] = max(event.version, last.get(event.player_id, -1))

    windows = {None: events, "season": events}
    for event in events:
        names = [f"{event.time:daily:%Y-%m-%d}", f"{event.time:weekly:%G-W%V}"]
        for window in names + ["rolling"] * (event.time >= at("2026-10-08T00:00:00Z")):
            windows.setdefault(window, []).append(event)
    for window, its_events in windows.items():
        newest = {event.player_id: event for event in its_events}
        for region in None, "eu", "us":
            scores = {p: e.value for p, e in newest.items() if region in (None, e.segments["region"])}
            assert await scores_in(coordinator, window, region and f"region={region}") == scores, window
