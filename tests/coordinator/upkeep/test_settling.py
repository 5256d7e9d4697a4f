"""The job that makes a settlement: unasked, interrupted, and with the window changing under it."""

import asyncio
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coordinator import Coordinator
from coordinator.model.settlements import tiers_of
from coordinator.model.tiers import tier_limits
from coordinator.upkeep import settling
from shardboard import Event, FailedPreconditionError, NotFoundError, RewardRule, Schedule, Tier
from tests.support.boards import rows_in
from tests.support.model import eventually
from tests.support.rewards import EVERYONE, ONE, TIERS, closed_season, listed, rewards_of, stored_text
from tests.support.views import crowd, until_archived

SCORES = {f"p{n}": n for n in range(100)}
DAY = "daily:2026-10-10"
DAILY = RewardRule(window="daily", tiers=TIERS, settle_after_s=3_600)


@pytest.fixture(params=["sqlite", "postgresql"])
def ledger_kind(request, tiny_views):
    return request.param


class Pause:
    """Stops the next job after its first step of copying."""

    def __init__(self):
        self.reached, self.over = asyncio.Event(), asyncio.Event()


@pytest.fixture
def pause(monkeypatch):
    paused, store = Pause(), settling._Job._store

    async def store_and_pause(job, some):
        await store(job, some)
        if not paused.reached.is_set():
            paused.reached.set()
            await paused.over.wait()

    monkeypatch.setattr(settling._Job, "_store", store_and_pause)
    return paused


async def settled(api):
    return [(s.window, s.revision) for s in (await api.list_settlements("b")).settlements]


async def until_settled(api, *want):
    async def check():
        assert await settled(api) == list(want)

    await eventually(check)


async def due_times(api):
    return [due_at for _, _, _, _, due_at, _ in await rows_in(api, "settlements")]


async def closed_day(api, clock, *rules):
    await api.create_board("b", shards=1, windows=["daily", "monthly"], grace_s=60, rewards=rules)
    await api.submit_many("b", crowd(20, lambda n: n)[0])
    clock.set("2026-10-11T00:10:00Z")
    await until_archived(api, DAY)


@given(
    scores=st.lists(st.integers(0, 12), min_size=1, max_size=40),
    ranks=st.sets(st.integers(1, 45), max_size=3),
    percents=st.sets(st.decimals("0.5", 100, places=1), min_size=1, max_size=3),
    size=st.integers(1, 9),
    random=st.randoms(use_true_random=False),
)
def test_any_tiers_are_cut_as_defined_wherever_the_chunks_end(scores, ranks, percents, size, random):
    limits = {"max_rank": sorted(ranks), "max_percent": sorted(percents)}
    fields = [field for field, values in limits.items() for _ in values]
    random.shuffle(fields)
    tiers = [Tier(name=str(at), **{field: limits[field].pop(0)}) for at, field in enumerate(fields)]
    want = rewards_of({str(at): score for at, score in enumerate(scores)}, tiers)

    keys, cutter = sorted(-score for score in scores), settling._Cutter(tier_limits(tiers), len(scores))
    found = [rank for at in range(0, len(keys), size) for rank in cutter.rank(keys[at : at + size])]
    names = tiers_of(keys, tier_limits(tiers), cutter.cuts())
    assert list(zip(found, names, strict=True)) == [(rank, tier) for _, _, rank, tier in want]
    assert [cut.players for cut in cutter.cuts()] == [names.count(tier.name) for tier in tiers]


async def test_it_is_of_one_instant_and_leaves_out_who_is_erased_meanwhile(coordinator, pause, clock):
    await closed_season(coordinator, SCORES)
    call = asyncio.ensure_future(coordinator.settle("b", ONE, EVERYONE))
    await pause.reached.wait()
    with pytest.raises(NotFoundError, match="has not been settled"):
        await coordinator.list_rewards("b", ONE)
    late = Event(player_id="p1", value=500, time=clock.time - timedelta(hours=1))
    await coordinator.submit_many("b", [late], backfill=True)
    for player in ("p98", "p22"):  # One has been copied, and the other is still to come.
        await coordinator.erase("b", player)
    pause.over.set()

    assert (await call).total == 100
    assert await listed(coordinator) == [
        r for r in rewards_of(SCORES, EVERYONE) if r[0] not in ("p98", "p22")
    ]
    assert (await coordinator.reward("b", "p1", ONE)).rank == 99
    stored = await stored_text(coordinator)
    assert [player for player in ("p21", "p22", "p98") if player in stored] == ["p21"]


