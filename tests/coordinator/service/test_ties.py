"""The three tie rules."""

from datetime import UTC, datetime, timedelta, timezone

import pytest

from shardboard import InvalidArgumentError, OutOfRangeError
from tests.support.model import all_pages, triples

EPOCH = datetime(2026, 1, 1, tzinfo=UTC)


def second(n):
    return EPOCH + timedelta(seconds=n)


async def with_subscores(coordinator):
    page = await coordinator.top("b", fresh=True)
    return [(entry.player_id, entry.score, entry.subscore, entry.rank) for entry in page.entries]


async def test_equal_scores_share_a_rank_and_leave_a_gap(coordinator, create):
    await create({"a": 101, "c": 100, "b": 100, "d": 99})
    want = [("a", 101, 1), ("b", 100, 2), ("c", 100, 2), ("d", 99, 4)]
    assert await all_pages(coordinator, "b") == want
    for mode in ("auto", "exact", "approx"):
        assert triples(await coordinator.ranks("b", ["a", "b", "c", "d"], mode=mode)) == want


async def test_two_players_at_zero_are_both_first(coordinator, create):
    await create({"a": 0})
    await coordinator.submit("b", "b", delta=0)
    want = [("a", 0, 1), ("b", 0, 1)]
    assert await all_pages(coordinator, "b") == want
    assert triples(await coordinator.ranks("b", ["a", "b"])) == want


@pytest.mark.parametrize(("order", "worse"), [("desc", 5), ("asc", 15)])
async def test_the_first_to_reach_a_score_stays_ahead(coordinator, create, order, worse):
    await create(ties="earliest", keep="best", order=order, epoch=EPOCH)
    await coordinator.submit("b", "b", value=10, time=second(1))
    await coordinator.submit("b", "a", value=10, time=second(2))
    for later in ({"delta": 0}, {"value": worse}, {"value": 10}):
        await coordinator.submit("b", "b", time=second(3), **later)
        assert await all_pages(coordinator, "b") == [("b", 10, 1), ("a", 10, 2)]
    assert (await coordinator.rank("b", "b")).time == second(1)


async def test_leaving_a_score_and_returning_goes_to_the_back(coordinator, create):
    await create(ties="earliest", epoch=EPOCH)
    for at, (player, value) in enumerate([("a", -10), ("b", -10), ("a", -9), ("a", -10), ("b", -10)]):
        await coordinator.submit("b", player, value=value, time=second(at))
    assert await all_pages(coordinator, "b") == [("b", -10, 1), ("a", -10, 2)]


async def test_a_sum_is_reached_at_its_latest_part_whichever_arrives_first(coordinator, create):
    await create(ties="earliest", epoch=EPOCH)
    for player, delta, at in [("a", 4, 9), ("a", 6, 1), ("b", 10, 5)]:
        await coordinator.submit("b", player, delta=delta, time=second(at))
    assert await all_pages(coordinator, "b") == [("b", 10, 1), ("a", 10, 2)]


async def test_the_same_second_in_any_time_zone_is_a_tie(coordinator, create):
    await create(ties="earliest", epoch=EPOCH)
    await coordinator.submit("b", "a", value=10, time=second(5.9).astimezone(timezone(timedelta(hours=5.5))))
    await coordinator.submit("b", "b", value=10, time=second(5))
    assert await all_pages(coordinator, "b") == [("a", 10, 1), ("b", 10, 1)]


async def test_an_event_without_a_time_gets_the_present_and_can_be_repeated(coordinator, create):
    await create(ties="earliest")
    before = datetime.now(UTC).replace(microsecond=0)
    await coordinator.submit("b", "a", delta=1, event_id="e1")
    assert before <= (await coordinator.rank("b", "a")).time <= datetime.now(UTC)
    assert (await coordinator.submit("b", "a", delta=1, event_id="e1")).duplicate


async def test_times_fit_up_to_the_stated_limit_and_never_spill_into_the_score(coordinator, create):
    board = await create(ties="earliest", epoch=EPOCH)
    await coordinator.submit("b", "late", value=board.max_score, time=board.max_time)
    await coordinator.submit("b", "early", value=board.max_score - 1, time=EPOCH)
    await coordinator.submit("b", "last", value=-board.max_score, time=board.max_time)
    for time in (second(-1), board.max_time + timedelta(seconds=1)):
        with pytest.raises(OutOfRangeError):
            await coordinator.submit("b", "eve", value=1, time=time)
    assert await all_pages(coordinator, "b") == [
        ("late", board.max_score, 1),
        ("early", board.max_score - 1, 2),
        ("last", -board.max_score, 3),
    ]


@pytest.mark.parametrize(
    ("subscore_order", "want"),
    [
        ("asc", [("b", 100, 20, 1), ("a", 100, 30, 2), ("c", 100, 30, 2), ("d", 99, 0, 4)]),
        (None, [("a", 100, 30, 1), ("c", 100, 30, 1), ("b", 100, 20, 3), ("d", 99, 0, 4)]),
    ],
)
async def test_a_subscore_has_its_own_direction(coordinator, create, subscore_order, want):
    await create(ties="subscore", subscore_order=subscore_order)
    for player, value, subscore in [("a", 100, 30), ("b", 100, 20), ("c", 100, 30), ("d", 99, 0)]:
        await coordinator.submit("b", player, value=value, subscore=subscore)
    assert await with_subscores(coordinator) == want
    assert [(await coordinator.rank_for_score("b", score)).rank for score in (100, 99)] == [1, 4]


async def test_best_keeps_a_score_together_with_its_subscore(coordinator, create):
    await create(ties="subscore", keep="best")
    await coordinator.submit("b", "a", value=10, subscore=1)
    await coordinator.submit("b", "a", value=5, subscore=9)
    assert await with_subscores(coordinator) == [("a", 10, 1, 1)]
    await coordinator.submit("b", "a", value=10, subscore=2)
    await coordinator.submit("b", "a", delta=1)
    assert await with_subscores(coordinator) == [("a", 11, 2, 1)]


async def test_a_subscore_that_is_missing_or_does_not_fit_is_refused(coordinator, create):
    board = await create(ties="subscore")
    await coordinator.submit("b", "a", value=1, subscore=board.max_subscore)
    for player, event, error in [
        ("a", {"value": 2}, InvalidArgumentError),
        ("new", {"delta": 2}, InvalidArgumentError),
        ("a", {"value": 2, "subscore": 1.5}, InvalidArgumentError),
        ("a", {"value": 2, "subscore": -1}, OutOfRangeError),
        ("a", {"value": 2, "subscore": board.max_subscore + 1}, OutOfRangeError),
        ("a", {"value": board.max_score + 1, "subscore": 0}, OutOfRangeError),
    ]:
        with pytest.raises(error):
            await coordinator.submit("b", player, **event)
    assert await with_subscores(coordinator) == [("a", 1, board.max_subscore, 1)]
