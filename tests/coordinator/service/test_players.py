"""Friends, profiles and moderation."""

from decimal import Decimal

import pytest

from coordinator import Coordinator
from coordinator.ledger import migrations
from shardboard import Bounds, Event, NotFoundError, OutOfRangeError, Profile, ResourceExhaustedError
from tests.support.model import eventually, population, standings
from tests.support.views import at, crowd, scores_in, until_archived

pytestmark = pytest.mark.usefixtures("clock")

YESTERDAY = "daily:2026-10-10"


async def test_a_friend_at_zero_sits_between_the_others_and_the_absent_one_is_named(coordinator, create):
    await create({"low": -1, "zero": 0, "high": 1, "stranger": 5, "also zero": 0})
    found = await coordinator.friends("b", ["low", "absent", "zero", "high", "zero", "also zero"])
    assert [(f.player_id, f.score, f.rank, f.standing.rank) for f in found.entries] == [
        ("high", 1, 1, 2),
        ("also zero", 0, 2, 3),
        ("zero", 0, 2, 3),
        ("low", -1, 4, 5),
    ]
    assert found.absent == ("absent",)


async def test_the_most_friends_rank_exactly_even_below_the_exact_top(coordinator, create):
    scores = population(6_000)
    await create(scores, exact_top=10, order="asc")
    circle = dict(list(scores.items())[:5_000])
    found = await coordinator.friends("b", circle)
    assert [(f.player_id, f.score, f.rank) for f in found.entries] == standings(circle, "asc")


@pytest.mark.parametrize("ties", ["earliest", "subscore"])
async def test_friends_follow_the_boards_tie_breaker(coordinator, create, ties):
    await create(ties=ties)
    for player, n in (("a", 2), ("b", 1)):
        tie = {"time": at(f"2026-10-0{n}T00:00:00Z")} if ties == "earliest" else {"subscore": 9 - n}
        await coordinator.submit("b", player, value=10, **tie)
    assert [(f.player_id, f.rank) for f in (await coordinator.friends("b", ["a", "b"])).entries] == [
        ("b", 1),
        ("a", 2),
    ]


async def test_a_ban_holds_through_events_and_rebuilds_and_lifting_it_restores_all(
    coordinator, create, clock, tiny_views
):
    await create(windows=["daily"], rolling_days=3)
    events, _ = crowd(20, segments={"region": "eu"})
    await coordinator.submit_many("b", events)
    clock.advance(days=1)
    await coordinator.submit("b", "p6", delta=1)
    await until_archived(coordinator, YESTERDAY)
    views = [(w, s) for w in (None, "daily", YESTERDAY, "rolling") for s in (None, "region=eu")]

    async def seen():
        return [(await scores_in(coordinator, *view)).get("p6") for view in views]

    assert await coordinator.ban("b", "p6")
    result = await coordinator.submit("b", "p6", delta=10)
    assert (result.score, result.banned, result.visible) == (17, True, False)
    for in_place in (False, True):
        await coordinator.rebuild("b", in_place=in_place)
        assert await seen() == [None] * 8
    assert (await coordinator.get_board("b")).players == 19
    assert await coordinator.unban("b", "p6")
    assert await seen() == [17, 17, 11, 11, 6, 6, 17, 17]
    assert not await coordinator.unban("b", "p6")


async def test_a_player_can_be_banned_before_their_first_event_and_a_removal_does_not_lift_it(
    coordinator, create
):
    await create()
    await coordinator.ban("b", "a")
    await coordinator.submit("b", "a", value=5)
    await coordinator.remove("b", "a")
    await coordinator.submit_many("b", [Event(player_id=p, delta=1) for p in "ab"])
    assert await scores_in(coordinator) == {"b": 1}


async def test_correcting_a_best_score_takes_it_back_wherever_it_showed(coordinator, create, clock):
    await create(keep="best", windows=["daily"], rolling_days=3)
    await coordinator.submit("b", "a", value=40, segments={"region": "eu"})
    clock.advance(days=1)
    await coordinator.submit("b", "a", value=9_999)
    assert await coordinator.correct("b", "a", 50, reason="speed hack")
    views = [(None, None), (None, "region=eu"), ("daily", None), ("rolling", None), (YESTERDAY, None)]
    assert [(await scores_in(coordinator, *view))["a"] for view in views] == [50, 50, 50, 50, 40]
    assert await coordinator.correct("b", "a", 7, window=YESTERDAY)
    assert not await coordinator.correct("b", "a", 7, window=YESTERDAY)
    await coordinator.submit("b", "a", value=60)
    assert [(await scores_in(coordinator, *view))["a"] for view in views] == [60, 60, 60, 60, 7]
    with pytest.raises(NotFoundError):
        await coordinator.correct("b", "misspelt", 1)
    assert [(a.detail, a.reason) for a in await coordinator.list_actions("b", player_id="a")] == [
        (f"{YESTERDAY}: 40 to 7", ""),
        ("all-time: 9999 to 50, and in 2 windows", "speed hack"),
    ]


