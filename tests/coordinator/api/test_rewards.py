"""Rewards as callers meet them: through the client and over HTTP, with good input and bad."""

from decimal import Decimal

import pytest

from shardboard import (
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    Reward,
    RewardRule,
    Tier,
    TierChange,
)
from tests.support.http import body
from tests.support.rewards import ONE, TIERS, closed_season

B = "/v1/boards/b"
GOLD = TIERS[0]


async def test_the_client_and_http_give_the_same_digits_and_nulls(client, http):
    rule = RewardRule(window="daily", tiers=(Tier(name="top", max_percent=Decimal("0.000001")), GOLD))
    scores = {"ann": "1.25", "bob": "1.50", "cy": "9.00"}
    await closed_season(
        client, scores, decimals=2, order="asc", ties="earliest", windows=["daily"], rewards=[rule]
    )
    assert (await client.get_board("b")).rewards == (rule,)
    assert body(await http.get(B))["rewards"][0]["tiers"][0]["max_percent"] == Decimal("0.000001")

    sent = {"window": ONE, "tiers": [{"name": "top", "max_percent": 66.7}]}
    (tier,) = body(await http.post(f"{B}/settlements", json=sent))["tiers"]
    assert tier == {"name": "top", "max_rank": None, "max_percent": Decimal("66.7"), "players": 2}
    assert (await client.settle("b", ONE, [Tier(name="top", max_percent="66.70")])).revision == 1
    assert await client.reward("b", "cy", ONE) == Reward("cy", Decimal("9.00"), 3, None, 1)
    answer = body(await http.get(f"{B}/players/cy/reward", params={"window": ONE}))
    assert answer == {"player_id": "cy", "score": 9, "rank": 3, "tier": None, "revision": 1}
    await client.settle("b", ONE, [Tier(name="top", max_rank=1)], supersedes=1)
    assert (await client.list_tier_changes("b", ONE)).changes == (TierChange("bob", "top", None),)

    for path, missing in [
        (f"players/dee/reward?window={ONE}", "player"),
        ("players/cy/reward?window=season", "settlement"),
        (f"rewards?window={ONE}&revision=3", "settlement"),
        (f"rewards?window={ONE}&tier=tin", "tier"),
    ]:
        assert (await http.get(f"{B}/{path}")).json()["error"]["missing"] == missing


async def test_bad_tiers_and_rules_are_refused_and_change_nothing(client):
    await closed_season(client, {"ann": 1}, rolling_days=2)
    for tiers, problem in [
        ([], "1 to 100"),
        ([Tier(name=str(n), max_rank=n + 1) for n in range(101)], "1 to 100"),
        ([Tier(name="a")], "either"),
        ([Tier(name="a", max_rank=1, max_percent=1)], "either"),
        ([Tier(name="", max_rank=1)], "name"),
        ([Tier(name="é" * 33, max_rank=1)], "name"),
        ([Tier(name="a", max_rank=0)], "max_rank"),
        ([Tier(name="a", max_percent=0)], "above 0"),
        ([Tier(name="a", max_percent="100.1")], "at most 100"),
        ([Tier(name="a", max_percent="1e-7")], "6 decimals"),
        ([Tier(name="a", max_percent=float("nan"))], "finite"),
        ([GOLD, Tier(name="gold", max_rank=4)], "name of its own"),
        ([*TIERS, Tier(name="tin", max_rank=3)], "best first"),
    ]:
        with pytest.raises(InvalidArgumentError, match=problem):
            await client.settle("b", ONE, tiers)
    season = RewardRule(window="season", tiers=TIERS)
    for rewards, problem in [
        ([season, season], "twice"),
        ([RewardRule(window=f"w{n}", tiers=TIERS) for n in range(151)], "300 tiers"),
        ([RewardRule(window="season", tiers=())], "1 to 100"),
        ([RewardRule(window="season", tiers=TIERS, settle_after_s=-1)], "settle_after_s"),
        *(([RewardRule(window=w, tiers=TIERS)], "only season") for w in ("weekly", "rolling", ONE)),
    ]:
        with pytest.raises(InvalidArgumentError, match=problem):
            await client.update_board("b", rewards=rewards)
    with pytest.raises(InvalidArgumentError, match="none"):
        await client.create_board("c", rewards=[season])
    assert [(board.name, board.rewards) for board in await client.list_boards()] == [("b", ())]
    assert not (await client.list_settlements("b")).settlements


async def test_only_a_closed_window_with_standings_is_settled(client, clock):
    await closed_season(client, {"ann": 1}, windows=["daily"], rolling_days=2)
    clock.set("2026-10-11T00:04:59Z")
    for window, problem in [
        ("season", "still open"),
        ("daily:2026-10-10", "still open"),
        ("rolling", "never closes"),
        ("daily:2025-10-10", "no standings"),
    ]:
        with pytest.raises(FailedPreconditionError, match=problem):
            await client.settle("b", window, TIERS)
    with pytest.raises(NotFoundError):
        await client.settle("b", "season:none", TIERS)

    await client.ban("b", "ann")
    made = await client.settle("b", ONE, TIERS)
    assert (made.total, [tier.players for tier in made.tiers]) == (0, [0, 0])
    assert (await client.list_rewards("b", ONE)).rewards == ()
    with pytest.raises(FailedPreconditionError, match="no earlier"):
        await client.list_tier_changes("b", ONE)


async def test_a_cursor_works_only_in_its_own_listing(client):
    await closed_season(client, {"ann": 2, "bob": 1})
    await client.settle("b", ONE, TIERS)
    await client.settle("b", ONE, TIERS, supersedes=1)
    cursor = (await client.list_rewards("b", ONE, tier="gold", limit=1)).next_cursor
    for call in (
        client.list_rewards("b", ONE, tier="silver", cursor=cursor),
        client.list_rewards("b", ONE, tier="gold", cursor=cursor, revision=1),
        client.list_rewards("b", ONE, tier="gold", cursor=cursor[:-2]),
        client.list_tier_changes("b", ONE, cursor=cursor),
        client.list_settlements("b", cursor=cursor),
    ):
        with pytest.raises(InvalidArgumentError, match="cursor"):
            await call
