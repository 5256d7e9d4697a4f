"""Which window an event counts in, and what becomes of a window that has ended."""

import time

import pytest

from coordinator import Coordinator
from coordinator.commit import writer
from shardboard import AlreadyExistsError, Event, OutOfRangeError
from tests.support.model import eventually
from tests.support.views import assert_view_agrees, at, crowd, scores_in, until_archived

pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture
def server_zone(monkeypatch):
    def move(zone):
        monkeypatch.setenv("TZ", zone)
        time.tzset()

    yield move
    monkeypatch.undo()
    time.tzset()


async def test_a_day_has_the_same_boundary_whatever_the_servers_time_zone(
    coordinator, create, clock, server_zone
):
    await create(windows=["daily"], timezone="Asia/Kolkata")
    for zone in ("UTC", "Pacific/Kiritimati", "America/Los_Angeles"):
        server_zone(zone)
        await coordinator.submit("b", "before", delta=1, time=at("2026-10-10T18:29:59Z"))
        await coordinator.submit("b", "after", delta=1, time=at("2026-10-10T18:30:00Z"))
        assert (await coordinator.top("b", window="daily")).window == "daily:2026-10-10"
    assert await scores_in(coordinator, "daily") == {"before": 3}
    assert await scores_in(coordinator, "daily:2026-10-11") == {"after": 3}


async def test_a_late_event_counts_within_the_grace_and_then_says_what_it_missed(coordinator, create, clock):
    await create(windows=["daily", "weekly"], grace_s=60)
    late = {"delta": 1, "time": at("2026-10-10T23:59:00Z")}
    clock.set("2026-10-11T00:00:59Z")
    assert (await coordinator.submit("b", "a", event_id="in time", **late)).missed == ()
    clock.advance(seconds=1)
    result = await coordinator.submit("b", "a", event_id="too late", **late)
    assert (result.score, result.missed, result.visible) == (2, ("daily:2026-10-10",), True)
    assert await scores_in(coordinator, "daily:2026-10-10") == {"a": 1}
    assert await scores_in(coordinator, "weekly") == {"a": 2}

    clock.advance(days=3)
    repeats = [await coordinator.submit("b", "a", event_id=name, **late) for name in ("in time", "too late")]
    assert [(r.duplicate, r.missed) for r in repeats] == [(True, ()), (True, ("daily:2026-10-10",))]


async def test_an_event_that_one_window_refuses_counts_in_none(coordinator, create, clock):
    await create(windows=["daily"], max_score=100)
    await coordinator.submit("b", "a", delta=-90)
    clock.advance(days=1)
    await coordinator.submit("b", "a", delta=90)
    with pytest.raises(OutOfRangeError):
        await coordinator.submit("b", "a", delta=20, segments={"region": "eu"})
    assert (await scores_in(coordinator), await scores_in(coordinator, "daily")) == ({"a": 0}, {"a": 90})
    assert await coordinator.list_segments("b") == []


@pytest.mark.parametrize("size", [5, 60])
async def test_a_closed_window_reads_the_same_and_still_takes_a_backfill(
    coordinator, create, clock, tiny_views, size
):
    await create(windows=["daily"], order="asc")
    events, scores = crowd(size, segments={"region": "eu"})
    await coordinator.submit_many("b", events)
    first = await coordinator.top("b", 2, window="daily")
    second = await coordinator.top("b", 2, window="daily", cursor=first.next_cursor)
    clock.advance(days=1)
    await until_archived(coordinator, first.window)
    assert await scores_in(coordinator, "daily") == {}
    assert await coordinator.top("b", 2, window=first.window, cursor=first.next_cursor) == second
    await assert_view_agrees(coordinator, scores, first.window, "region=eu", order="asc")

    events, more = crowd(80, lambda n: -n % 11, time=at("2026-10-10T01:00:00Z"))
    await coordinator.submit_many("b", events, backfill=True)
    scores = {player: points + scores.get(player, 0) for player, points in more.items()}
    await assert_view_agrees(coordinator, scores, first.window, order="asc")
    assert (await coordinator.rank_for_score("b", -1, window=first.window)).total == 80
    assert (await coordinator.score_for_rank("b", 80, window=first.window)).score == max(scores.values())
    (action,) = await coordinator.list_actions("b", limit=1)
    assert (action.action, action.detail) == ("backfill", first.window)


