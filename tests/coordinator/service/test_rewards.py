"""Settlements, on every layout and both ledgers."""

from datetime import timedelta

import pytest

from shardboard import AlreadyExistsError, Event, FailedPreconditionError, Tier
from tests.support.model import population
from tests.support.rewards import (
    EVERYONE,
    ONE,
    TIERS,
    closed_season,
    listed,
    pages,
    rewards_of,
    row,
    stored_text,
)

pytestmark = pytest.mark.usefixtures("tiny_views")


@pytest.fixture
def close(coordinator, layout):
    """On `tiered`, most players are below the exact top."""
    return lambda scores, **settings: closed_season(
        coordinator, scores, layout=layout, exact_top=5, **settings
    )


async def test_tiers_are_cut_exactly_and_stay_after_backfills_corrections_and_bans(coordinator, close, clock):
    scores = population(150) | {"✨": 10**6, 'a/"b"': 10**6}
    await close(scores)
    tiers = [
        Tier(name="first", max_rank=1),
        Tier(name="nobody", max_percent="0.5"),
        Tier(name="Top 7%", max_percent=7),
        Tier(name="twenty", max_rank=20),
        Tier(name="into the tie at zero", max_percent=80),
    ]
    made = await coordinator.settle("b", ONE, tiers)
    want = rewards_of(scores, tiers)

    late = Event(player_id="p0", value=10**7, time=clock.time - timedelta(hours=1))
    await coordinator.submit_many("b", [late], backfill=True)
    await coordinator.correct("b", "p1", 10**8, window=ONE)
    await coordinator.ban("b", "✨")
    assert [entry.player_id for entry in (await coordinator.top("b", 2, window=ONE)).entries] == ["p1", "p0"]

    assert await coordinator.settle("b", ONE, tiers) == made
    assert (made.window, made.revision, made.total, made.settled_at) == (ONE, 1, 152, clock.time)
    for tier in made.tiers:
        members = [each for each in want if each[3] == tier.name]
        assert (tier.players, await listed(coordinator, tier=tier.name)) == (len(members), members)
    assert [tier.players for tier in made.tiers[:2]] == [2, 0]
    assert await listed(coordinator, limit=50) == want
    assert [row(await coordinator.reward("b", player, ONE)) for player, *_ in want[::5]] == want[::5]
    assert [await coordinator.reward("b", absent, ONE) for absent in ("!", "p1x", "😀")] == [None] * 3


async def test_a_revision_takes_the_standings_anew_and_tells_who_changed_tier(coordinator, close):
    scores = {f"p{n}": 1_000 - n for n in range(120)}
    await close(scores)
    first = await coordinator.settle("b", ONE, TIERS)
    half_paid = await coordinator.list_rewards("b", ONE, limit=10)
    await coordinator.ban("b", "p0")
    await coordinator.correct("b", "p99", 5_000, window=ONE)
    wider = (TIERS[0], Tier(name="silver", max_percent=60))
    with pytest.raises(AlreadyExistsError, match="supersede revision 1"):
        await coordinator.settle("b", ONE, wider)
    with pytest.raises(FailedPreconditionError, match="revision 2"):
        await coordinator.settle("b", ONE, wider, supersedes=2)

    second = await coordinator.settle("b", ONE, wider, supersedes=1, reason="p0 cheated")
    assert await coordinator.settle("b", ONE, wider, supersedes=1) == second
    assert await coordinator.settle("b", ONE, wider) == second
    with pytest.raises(AlreadyExistsError, match="supersede revision 2"):
        await coordinator.settle("b", ONE, TIERS)

    before = rewards_of(scores, TIERS)
    after = rewards_of({p: s for p, s in scores.items() if p != "p0"} | {"p99": 5_000}, wider)
    old, new = ({player: tier for player, _, _, tier in rewards} for rewards in (before, after))
    want = [(p, old.get(p), new.get(p)) for p in sorted(scores) if old.get(p) != new.get(p)]
    changes = await pages(coordinator.list_tier_changes, "changes", board="b", window=ONE, limit=4)
    assert [(c.player_id, c.old_tier, c.new_tier) for c in changes] == want
    assert (second.revision, second.changed, first.changed) == (2, len(want), 0)
    assert await listed(coordinator) == [each for each in after if each[3]]
    assert (await coordinator.reward("b", "p0", ONE, revision=1)).tier == "gold"
    assert await coordinator.reward("b", "p0", ONE) is None

    rest = await coordinator.list_rewards("b", ONE, cursor=half_paid.next_cursor)
    assert (rest.revision, list(map(row, rest.rewards))) == (1, [each for each in before if each[3]][10:])
    for window in (None, ONE):
        found = await pages(coordinator.list_settlements, "settlements", board="b", window=window, limit=1)
        assert found == [second, first]
    actions = [(a.detail, a.reason) for a in await coordinator.list_actions("b") if a.action == "settle"]
    assert actions == [
        (f"{ONE}, revision 2: 119 players", "p0 cheated"),
        (f"{ONE}, revision 1: 120 players", ""),
    ]


async def test_an_erased_player_leaves_every_revision_and_nobody_else_moves(coordinator, close):
    scores = {f"p{n}": n // 8 for n in range(24)}
    await close(scores)
    await coordinator.settle("b", ONE, EVERYONE)
    made = await coordinator.settle("b", ONE, [Tier(name="all", max_percent=100)], supersedes=1)
    cursor = (await coordinator.list_rewards("b", ONE, revision=1, limit=1)).next_cursor
    erased = {"p16", "p17", "p18", "p0", "p9"}  # A whole chunk, and the first and the last by id.
    for player in erased:
        assert await coordinator.erase("b", player)

    want = [each for each in rewards_of(scores, EVERYONE) if each[0] not in erased]
    assert await listed(coordinator, revision=1) == want
    assert list(map(row, (await coordinator.list_rewards("b", ONE, cursor=cursor)).rewards)) == want
    found = [await coordinator.reward("b", player, ONE, revision=1) for player in scores]
    assert sorted(map(row, filter(None, found))) == sorted(want)
    assert (await coordinator.list_settlements("b")).settlements[0] == made
    stored = await stored_text(coordinator)
    assert [player for player in ("p15", *erased) if player in stored] == ["p15"]
