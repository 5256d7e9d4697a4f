"""What a player is told: the previous score, the new standing, and the metadata of a score."""

import asyncio
from contextlib import aclosing
from datetime import timedelta
from decimal import Decimal

from shardboard import Event
from tests.support.views import until_archived


async def shown(api, window=None, segment=None):
    page = await api.top("b", 100, fresh=True, window=window, segment=segment, metadata=True)
    return {entry.player_id: (entry.score, entry.metadata and entry.metadata["r"]) for entry in page.entries}


async def test_each_result_has_the_score_before_it_and_the_standing_after_the_batch(coordinator, create):
    await create({"a": 5, "b": 9, "zero": 0}, decimals=1, max_score=100)
    events = [
        Event(player_id="a", delta="2.5"),
        Event(player_id="a", delta=1_000),
        Event(player_id="a", delta=3),
        Event(player_id="new", value=1),
        Event(player_id="zero", delta=1),
        Event(player_id="nobody", segments={"region": "eu"}),
    ]
    first, refused, *others = await coordinator.submit_many("b", events, standing=True)
    assert refused.code == "OUT_OF_RANGE"
    assert [(r.previous_score, r.score, r.standing and r.standing.rank) for r in (first, *others)] == [
        (5, Decimal("7.5"), 1),
        (Decimal("7.5"), Decimal("10.5"), 1),
        (None, 1, 3),
        (0, 1, 3),
        (None, None, None),
    ]
    unasked = await coordinator.submit("b", "a", delta=1)
    assert (unasked.previous_score, unasked.standing) == (None, None)


async def test_a_repeat_changes_nothing_and_a_banned_player_has_no_standing(coordinator, create):
    await create({"a": 5})
    for previous in 5, 6:
        result = await coordinator.submit("b", "a", delta=1, event_id="e", standing=True)
        assert (result.previous_score, result.standing.score) == (previous, 6)
    await coordinator.ban("b", "a")
    result = await coordinator.submit("b", "a", delta=1, standing=True)
    assert (result.previous_score, result.standing) == (6, None)


async def test_a_batch_that_is_committed_in_parts_keeps_each_previous_score(coordinator, create, monkeypatch):
    monkeypatch.setattr("coordinator.commit.writer._VIEW_CHANGES_PER_COMMIT", 3)
    await create()
    results = await coordinator.submit_many("b", [Event(player_id="a", delta=1)] * 8, standing=True)
    assert [result.previous_score for result in results] == [None, *range(1, 8)]


async def test_each_window_keeps_the_metadata_of_its_own_best(coordinator, create, clock):
    await create(keep="best", windows=["daily"])
    await coordinator.submit("b", "a", value=9, metadata={"r": "best"}, segments={"region": "eu"})
    await coordinator.submit("b", "a", value=9, metadata={"r": "equal"})
    clock.advance(days=1)
    await coordinator.submit("b", "a", value=4, metadata={"r": "today"})
    await coordinator.submit("b", "a", value=3)
    await until_archived(coordinator, "daily:2026-10-10")
    for segment in None, "region=eu":
        assert await shown(coordinator, None, segment) == {"a": (9, "best")}
        assert await shown(coordinator, "daily:2026-10-10", segment) == {"a": (9, "best")}
        assert await shown(coordinator, "daily", segment) == {"a": (4, "today")}

    await coordinator.submit("b", "a", value=5)
    assert (await shown(coordinator), await shown(coordinator, "daily")) == (
        {"a": (9, "best")},
        {"a": (5, None)},
    )


async def test_which_events_take_over_the_metadata_of_a_latest_board(coordinator, create, clock):
    await create(windows=["daily"])
    yesterday = clock.time - timedelta(days=1)
    steps = [
        ({"value": 5, "event_id": "first", "version": 2}, "1", "1", "1"),
        ({"value": 5, "event_id": "first", "version": 2}, "repeat", "1", "1"),
        ({"value": 5, "version": 1, "time": clock.time}, "stale", "1", "1"),
        ({"value": 5}, "same", "same", "same"),
        ({"delta": 0}, "zero", "same", "same"),
        ({"delta": 1, "time": yesterday}, "late", "late", "same"),
        ({"delta": 1}, None, None, None),
    ]
    for event, name, all_time, today in steps:
        await coordinator.submit("b", "a", **event, metadata=name and {"r": name})
        found = [(await shown(coordinator, window))["a"][1] for window in (None, "daily")]
        assert found == [all_time, today], name


