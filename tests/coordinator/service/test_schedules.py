"""Schedules, early ends, planned seasons and retention, on a live board."""

import asyncio
from itertools import count

import pytest

from coordinator import Coordinator
from coordinator.commit.changeset import Changeset
from coordinator.model.views import views_prefix
from coordinator.upkeep import freeing, keeper
from shardboard import (
    AlreadyExistsError,
    Event,
    FailedPreconditionError,
    InvalidArgumentError,
    Leagues,
    NotFoundError,
    RewardRule,
    Schedule,
    Tier,
    UnavailableError,
)
from tests.support.boards import rows_in
from tests.support.model import eventually
from tests.support.server import until
from tests.support.views import at, crowd, scores_in, until_archived

pytestmark = pytest.mark.usefixtures("clock")

RAID = Schedule(name="raid", cron="0 10 * * *", duration_s=4 * 3_600)
CUP = Schedule(
    name="cup", starts_at=at("2026-10-10T11:00:00Z"), ends_at=at("2026-10-11T11:00:00Z"), max_attempts=2
)
OFTEN = Schedule(name="often", cron="*/15 * * * *")
TODAY = "daily:2026-10-10"


@pytest.fixture(params=["hash-sqlite", "range-postgresql"])
def stores(request):
    """These windows stay small, so the board's layout plays no part."""
    return request.param.split("-")


async def states(api):
    return {window.name: window.state for window in await api.list_windows("b")}


async def view_labels(api):
    views = await api._in_ledger("b", lambda session, root: session.views.under(views_prefix(root)))
    return [view.view.label for view in views]


async def test_a_schedule_takes_events_only_while_one_of_its_windows_runs(coordinator, create, clock):
    assert (await create(schedules=[RAID])).schedules == (RAID,)
    await coordinator.submit("b", "a", delta=1)
    clock.set("2026-10-10T14:00:00Z")
    assert (await coordinator.submit("b", "a", delta=10)).missed == ()
    await coordinator.submit("b", "a", delta=100, time=at("2026-10-10T13:59:59Z"))
    clock.advance(seconds=300)
    late = await coordinator.submit("b", "a", delta=1_000, time=at("2026-10-10T13:59:59Z"))
    assert late.missed == ("raid:2026-10-10T10:00",)
    await until_archived(coordinator, "raid:2026-10-10T10:00")
    assert await states(coordinator) == {
        "raid:2026-10-11T10:00": "upcoming",
        "raid:2026-10-10T10:00": "archived",
    }
    assert await scores_in(coordinator, "raid") == {"a": 101}
    clock.set("2026-10-11T10:00:00Z")
    assert await scores_in(coordinator, "raid") == {}


async def test_only_an_event_that_counts_uses_up_an_attempt(coordinator, create, settings, clock):
    await create(schedules=[CUP], max_score=100)
    first, third = (Event(player_id="a", delta=1, event_id=name, time=clock.time) for name in ("1", "3"))
    stale = Event(player_id="a", value=9, version=0)
    await coordinator.submit_many(
        "b", [first, first, Event(player_id="a", delta=500), Event(player_id="a", segments={"r": "eu"})]
    )
    async with Coordinator(settings) as other:
        results = await other.submit_many(
            "b", [Event(player_id="a", delta=1, version=1), stale, third, third]
        )
    assert [result.missed for result in results] == [(), (), *[("cup:2026-10-10T11:00",)] * 2]
    assert (await coordinator.submit_many("b", [third], backfill=True))[0].missed
    assert (await scores_in(coordinator, "cup"), await scores_in(coordinator)) == ({"a": 2}, {"a": 3})
    await coordinator.remove("b", "a")
    assert await scores_in(coordinator, "cup") == {}
    assert (await coordinator.submit("b", "a", delta=1)).missed
    await coordinator.erase("b", "a")
    assert not (await coordinator.submit("b", "a", delta=1)).missed