async def test_a_window_stays_closed_for_a_coordinator_whose_clock_is_behind(coordinator, create, clock):
    await create(windows=["daily"])
    await coordinator.submit("b", "a", delta=1)
    clock.advance(days=1)
    await until_archived(coordinator, "daily:2026-10-10")
    clock.advance(days=-1)
    assert (await coordinator.submit("b", "a", delta=1)).missed == ("daily:2026-10-10",)


async def test_a_removal_leaves_closed_windows_final(coordinator, create, clock):
    await create(windows=["daily"], rolling_days=7)
    await coordinator.submit("b", "a", delta=1, segments={"region": "eu"})
    clock.advance(days=1)
    await coordinator.submit("b", "a", delta=1)
    assert await coordinator.remove("b", "a")
    for view in (
        (None, None),
        (None, "region=eu"),
        ("daily", None),
        ("daily", "region=eu"),
        ("rolling", None),
    ):
        assert await scores_in(coordinator, *view) == {}
    assert await scores_in(coordinator, "daily:2026-10-10", "region=eu") == {"a": 1}


async def test_the_rolling_window_loses_a_day_at_midnight_and_says_when_it_has(coordinator, create, clock):
    await create(rolling_days=2)
    await coordinator.submit_many("b", [Event(player_id=p, delta=5) for p in ("gone", "sum", "set")])
    clock.advance(days=1)
    await coordinator.submit_many("b", [Event(player_id="sum", delta=2), Event(player_id="set", value=1)])
    assert await scores_in(coordinator, "rolling") == {"gone": 5, "sum": 7, "set": 1}
    clock.set("2026-10-12T00:00:00Z")

    async def has_moved_on():
        return (await coordinator.list_windows("b"))[0].starts_at == at("2026-10-11T00:00:00Z")

    await eventually(has_moved_on)
    assert await scores_in(coordinator, "rolling") == {"sum": 2, "set": 1}
    clock.advance(seconds=-2)  # a coordinator that is behind
    assert (await coordinator.submit("b", "sum", delta=9, time=at("2026-10-10T12:00:00Z"))).missed == (
        "rolling",
    )


async def test_one_call_ends_a_season_on_every_coordinator(coordinator, create, clock, settings):
    await create(season="spring")
    await coordinator.submit("b", "a", delta=5, time=at("2020-01-01T00:00:00Z"))
    async with Coordinator(settings) as other:
        assert await scores_in(other, "season") == {"a": 5}
        for _ in range(2):
            assert (await coordinator.start_season("b", "summer")).season == "summer"
        await coordinator.submit("b", "a", delta=1)
        assert await scores_in(other, "season") == {"a": 1}
        late = await other.submit("b", "a", delta=1, time=at("2026-10-10T11:59:59Z"))
    assert (late.score, late.missed) == (7, ("season:spring",))
    await until_archived(coordinator, "season:spring")
    assert await scores_in(coordinator, "season:spring") == {"a": 5}
    assert [(w.name, w.state, w.players, w.ends_at) for w in await coordinator.list_windows("b")] == [
        ("season:summer", "open", 1, None),
        ("season:spring", "archived", 1, clock.time),
    ]
    with pytest.raises(AlreadyExistsError):
        await coordinator.start_season("b", "spring")


async def test_a_player_takes_their_score_along_to_another_region(coordinator, create, clock):
    await create(windows=["daily", "weekly"])
    await coordinator.submit("b", "a", delta=5, segments={"region": "eu", "guild": "{x}/✨=1"})
    await coordinator.submit("b", "a", delta=1)
    clock.advance(days=1)
    await coordinator.submit("b", "a", delta=2, segments={"region": "na"})
    for window, in_eu, in_na in (
        (None, {}, {"a": 8}),
        ("weekly", {}, {"a": 8}),
        ("daily:2026-10-10", {"a": 6}, {}),
    ):
        assert await scores_in(coordinator, window, "region=eu") == in_eu
        assert await scores_in(coordinator, window, "region=na") == in_na
    assert [s.name for s in await coordinator.list_segments("b")] == ["guild={x}/✨=1", "region=na"]
    assert [s.name for s in await coordinator.list_segments("b", after="guild={x}/✨=1")] == ["region=na"]
    await coordinator.submit("b", "a", delta=0, segments={"region": ""})
    assert (await coordinator.history("b", "a")).segments == {"guild": "{x}/✨=1"}


