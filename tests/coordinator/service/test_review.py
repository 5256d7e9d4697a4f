"""Review: flags, holds, and what an admin does about them."""

from decimal import Decimal

import pytest

from coordinator import Coordinator
from coordinator.ledger.outbox import Outbox
from shardboard import Event, InvalidArgumentError, Leagues, Review, UnavailableError
from tests.support.model import eventually
from tests.support.views import scores_in, until_archived
from tests.support.webhooks import sending_to

pytestmark = pytest.mark.usefixtures("clock")

HOLD = Review(hold=True)


@pytest.fixture(params=["tiered-sqlite", "range-postgresql"])
def stores(request):
    return request.param.split("-")


def crowd(size=400, name="p", **fields):
    return [Event(player_id=f"{name}{n}", **fields) for n in range(size)]


@pytest.fixture
def watched(coordinator, create):
    async def create_with_history(review=HOLD, **options):
        await create(review=review, **options)
        await coordinator.submit_many("b", crowd(delta=5))

    return create_with_history


async def flagged(api, **options):
    return [flag.player_id for flag in (await api.list_flags("b", limit=1_000, **options)).flags]


async def test_a_flag_has_the_event_and_is_sent_and_recorded_once(
    coordinator, settings, watched, receiver, clock
):
    await watched(Review(), decimals=1)
    event = {"delta": "50.5", "event_id": "e", "metadata": {"replay": "r1"}}
    async with Coordinator(sending_to(receiver, settings)) as other:
        for _ in range(2):
            result = await other.submit("b", "cheat", **event)
        await receiver.until(1)
    assert (result.visible, result.held, (await coordinator.rank("b", "cheat")).rank) == (True, False, 1)

    reason = "delta 50.5 is 10 times beyond the usual: nearly all recent deltas are within 5 of zero"
    (flag,) = (await coordinator.list_flags("b")).flags
    assert (flag.player_id, flag.event_id, flag.reason, flag.raised_at) == ("cheat", "e", reason, clock.time)
    assert (flag.delta, flag.value, flag.held, flag.metadata) == (
        Decimal("50.5"),
        None,
        False,
        {"replay": "r1"},
    )
    sent = receiver.of_type("flag.raised")[0].json["data"]
    assert (
        sent.items()
        >= (event | {"board": "b", "player_id": "cheat", "reason": reason, "delta": 50.5}).items()
    )
    (action,) = await coordinator.list_actions("b", player_id="cheat")
    assert (action.action, action.actor, action.reason) == ("flag", None, reason)


async def test_an_event_its_flag_and_its_webhook_are_one_transaction(coordinator, watched, monkeypatch):
    def fail(*_):
        raise UnavailableError("the ledger went away")

    await watched()
    monkeypatch.setattr(Outbox, "add", fail)
    with pytest.raises(UnavailableError):
        await coordinator.submit("b", "cheat", delta=900)
    history = await coordinator.history("b", "cheat")
    assert (history.score, history.held, await flagged(coordinator)) == (None, False, [])


async def test_which_events_are_reviewed(coordinator, create):
    await create(review=Review(), max_score=10**6)
    events = [
        Event(player_id="too early", delta=900),
        *crowd(delta=5),
        Event(player_id="in the same batch", delta=-900),
        Event(player_id="at the limit", delta=50),
        Event(player_id="refused", delta=10**7),
        Event(player_id="no values yet", value=900),
    ]
    await coordinator.submit_many("b", events)
    await coordinator.submit_many("b", crowd(value=7, version=2), backfill=True)
    await coordinator.submit_many("b", [Event(player_id="backfill", value=900)], backfill=True)
    await coordinator.submit_many("b", [Event(player_id="lagged", value=900)], lagged=True)
    await coordinator.submit("b", "p1", value=900, version=1)
    await coordinator.ban("b", "banned")
    await coordinator.submit("b", "banned", value=900)
    assert await flagged(coordinator) == ["in the same batch", "lagged"]


async def test_a_stale_value_is_reviewed_if_it_counts_in_a_window(coordinator, create, clock):
    await create(review=HOLD, windows=["daily"])
    await coordinator.submit_many("b", crowd(value=7, version=5))
    clock.advance(days=1)
    await coordinator.submit("b", "p2", value=7, version=6)
    for player in "p1", "p2":  # Today's window has seen a newer value only from the second.
        assert (await coordinator.submit("b", player, value=900, version=4, time=clock.time)).stale
    assert (await flagged(coordinator), await scores_in(coordinator, "daily")) == (["p1"], {"p2": 7})


async def test_a_hold_hides_the_player_everywhere_until_they_are_cleared(coordinator, watched, clock):
    await watched(windows=["daily"], leagues=Leagues(window="daily", divisions=("only",)))
    await coordinator.submit("b", "star", delta=7, segments={"region": "eu"})
    clock.advance(days=1)
    await until_archived(coordinator, "daily:2026-10-10")

    async def seen():
        views = (None, None), (None, "region=eu"), ("daily", None), ("daily:2026-10-10", "region=eu")
        league = await coordinator.league("b", "star")
        return [(await scores_in(coordinator, *view)).get("star") for view in views], league and league.group

    events = [
        Event(player_id="star", delta=900),
        Event(player_id="p1", delta=1),
        Event(player_id="star", delta=1),
    ]
    results = await coordinator.submit_many("b", events, standing=True)
    assert [(r.held, r.visible, r.banned, bool(r.standing)) for r in results[:2]] == [
        (True, False, False, False),
        (False, True, False, True),
    ]
    assert await seen() == ([None] * 4, None)
    history = await coordinator.history("b", "star")
    assert (history.score, history.held, history.banned) == (908, True, False)
    assert not await coordinator.unban("b", "star")
    await coordinator.update_board("b", clear=["review"])
    assert (await coordinator.submit("b", "star", delta=2)).held
    assert [flag.held for flag in (await coordinator.list_flags("b")).flags] == [True]
    assert await seen() == ([None] * 4, None)

    assert [await coordinator.clear_flags("b", "star", reason="honest") for _ in range(2)] == [True, False]
    assert (await seen(), await flagged(coordinator)) == (([910, 910, 903, 7], 1), [])
    assert [a.action for a in await coordinator.list_actions("b", player_id="star")] == ["clear", "flag"]
    assert (await coordinator.verify("b")).ok