async def test_coordinators_that_race_give_no_extra_attempt(coordinator, create, settings):
    await create(schedules=[CUP])
    players = [f"p{n}" for n in range(20)]
    rounds = [[Event(player_id=p, delta=1, event_id=str(n // 2)) for p in players] for n in range(8)]
    async with Coordinator(settings) as other:
        await asyncio.gather(
            *((coordinator, other)[n % 2].submit_many("b", events) for n, events in enumerate(rounds))
        )
    assert await scores_in(coordinator, "cup") == dict.fromkeys(players, 2)
    assert await scores_in(coordinator) == dict.fromkeys(players, 4)


@pytest.fixture
def loaded_windows(monkeypatch):
    """The windows whose rows commits have read."""
    windows, load = set(), Changeset.load

    def noting_load(changeset, players, *args):
        windows.update(players)
        load(changeset, players, *args)

    monkeypatch.setattr(Changeset, "load", noting_load)
    return windows


async def test_a_ban_reads_only_the_windows_that_the_player_is_in(coordinator, create, loaded_windows):
    await create(schedules=[OFTEN])
    hours = [at(f"2026-10-09T{hour:02}:00:00Z") for hour in range(5)]
    events = [
        Event(player_id=player, delta=1, time=time) for player, time in zip("abbba", hours, strict=True)
    ]
    await coordinator.submit_many("b", events, backfill=True)
    first, last = "often:2026-10-09T00:00", "often:2026-10-09T04:00"
    for act, shown in (coordinator.ban, {}), (coordinator.unban, {"a": 1}), (coordinator.erase, {}):
        loaded_windows.clear()
        await act("b", "a")
        assert loaded_windows == {"", first, last}
        assert await scores_in(coordinator, first) == await scores_in(coordinator, last) == shown


async def test_an_erasure_finds_a_window_in_which_the_player_has_only_a_league_seat(coordinator, create):
    await create({"removed": 1}, schedules=[OFTEN], leagues=Leagues(window="often", divisions=("only",)))
    await coordinator.remove("b", "removed")
    assert "removed" in repr(await rows_in(coordinator, "league_groups"))
    await coordinator.erase("b", "removed")
    assert "removed" not in repr(await rows_in(coordinator, "league_groups"))


async def test_a_move_reads_only_the_open_windows_that_have_had_an_event(coordinator, create, loaded_windows):
    await create(schedules=[OFTEN])
    await coordinator.submit("b", "a", delta=1, time=at("2026-10-10T15:00:00Z"))
    events = [Event(player_id="a", delta=2), Event(player_id="a", segments={"r": "eu"})]
    await coordinator.submit_many("b", events)
    now, ahead = "often:2026-10-10T12:00", "often:2026-10-10T15:00"
    assert loaded_windows - {""} == {now, ahead}
    assert [await scores_in(coordinator, window, "r=eu") for window in (now, ahead)] == [{"a": 2}, {"a": 1}]


@pytest.mark.parametrize("kind", ["raid", "daily", "season"])
async def test_a_window_that_is_ended_early_takes_late_events_only_for_its_grace(
    coordinator, create, clock, kind
):
    await create(schedules=[RAID], windows=["daily"], season="one")
    late = {"delta": 1, "time": at("2026-10-10T11:59:00Z")}
    await coordinator.submit("b", "a", delta=1)
    ended = await coordinator.end_window("b", kind, grace_s=60)
    assert (ended.state, ended.ends_at, ended.players) == ("open", clock.time, 1)
    await coordinator.submit("b", "after", delta=1)
    await coordinator.submit("b", "a", **late)
    clock.advance(seconds=10)
    for _ in range(2):
        assert (await coordinator.end_window("b", kind)).ends_at == ended.ends_at
    assert (await coordinator.submit("b", "a", **late)).missed == (ended.name,)
    await until_archived(coordinator, ended.name)
    assert await scores_in(coordinator, kind) == {"a": 2}
    assert [(a.action, a.detail) for a in await coordinator.list_actions("b")][:-1] == [
        ("end", ended.name)
    ] * 2


async def test_a_window_that_is_not_running_cannot_be_ended(coordinator, create):
    await create(schedules=[RAID], rolling_days=2)
    for window in ("rolling", "raid:2026-10-11T10:00", "daily"):
        with pytest.raises(FailedPreconditionError):
            await coordinator.end_window("b", window)


async def test_a_planned_season_starts_by_itself_and_gives_the_last_one_grace(coordinator, create, clock):
    await create(season="one")
    await coordinator.submit("b", "a", delta=1)
    for start in ("2026-10-11T00:00:00Z", "2026-10-12T00:00:00Z"):  # The second call moves it.
        assert (await coordinator.start_season("b", "two", starts_at=at(start), grace_s=60)).season == "one"
    clock.set("2026-10-11T23:59:59Z")
    late = {"delta": 1, "time": clock.time}
    await coordinator.submit("b", "a", delta=1)
    assert await states(coordinator) == {"season:two": "upcoming", "season:one": "open"}
    clock.advance(seconds=60)
    assert (await coordinator.get_board("b")).season == "two"
    await coordinator.submit("b", "a", delta=10)
    await coordinator.submit("b", "a", **late)
    clock.advance(seconds=1)
    assert (await coordinator.submit("b", "a", **late)).missed == ("season:one",)
    await until_archived(coordinator, "season:one")
    assert [await scores_in(coordinator, w) for w in ("season:one", "season")] == [{"a": 3}, {"a": 10}]
    with pytest.raises(AlreadyExistsError):
        await coordinator.start_season("b", "two", starts_at=at("2027-01-01T00:00:00Z"))
    with pytest.raises(InvalidArgumentError, match="past"):
        await coordinator.start_season("b", "three", starts_at=at("2026-01-01T00:00:00Z"))


async def test_a_cancelled_season_leaves_nothing_and_the_one_before_it_goes_on(
    coordinator, create, clock, tiny_views, monkeypatch
):
    await create({"a": 1}, season="one")
    start = at("2026-10-11T00:00:00Z")
    await coordinator.start_season("b", "two", starts_at=start)
    await coordinator.submit_many("b", crowd(20, time=start, segments={"r": "eu"})[0])
    with monkeypatch.context() as patch:
        patch.setattr(keeper, "drop_window", lambda *_: asyncio.sleep(0))
        await coordinator.cancel_season("b", "two")
        assert (await coordinator.list_actions("b"))[0].detail == "two cancelled"
        await coordinator.update_board("b", leagues=Leagues(window="season", divisions=("only",)))
    for name, error in ("one", FailedPreconditionError), ("two", NotFoundError):
        with pytest.raises(error):
            await coordinator.cancel_season("b", name)
    clock.advance(days=1)
    assert not (await coordinator.submit("b", "a", delta=1)).missed
    assert await states(coordinator) == {"season:one": "open"}
    assert await scores_in(coordinator, "season") == {"a": 2}

    async def is_purged():
        return await view_labels(coordinator) == ["r=eu", "season:one"]

    await eventually(is_purged)
    await coordinator.start_season("b", "two")
    assert await scores_in(coordinator, "season") == await scores_in(coordinator, "season", "r=eu") == {}


async def test_the_only_season_cannot_be_cancelled_while_leagues_need_it(coordinator, create):
    await create()
    await coordinator.start_season("b", "one", starts_at=at("2027-01-01T00:00:00Z"))
    await coordinator.update_board("b", leagues=Leagues(window="season", divisions=("only",)))
    with pytest.raises(InvalidArgumentError, match="leagues names"):
        await coordinator.cancel_season("b", "one")


async def test_an_added_window_starts_empty_and_a_removed_one_can_still_be_read(
    coordinator, create, settings
):
    await create({"old": 1})
    async with Coordinator(settings) as other:
        await other.submit("b", "old", delta=1)
        await coordinator.update_board("b", windows=["daily"], schedules=[RAID])
        await other.submit("b", "a", delta=1)
        await coordinator.update_board("b", windows=[], schedules=[])
        await other.submit("b", "a", delta=10)
        for window in (TODAY, "raid:2026-10-10T10:00"):
            assert await scores_in(other, window) == {"a": 1}
            with pytest.raises(FailedPreconditionError):
                await other.top("b", window=window.partition(":")[0])
    await coordinator.update_board("b", schedules=[RAID])
    await coordinator.submit("b", "a", delta=100)
    assert await scores_in(coordinator, "raid") == {"a": 101}


async def test_more_grace_keeps_a_window_open_but_never_opens_it_again(coordinator, create, clock):
    await create(windows=["daily"], grace_s=60)
    late = {"delta": 1, "time": clock.time}
    await coordinator.submit("b", "a", **late)
    await coordinator.update_board("b", grace_s=3_600)
    clock.set("2026-10-11T00:30:00Z")
    await coordinator._boards._keeper.start_due_work()
    assert not coordinator._boards._keeper._jobs.running
    assert not (await coordinator.submit("b", "a", **late)).missed
    await coordinator.update_board("b", grace_s=0)
    await coordinator.update_board("b", grace_s=86_400)
    assert (await coordinator.submit("b", "a", **late)).missed == (TODAY,)
    await until_archived(coordinator, TODAY)


async def test_a_refused_change_changes_nothing(coordinator, create):
    board = await create()
    with pytest.raises(InvalidArgumentError):
        await coordinator.update_board("b", windows=["daily"], grace_s=-1)
    assert await coordinator.update_board("b") == board
    assert len(await coordinator.list_actions("b")) == 1


@pytest.mark.parametrize("set_when", ["open", "archived"])
async def test_retention_drops_an_archive_with_its_segments(coordinator, create, clock, tiny_views, set_when):
    await create(windows=["daily"], grace_s=0, window_retention_s=86_400 if set_when == "open" else None)
    events, scores = crowd(20, segments={"r": "eu"})
    await coordinator.submit_many("b", events)
    clock.set("2026-10-11T23:59:59Z")
    await until_archived(coordinator, TODAY)
    await coordinator.update_board("b", window_retention_s=86_400)
    assert await scores_in(coordinator, TODAY, "r=eu") == scores
    clock.advance(seconds=1)

    async def only_the_all_time_segment_is_left():
        return await view_labels(coordinator) == ["r=eu"]

    await eventually(only_the_all_time_segment_is_left)
    rows = "SELECT (SELECT count(*) FROM scores) + (SELECT count(*) FROM standings)"
    assert await coordinator._context.ledger.read(lambda session: session._sql.value(rows)) == 2 * len(scores)
    for call in (
        lambda: coordinator.top("b", window=TODAY, segment="r=eu"),
        lambda: coordinator.correct("b", "p1", 5, window=TODAY),
    ):
        with pytest.raises(NotFoundError, match="window_retention_s"):
            await call()
    old = Event(player_id="p1", delta=1, time=at("2026-10-10T12:00:00Z"))
    assert (await coordinator.submit_many("b", [old], backfill=True))[0].missed == (TODAY,)
    assert await states(coordinator) == {"daily:2026-10-12": "open"}


async def test_a_drop_that_was_cut_short_is_finished_and_troubles_no_write(
    coordinator, create, clock, monkeypatch
):
    await create(windows=["daily"], window_retention_s=0)
    await coordinator.submit("b", "a", delta=1, segments={"r": "eu"})
    stopped = []

    async def stop(*_):
        stopped.append(True)
        raise UnavailableError("stopped")

    with monkeypatch.context() as patch:
        patch.setattr(freeing, "_purge", stop)
        clock.advance(days=1)
        await until(lambda: stopped)
        await coordinator.update_board("b", clear=["window_retention_s"])
        old = Event(player_id="a", delta=1, time=at("2026-10-10T12:00:00Z"))
        assert (await coordinator.submit_many("b", [old], backfill=True))[0].missed == (TODAY,)
        assert await coordinator.ban("b", "a")
        with pytest.raises(NotFoundError, match="window_retention_s"):
            await coordinator.top("b", window=TODAY)

    async def is_gone():
        return await view_labels(coordinator) == ["r=eu"]

    await eventually(is_gone)


async def test_leagues_and_rewards_follow_a_schedule_and_outlast_its_retention(coordinator, create, clock):
    leagues = Leagues(window="raid", size=3, divisions=("bronze", "gold"), promote=1, demote=1)
    rewards = [RewardRule(window="raid", tiers=(Tier(name="top", max_rank=1),), settle_after_s=60)]
    await create(
        {"a": 3, "b": 2, "c": 1}, schedules=[RAID], leagues=leagues, rewards=rewards, window_retention_s=0
    )
    await coordinator.update_board("b", decimals=1)
    assert [entry.score for entry in (await coordinator.league("b", "c")).entries] == [3, 2, 1]
    first = (await coordinator.end_window("b", "raid")).name
    clock.set("2026-10-11T10:00:00Z")
    await until(lambda: coordinator._in_ledger("b", lambda s, root: s.settlements.last_number(root)))

    async def is_dropped():
        await coordinator.update_board(
            "b", window_retention_s=next(retentions)
        )  # This has it looked at again.
        return first not in await states(coordinator)

    retentions = count(1)
    await eventually(is_dropped)
    assert [(await coordinator.reward("b", player, first)).tier for player in "ab"] == ["top", None]
    await coordinator.submit_many("b", [Event(player_id=player, delta=1) for player in "ab"])
    assert [(await coordinator.league("b", player)).division for player in "ab"] == ["gold", "bronze"]