async def test_a_view_that_outgrows_one_shard_takes_the_boards_layout_and_follows_it(
    settings, layout, tiny_views
):
    async with Coordinator(settings.model_copy(update={"view_shard_players": 30})) as api:
        await api.create_board("b", layout=layout, shards=3, windows=["daily"])
        events, scores = crowd(100)
        await api.submit_many("b", events)

        async def shapes_are(*wanted):
            states = await api._context.ledger.read(lambda session: session.boards())
            return [state.active.shape for state in states] == [wanted] * 2

        await eventually(lambda: shapes_are(layout, 3))
        await assert_view_agrees(api, scores, "daily")
        assert not (await api.rank("b", "p5", window="daily", mode="approx")).exact
        await api.reshard("b", layout="range", shards=2)
        assert await shapes_are("range", 2)
        await assert_view_agrees(api, scores, "daily")
        assert [board.name for board in await api.list_boards()] == ["b"]


async def test_a_move_with_no_amount_puts_no_score_anywhere(coordinator, create, clock):
    await create(order="asc", keep="best", ties="subscore", windows=["daily", "weekly"])
    assert (await coordinator.submit("b", "a", segments={"region": "eu"})).score is None
    await coordinator.submit("b", "a", value=90, subscore=1)
    clock.advance(days=1)
    moved = await coordinator.submit("b", "a", segments={"region": "na"})
    assert (moved.score, moved.duplicate, moved.visible) == (90, False, True)
    assert await scores_in(coordinator, "daily") == {}
    assert await scores_in(coordinator, "weekly", "region=na") == {"a": 90}
    assert await scores_in(coordinator, "daily:2026-10-10", "region=eu") == {"a": 90}


async def test_a_backfill_makes_up_once_for_what_an_event_missed(coordinator, create):
    await create(windows=["daily", "monthly"])
    late = Event(player_id="a", delta=5, event_id="e", time=at("2026-10-01T00:00:00Z"))
    await coordinator.submit_many("b", [late])
    for _ in range(2):
        results = await coordinator.submit_many("b", [late, late], backfill=True)
        assert [(r.duplicate, r.missed) for r in results] == [(True, ())] * 2
    for window in (None, "monthly", "daily:2026-10-01"):
        assert await scores_in(coordinator, window) == {"a": 5}


async def test_a_batch_that_reaches_many_views_is_committed_in_parts_with_the_same_results(
    coordinator, create, monkeypatch
):
    monkeypatch.setattr(writer, "_VIEW_CHANGES_PER_COMMIT", 12)
    await create(windows=["daily"], max_score=100)
    await coordinator.ban("b", "banned")
    events = [Event(player_id="a", delta=1, event_id=str(n), segments={"g": str(n)}) for n in range(7)]
    odd = [
        events[0],
        Event(player_id="a", value=101),
        Event(player_id="banned", value=1, time=at("2026-01-01T00:00:00Z")),
    ]
    before = (await coordinator._boards.use("b", lambda b: b.projection.refresh())).head
    *results, repeat, refused, hidden = await coordinator.submit_many("b", events + odd)
    assert [result.score for result in results] == [1, 2, 3, 4, 5, 6, 7]
    assert (repeat.duplicate, type(refused), hidden.banned, hidden.missed) == (
        True,
        OutOfRangeError,
        True,
        ("daily:2026-01-01",),
    )
    assert (await coordinator._boards.use("b", lambda b: b.projection.refresh())).head == before + 4
    assert [segment.name for segment in await coordinator.list_segments("b")] == ["g=6"]