async def test_erasing_leaves_the_id_in_no_table_once_the_log_has_gone(settings, layout, clock, tiny_views):
    async with Coordinator(settings.model_copy(update={"log_retention_s": 0})) as api:
        await api.create_board(
            "b",
            layout=layout,
            shards=2,
            windows=["daily"],
            rolling_days=2,
            bounds=Bounds(events_per_minute=9),
        )
        await api.submit_many("b", crowd(20)[0])
        await api.submit("b", "forget me", delta=3, segments={"region": "eu"})
        for letter in "xyz":  # enough to need a chunk
            await api.submit("b", "forget me", delta=1, event_id=letter * 100)
        await api.set_profiles("b", {"forget me": Profile(name="x")})
        clock.advance(days=1)
        await until_archived(api, YESTERDAY)
        await api.correct("b", "forget me", 4, reason="forget me asked")

        def tables_with_the_id(session):
            return [
                t for t in migrations.TABLES if "forget me" in repr(session._sql.rows(f"SELECT * FROM {t}"))
            ]

        async def is_gone():
            assert await api._context.ledger.read(tables_with_the_id) == []

        assert len(await api._context.ledger.read(tables_with_the_id)) >= 6
        assert await api.erase("b", "forget me", reason="request 12")
        await eventually(is_gone)
        assert len(await scores_in(api, YESTERDAY)) == 20
        assert not await api.erase("b", "forget me")
        actions = [(a.action, a.player_id, a.reason) for a in await api.list_actions("b", limit=2)]
        assert actions == [("erase", None, "request 12"), ("correct", None, "")]


async def test_implausible_events_are_refused_and_spare_the_rest(coordinator, create):
    await create(decimals=1, bounds=Bounds(min_score=10, max_score="99.5", min_delta=-5, max_delta=50))
    amounts = [
        {"delta": 4},
        {"delta": 51},
        {"delta": -1},
        {"value": 9},
        {"value": 100},
        {"value": 60},
        {"delta": 40},
    ]
    results = await coordinator.submit_many("b", [Event(player_id="a", **amount) for amount in amounts])
    assert [getattr(result, "score", None) for result in results] == [4, None, None, None, None, 60, None]
    assert str(results[-1]) == "score 100.0 is above the board's bound max_score of 99.5"
    assert isinstance(results[-1], OutOfRangeError)
    board = await coordinator.set_bounds("b", Bounds(max_score=20))
    assert board.bounds == Bounds(max_score=Decimal("20.0"))
    assert (await coordinator.submit("b", "a", delta=-30)).score == 30


async def test_the_submission_limit_is_shared_by_coordinators_and_spares_repeats(
    coordinator, create, clock, settings
):
    await create(bounds=Bounds(events_per_minute=2))
    async with Coordinator(settings) as other:
        await coordinator.submit("b", "a", delta=1, event_id="1")
        await other.submit("b", "a", delta=1, event_id="2")
        with pytest.raises(ResourceExhaustedError):
            await other.submit("b", "a", delta=1, event_id="3")
    assert (await coordinator.submit("b", "a", delta=1, event_id="2")).duplicate
    assert (await coordinator.submit("b", "b", delta=1)).score == 1
    await coordinator.submit_many("b", [Event(player_id="a", delta=1)] * 5, backfill=True)
    clock.advance(minutes=1)
    assert (await coordinator.submit("b", "a", delta=1, event_id="3")).score == 8


async def test_history_shows_one_players_events_newest_first(coordinator, create):
    await create(windows=["daily"])
    await coordinator.submit("b", "a", delta=3, event_id="m1", time=at("2026-10-01T00:00:00Z"))
    await coordinator.submit("b", "other", delta=1, event_id="m1")
    await coordinator.submit("b", "a", value=5, event_id="m2", time=at("2026-10-10T00:00:00Z"))
    await coordinator.ban("b", "a")
    history = await coordinator.history("b", "a")
    assert (history.score, history.banned) == (5, True)
    assert [(e.event_id, e.delta, e.value, e.missed) for e in history.events] == [
        ("m2", None, 5, ()),
        ("m1", 3, None, ("daily:2026-10-01",)),
    ]
    assert (await coordinator.history("b", "a", 1)).events == history.events[:1]


async def test_history_shows_a_time_beyond_the_years_that_python_has(coordinator, create):
    await create()
    await coordinator.submit("b", "a", delta=1, time=at("9999-12-31T23:59:59-12:00"))
    assert (await coordinator.history("b", "a")).events[0].time.year == 9999


async def test_the_record_of_actions_outlives_the_board(coordinator, create):
    await create()
    await coordinator.reshard("b", shards=2)
    await coordinator.start_season("b", "s1")
    await coordinator.delete_board("b")
    actions = await coordinator.list_actions("b")
    assert [action.action for action in actions] == ["delete", "season", "reshard", "create"]
    assert await coordinator.list_actions("b", before=actions[1].number) == actions[2:]
    with pytest.raises(NotFoundError):
        await coordinator.list_actions("misspelt")


@pytest.mark.parametrize("order", ["desc", "asc"])
async def test_the_distribution_counts_everyone_once_and_an_outlier_does_not_squeeze_it(
    coordinator, create, order
):
    await create(order=order, ties="earliest", exact_top=10)
    assert (await coordinator.distribution("b", segment="x=y")).buckets == ()
    events, scores = crowd(1_000, lambda n: n % 90 - 30 if n else 9_999_999, segments={"x": "y"})
    await coordinator.submit_many("b", events)
    for segment in ("x=y", None):
        found = await coordinator.distribution("b", 12, segment=segment)
        assert [b.low for b in found.buckets] == list(range(-30, 61, 10))
        assert found.exact == bool(segment)
        for bucket in found.buckets:
            assert bucket.players == sum(
                bucket.low <= s < (bucket.high if bucket.high is not None else 10**9) for s in scores.values()
            )