async def test_a_cleared_player_is_flagged_only_for_going_far_beyond_their_own_best(coordinator, watched):
    await watched()
    await coordinator.submit("b", "star", delta=900)
    await coordinator.clear_flags("b", "star")
    held = [
        (await coordinator.submit("b", p, delta=d)).held
        for p, d in (("star", 9_000), ("p1", 900), ("star", 9_001))
    ]
    assert held == [False, True, True]


async def test_a_ban_an_erasure_and_a_deletion_each_take_the_flags_away(coordinator, watched):
    def rows(session):
        tables = "flags", "review_samples", "outbox", "actions"
        return {table: session._sql.rows(f"SELECT * FROM {table}") for table in tables}

    await watched()
    await coordinator.submit_many("b", [Event(player_id=p, delta=900) for p in ("banned", "erased", "left")])
    assert await coordinator.ban("b", "banned")
    assert not await coordinator.clear_flags("b", "banned")
    result = await coordinator.submit("b", "banned", delta=1)
    assert (result.banned, result.held) == (True, False)
    await coordinator.erase("b", "erased")
    await coordinator.remove("b", "left")
    assert await flagged(coordinator) == ["left"]
    assert "erased" not in str(await coordinator._context.ledger.read(rows))
    assert (await coordinator.submit("b", "erased", delta=1)).visible

    await coordinator.delete_board("b")

    async def is_purged():
        left = await coordinator._context.ledger.read(rows)
        return not (left["flags"] or left["review_samples"])

    await eventually(is_purged)


async def test_flags_come_in_pages_and_one_player_cannot_flood_them(coordinator, watched):
    await watched(Review())
    await coordinator.submit_many("b", [Event(player_id="spam", delta=900)] * 300 + crowd(2, "c", delta=900))
    first = await coordinator.list_flags("b", limit=11)
    await coordinator.clear_flags("b", "spam")
    rest = await coordinator.list_flags("b", limit=1, cursor=first.next_cursor)
    assert [flag.player_id for flag in first.flags + rest.flags] == ["spam"] * 10 + ["c0", "c1"]
    assert (rest.next_cursor, await flagged(coordinator, player_id="c1")) == (None, ["c1"])
    with pytest.raises(InvalidArgumentError, match="cursor"):
        await coordinator.list_flags("b", cursor="-1")


async def test_many_cheats_do_not_become_the_usual_but_a_changed_game_does(coordinator, watched):
    await watched(Review())
    mixed = [
        e for pair in zip(crowd(250, "cheat", delta=900), crowd(250, delta=5), strict=True) for e in pair
    ]
    await coordinator.submit_many("b", mixed)
    assert len(await flagged(coordinator)) == 250
    await coordinator.submit_many("b", [*crowd(600, "new", delta=900), Event(player_id="far", delta=10_000)])
    assert (await flagged(coordinator))[250:] == [*(f"new{n}" for n in range(200)), "far"]
    assert (await coordinator.list_actions("b", limit=1))[0].action == "relearn"


async def test_a_change_keeps_the_history_and_clearing_review_forgets_it(coordinator, watched):
    await watched(Review())
    assert (await coordinator.update_board("b", review=Review(factor=2))).review == Review(factor=2.0)
    await coordinator.submit("b", "a", delta=11)
    await coordinator.update_board("b", clear=["review"])
    await coordinator.update_board("b", review=Review())
    await coordinator.submit("b", "z", delta=900)
    assert await flagged(coordinator) == ["a"]
    for bad in {}, Review(hold="yes"), *(Review(factor=f) for f in (1, -5, 1e7, float("nan"), "10")):
        with pytest.raises(InvalidArgumentError, match="review"):
            await coordinator.update_board("b", review=bad)


async def test_the_usual_a_hold_metadata_and_a_league_outlast_a_change_of_decimals(coordinator, watched):
    leagues = Leagues(window="season", divisions=("low", "high"), size=2, promote=1)
    await watched(season="one", leagues=leagues, ties="earliest", max_score=10_000)
    await coordinator.submit("b", "star", delta=900, metadata={"replay": "r1"})
    await coordinator.update_board("b", decimals=1)
    await coordinator.submit("b", "p0", delta="0.5")
    held = [(await coordinator.submit("b", p, delta=d)).held for p, d in (("p2", "49.5"), ("p4", "50.5"))]
    assert held == [False, True]
    await coordinator.clear_flags("b", "star")
    (entry,) = (await coordinator.league("b", "star", metadata=True)).entries
    assert (entry.score, entry.metadata) == (900, {"replay": "r1"})
    await coordinator.start_season("b", "two")
    await coordinator.submit_many("b", crowd(2, delta=1))
    assert [(await coordinator.league("b", p)).division for p in ("p0", "p1")] == ["high", "low"]
