"""What the next event, or the next midnight, makes of a removal or a correction."""

import pytest

from tests.support.model import eventually
from tests.support.views import scores_in


@pytest.fixture
def stores():
    """These rules are applied before any layout or ledger is, and the model test varies both."""
    return "hash", "sqlite"


async def until_rolling_is(api, scores):
    async def check():
        assert await scores_in(api, "rolling") == scores

    await eventually(check)


@pytest.mark.parametrize("action", ["remove", "erase"])
@pytest.mark.parametrize("banned", [False, True])
async def test_a_player_who_was_taken_off_starts_from_nothing(coordinator, create, clock, action, banned):
    await create(windows=["weekly"], rolling_days=3)
    await coordinator.submit("b", "a", delta=100, segments={"region": "eu"})
    clock.advance(days=1)
    if banned:
        await coordinator.ban("b", "a")
    await getattr(coordinator, action)("b", "a")
    await coordinator.submit("b", "a", delta=1)
    await coordinator.unban("b", "a")
    for window in (None, "weekly", "rolling"):
        assert await scores_in(coordinator, window) == {"a": 1}
        assert await scores_in(coordinator, window, "region=eu") == {}


async def test_a_rolling_correction_outlasts_the_next_event_and_counts_as_today(coordinator, create, clock):
    await create(rolling_days=2)
    await coordinator.submit("b", "a", delta=100)
    await coordinator.submit("b", "leaves", delta=1)
    clock.advance(days=1)
    await coordinator.correct("b", "a", 5, window="rolling")
    await coordinator.submit("b", "a", delta=1)
    assert await scores_in(coordinator, "rolling") == {"a": 6, "leaves": 1}
    clock.advance(days=1)
    await until_rolling_is(coordinator, {"a": 6})
    clock.advance(days=1)
    await until_rolling_is(coordinator, {})


async def test_a_late_value_is_not_added_to_a_corrected_rolling_value(coordinator, create, clock):
    await create(rolling_days=3)
    yesterday = clock.time
    clock.advance(days=1)
    await coordinator.submit("b", "a", value=100)
    await coordinator.correct("b", "a", 6, window="rolling")
    await coordinator.submit("b", "a", value=50, time=yesterday)
    assert await scores_in(coordinator, "rolling") == {"a": 6}


async def test_correcting_a_best_score_lowers_a_rolling_sum_of_smaller_days(coordinator, create, clock):
    await create(keep="best", rolling_days=3)
    await coordinator.submit("b", "a", delta=5)
    clock.advance(days=1)
    await coordinator.submit("b", "a", delta=5)
    await coordinator.correct("b", "a", 6)
    assert await scores_in(coordinator, "rolling") == {"a": 6}
    await coordinator.submit("b", "a", delta=1)
    assert await scores_in(coordinator, "rolling") == {"a": 7}


async def test_a_correction_leaves_an_earlier_window_its_own_time(coordinator, create, clock):
    await create(keep="best", ties="earliest", windows=["daily"], rolling_days=3)
    first_time, first_day = clock.time, "daily:2026-10-10"
    await coordinator.submit("b", "a", value=50)
    clock.advance(days=1)
    await coordinator.submit("b", "a", value=9_999)

    async def row_in(window):
        (entry,) = (await coordinator.top("b", fresh=True, window=window)).entries
        return entry.score, entry.time

    await coordinator.correct("b", "a", 50)
    assert await row_in(None) == await row_in("daily") == (50, clock.time)
    assert await row_in(first_day) == await row_in("rolling") == (50, first_time)
    await coordinator.correct("b", "a", 40, window=first_day)
    assert await row_in(first_day) == (40, first_time)


async def test_days_leave_the_rolling_window_during_a_ban(coordinator, create, clock):
    await create(rolling_days=2)
    for player in ("a", "gone", "witness"):
        await coordinator.submit("b", player, delta=100, segments={"region": "eu"})
    await coordinator.ban("b", "a")
    await coordinator.ban("b", "gone")
    clock.advance(days=1)
    await coordinator.submit("b", "a", delta=1)
    clock.advance(days=1)
    await until_rolling_is(coordinator, {})
    await coordinator.unban("b", "a")
    await coordinator.unban("b", "gone")
    await until_rolling_is(coordinator, {"a": 1})
    assert await scores_in(coordinator, "rolling", "region=eu") == {"a": 1}