async def test_another_coordinator_starts_an_interrupted_one_again_unasked(settings, pause):
    async with Coordinator(settings) as first:
        await closed_season(first, SCORES)
        call = asyncio.ensure_future(first.settle("b", ONE, EVERYONE))
        await pause.reached.wait()
        call.cancel()
        await first.ban("b", "p99")
    async with Coordinator(settings) as second:
        await until_settled(second, (ONE, 1))
        assert await listed(second) == rewards_of({f"p{n}": n for n in range(99)}, EVERYONE)


async def test_a_coordinator_that_wakes_after_losing_its_lease_changes_nothing(coordinator, settings, pause):
    await closed_season(coordinator, SCORES)
    call = asyncio.ensure_future(coordinator.settle("b", ONE, EVERYONE))
    await pause.reached.wait()
    async with Coordinator(settings) as other:
        await other._context.ledger.write(lambda s: s._sql.execute("DELETE FROM leases"))
        pause.over.set()
        assert await other.settle("b", ONE, EVERYONE) == await call
    assert await listed(coordinator) == rewards_of(SCORES, EVERYONE)
    assert [action.action for action in await coordinator.list_actions("b")].count("settle") == 1


async def test_settlements_go_with_their_board_even_while_one_is_being_made(coordinator, pause):
    await closed_season(coordinator, SCORES)
    call = asyncio.ensure_future(coordinator.settle("b", ONE, EVERYONE))
    await pause.reached.wait()
    await coordinator.delete_board("b")
    with pytest.raises(NotFoundError):
        await call

    async def is_purged():
        assert not await rows_in(coordinator, "boards")

    await eventually(is_purged)
    pause.over.set()
    await coordinator._started.settler.aclose()
    assert [await rows_in(coordinator, t) for t in ("settlements", "settled_chunks", "outbox")] == [
        [],
        [],
        [],
    ]


async def test_a_rule_settles_each_window_once_and_on_time_whoever_runs_it(coordinator, settings, clock):
    async with Coordinator(settings) as other:
        await closed_day(coordinator, clock, DAILY)
        await other.submit_many(
            "b", [Event(player_id="late", value=99, time=clock.time - timedelta(hours=1))], backfill=True
        )
        clock.set("2026-10-11T01:01:00Z")
        await until_settled(other, (DAY, 1))
        assert (await coordinator.reward("b", "late", DAY)).tier == "gold"
        await other.submit("b", "ann", value=1)
        clock.set("2026-11-02T00:00:00Z")
        await until_archived(other, "monthly:2026-10")
        await until_settled(coordinator, ("daily:2026-10-11", 1), (DAY, 1))
    assert await due_times(coordinator) == [None, None]
    actions = [action for action in await coordinator.list_actions("b") if action.action == "settle"]
    assert [action.actor for action in actions] == [None, None]


async def test_a_changed_rule_holds_for_a_window_that_is_waiting(coordinator, clock):
    await closed_day(coordinator, clock, DAILY)
    closed_at = int(clock.time.timestamp()) - 540
    assert await due_times(coordinator) == [closed_at + 3_600]
    later = RewardRule(window="daily", tiers=TIERS, settle_after_s=7_200)
    assert (await coordinator.update_board("b", rewards=[later])).rewards == (later,)
    assert await due_times(coordinator) == [closed_at + 7_200]
    await coordinator.update_board("b", rewards=[RewardRule(window="daily", tiers=EVERYONE)])
    await until_settled(coordinator, (DAY, 1))
    assert len(await listed(coordinator, DAY)) == 20


async def test_a_rule_that_is_removed_settles_nothing_and_a_new_one_leaves_the_past(coordinator, clock):
    await closed_day(coordinator, clock, DAILY)
    await coordinator.update_board("b", rewards=[])
    await coordinator.update_board("b", rewards=[DAILY])
    assert await due_times(coordinator) == []


@pytest.mark.parametrize(("old", "new"), [(TIERS, EVERYONE), (TIERS, None), (None, TIERS)])
async def test_rewards_for_the_next_season_do_not_reach_the_one_that_has_just_closed(
    coordinator, clock, closing_may_start, old, new
):
    before, after = ([RewardRule(window="season", tiers=tiers)] if tiers else [] for tiers in (old, new))
    await closed_season(coordinator, {"ann": 1}, rewards=before)
    await coordinator.update_board("b", rewards=after)
    closing_may_start.set()
    await until_archived(coordinator, ONE)
    if old:
        await until_settled(coordinator, (ONE, 1))
        (made,) = (await coordinator.list_settlements("b")).settlements
        assert [tier.name for tier in made.tiers] == ["gold", "silver"]
    else:
        assert await due_times(coordinator) == []
    assert sum("window.closed" in str(row) for row in await rows_in(coordinator, "outbox")) == 1