async def test_the_rolling_window_shows_the_metadata_of_the_day_that_sets_its_score(
    coordinator, create, clock
):
    await create(keep="best", rolling_days=3)
    for value in 9, 7, 4:
        await coordinator.submit("b", "a", value=value, metadata={"r": value})
        clock.advance(days=1 if value > 4 else 0)
    assert await shown(coordinator, "rolling") == {"a": (9, 9)}
    for best in 7, 4:
        clock.advance(days=1)
        await coordinator.submit("b", "a", value=1)
        assert await shown(coordinator, "rolling") == {"a": (best, best)}


async def test_metadata_outlasts_a_ban_but_not_a_correction_a_removal_or_an_erasure(coordinator, create):
    await create(keep="best", windows=["daily"], rolling_days=2)
    await coordinator.submit_many("b", [Event(player_id=p, value=9, metadata={"r": p}) for p in "wxyz"])
    await coordinator.ban("b", "w")
    await coordinator.unban("b", "w")
    await coordinator.correct("b", "x", 2)
    await coordinator.remove("b", "y")
    await coordinator.erase("b", "z")
    await coordinator.correct("b", "x", 9)
    await coordinator.submit_many("b", [Event(player_id=p, value=9) for p in "yz"])
    for window, x in (None, 9), ("daily", 2), ("rolling", 2):
        assert await shown(coordinator, window) == {
            "w": (9, "w"),
            "x": (x, None),
            "y": (9, None),
            "z": (9, None),
        }


async def test_a_row_that_is_out_of_date_never_gets_the_metadata_of_a_newer_score(coordinator, create):
    await create()
    await coordinator.submit_many(
        "b", [Event(player_id=f"p{n}", value=n, metadata={"r": "old"}) for n in range(5_001)]
    )
    async with aclosing(coordinator.export("b", metadata=True)) as chunks:
        assert {entry.metadata["r"] for entry in await anext(chunks)} == {"old"}
        await coordinator.submit("b", "p0", value=7, metadata={"r": "new"})
        assert [(entry.player_id, entry.score, entry.metadata) for entry in await anext(chunks)] == [
            ("p0", 0, None)
        ]


async def test_every_read_gives_metadata_only_if_asked(coordinator, create):
    await create({"plain": 1}, ties="earliest")
    await coordinator.submit("b", "a", value=2, metadata={"r": 1})

    async def first(stream):
        async with aclosing(stream):
            return await anext(stream)

    for asked in False, True:
        top, rank, around, ranks, friends, watched, exported = await asyncio.gather(
            coordinator.top("b", from_rank=1, metadata=asked),
            coordinator.rank("b", "a", metadata=asked),
            coordinator.rank("b", "a", around=1, metadata=asked),
            coordinator.ranks("b", ["a", "absent", "plain"], metadata=asked),
            coordinator.friends("b", ["plain", "a"], metadata=asked),
            first(coordinator.watch("b", metadata=asked)),
            first(coordinator.export("b", metadata=asked)),
        )
        expected = [{"r": 1} if asked else None, None]
        assert ranks.pop(1) is None
        assert rank.metadata == around.metadata == expected[0]
        friends = [friend.standing for friend in friends.entries]
        for rows in top.entries, around.neighbours, ranks, friends, watched.entries, exported:
            assert [row.metadata for row in rows] == expected


async def test_a_board_that_uses_no_metadata_leagues_or_review_never_reaches_their_code(
    coordinator, create, monkeypatch
):
    def unexpected(*_):
        raise AssertionError("it was reached")

    await create(windows=["daily"])
    for target in "ledger.Session.leagues", "ledger.Session.review":
        monkeypatch.setattr(f"coordinator.{target}", property(unexpected))
    for target in "metadata_scoring.MetadataScoring._score_event", "scoring.Scoring._score_with_previous":
        monkeypatch.setattr(f"coordinator.commit.{target}", unexpected)
    assert (await coordinator.submit("b", "a", delta=1, segments={"region": "eu"})).visible