async def test_a_window_that_was_called_off_pays_nobody(coordinator, clock):
    rule = RewardRule(window="raid", tiers=TIERS)
    await coordinator.create_board(
        "b", shards=1, schedules=[Schedule(name="raid", cron="0 13 * * *")], grace_s=0, rewards=[rule]
    )
    await coordinator.submit("b", "early", value=1, time=clock.time + timedelta(hours=1))
    await coordinator.update_board("b", schedules=[Schedule(name="raid", cron="0 18 * * *")])
    clock.advance(hours=2)

    async def is_gone():
        return "raid:2026-10-10T13:00" not in repr(await rows_in(coordinator, "boards"))

    await eventually(is_gone)
    assert await due_times(coordinator) == await rows_in(coordinator, "outbox") == []


async def test_a_change_of_decimals_during_a_settlement_and_between_revisions_changes_no_reward(
    coordinator, pause, clock
):
    await closed_season(coordinator, SCORES, ties="earliest", max_score=1_000)
    call = asyncio.ensure_future(coordinator.settle("b", ONE, EVERYONE))
    await pause.reached.wait()
    await coordinator.update_board("b", decimals=1)
    pause.over.set()
    await call
    assert (await coordinator.settle("b", ONE, EVERYONE, supersedes=1)).changed == 0
    for revision in 1, 2:
        assert await listed(coordinator, revision=revision) == rewards_of(SCORES, EVERYONE)
        assert (await coordinator.reward("b", "p7", ONE, revision=revision)).rank == 93


async def test_an_admin_who_settles_first_takes_the_place_of_the_rule(coordinator, clock):
    await closed_day(coordinator, clock, DAILY)
    made = await coordinator.settle("b", DAY, EVERYONE)
    assert (made.revision, await due_times(coordinator)) == (1, [None])
    await coordinator.update_board("b", windows=[])
    assert len(await listed(coordinator, DAY)) == 20


async def test_the_windows_of_schedules_are_settled_by_rule_and_by_hand(coordinator, clock):
    cup = Schedule(name="cup", starts_at=clock.time, ends_at=clock.time + timedelta(days=2))
    raid, first_raid = Schedule(name="raid", cron="0 * * * *"), "raid:2026-10-10T12:00"
    rule = RewardRule(window="raid", tiers=TIERS, settle_after_s=60)
    await coordinator.create_board("b", shards=1, schedules=[cup, raid], grace_s=0, rewards=[rule])
    events, scores = crowd(20, lambda n: n)
    await coordinator.submit_many("b", events)
    clock.advance(minutes=61)
    await until_settled(coordinator, (first_raid, 1))
    await coordinator.end_window("b", "cup")
    assert (await coordinator.settle("b", "cup", EVERYONE)).window == "cup:2026-10-10T12:00"
    await coordinator.update_board("b", schedules=[])
    assert await listed(coordinator, "cup:2026-10-10T12:00") == rewards_of(scores, EVERYONE)
    assert await listed(coordinator, first_raid) == [each for each in rewards_of(scores, TIERS) if each[3]]


async def test_retention_waits_for_a_settlement_which_then_outlives_the_archive(coordinator, clock):
    async def is_put_off():
        views = await coordinator._context.ledger.read(lambda s: s.views.due(2**40, 9))
        return any(s.view.window == DAY and s.due_at > clock.time.timestamp() for s in views)

    async def is_dropped():
        return DAY not in repr(await rows_in(coordinator, "boards"))

    await closed_day(coordinator, clock, DAILY)
    await coordinator.update_board("b", window_retention_s=0)
    await eventually(is_put_off)
    clock.advance(hours=1)
    await until_settled(coordinator, (DAY, 1))
    clock.advance(hours=1)
    await eventually(is_dropped)

    assert (await coordinator.settle("b", DAY, TIERS)).total == 20
    assert (await coordinator.reward("b", "p19", DAY)).tier == "gold"
    with pytest.raises(FailedPreconditionError, match="window_retention_s"):
        await coordinator.settle("b", DAY, TIERS, supersedes=1)
    assert await coordinator.erase("b", "p19")
    assert await coordinator.reward("b", "p19", DAY) is None


async def test_a_window_whose_first_event_is_late_is_settled_only_if_its_time_is_still_to_come(
    coordinator, clock
):
    clock.set("2026-10-11T00:30:00Z")
    await coordinator.create_board("b", shards=1, windows=["daily"], rewards=[DAILY])
    events = [Event(player_id="ann", value=1, time=clock.time - timedelta(days=days)) for days in (1, 2)]
    await coordinator.submit_many("b", events, backfill=True)
    assert await due_times(coordinator) == [clock.time.timestamp() + 35 * 60]
    clock.advance(minutes=35)
    await until_settled(coordinator, (DAY, 1))
