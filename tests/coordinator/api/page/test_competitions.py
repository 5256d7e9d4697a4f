"""The page's cards of schedules, leagues, rewards and flags."""

import re

import pytest
from playwright.async_api import expect

from shardboard import Event, Leagues, Review, RewardRule, Schedule, Tier
from tests.support.keys import add_key
from tests.support.page import (
    MARKUP,
    add_board,
    enter_key,
    expect_rows,
    expect_to_fit_a_phone,
    in_browser,
    search,
    top_names,
    visit,
)
from tests.support.rewards import ONE
from tests.support.server import until
from tests.support.views import at

pytestmark = [in_browser, pytest.mark.usefixtures("clock")]

SCORES = {f"p{n}": 100 - n for n in range(1, 11)}


async def test_a_plain_board_has_none_of_these_cards(page, server, coordinator):
    await add_board(coordinator, "b", SCORES, season="one")
    async with page.expect_response(re.compile("/flags")), page.expect_response(re.compile("/settlements")):
        await visit(page, server)
    await expect(top_names(page)).to_have_count(10)
    await expect(page.locator("#competitions .card:visible, #tabs:visible")).to_have_count(0)


async def test_schedules_show_their_windows_in_the_boards_time_zone(page, server, coordinator, clock):
    cup = "c" * 32
    schedules = [
        Schedule(name="raid", cron="0 10 * * 6", duration_s=6 * 3_600, max_attempts=3),
        Schedule(name=cup, starts_at=at("2026-10-17T08:00Z"), ends_at=at("2026-10-18T08:00Z")),
    ]
    await add_board(coordinator, "b", SCORES, schedules=schedules, timezone="Europe/Berlin", season="one")
    await coordinator.start_season("b", "two", starts_at=at("2026-11-01T00:00Z"))
    await visit(page, server)
    items = page.locator("#schedules .items > li")
    await expect(items).to_have_text(
        [
            re.compile(r"^raidOpen0 10 \* \* 6Lasts 6 hours3 attempts eachEnds .*10 Oct.*16:00.*10 players"),
            re.compile(f"^{cup}UpcomingOnceStarts .*17 Oct.*10:00"),
            re.compile("^Season twoUpcomingStarts .* 1 Nov.*01:00"),
        ]
    )
    await items.first.get_by_role("link", name=re.compile("Next starts .*17 Oct")).click()
    await expect(page.locator("#live")).to_have_text("Upcoming")
    await expect_to_fit_a_phone(page)

    clock.advance(days=9)
    await visit(page, server, window="raid")
    await expect(page.locator("#live")).to_have_text("Closed")
    await expect(items.locator(".tag")).to_have_text(["Upcoming", "Over", "Upcoming"])


async def test_a_league_shows_the_players_group_and_who_moves(page, server, coordinator):
    async def moves_are_made():
        return (await coordinator.league("b", "p1", window=ONE)).final

    leagues = Leagues(window="season", divisions=("bronze", MARKUP), size=5, promote=1, demote=1)
    await add_board(coordinator, "b", SCORES, season="one", leagues=leagues)
    await visit(page, server)
    await expect(page.locator("#league-body")).to_contain_text("Groups of 51 up, 1 down")
    await search(page, "p3")
    group = await coordinator.league("b", "p3")
    await expect(page.locator("#league .name")).to_have_text([entry.player_id for entry in group.entries])
    await expect(page.locator("#league tbody tr").first).to_contain_text("Going up")
    await expect(page.locator("#league .tag")).to_have_count(1)
    await expect(page.locator("#league .chips [aria-current]")).to_have_text("bronze")

    await coordinator.start_season("b", "two")
    await until(moves_are_made)
    await visit(page, server, window=ONE, player="p1")
    await expect(page.locator("#league tr[aria-current]")).to_contain_text("Moved up")
    await page.get_by_role("combobox", name="Window").select_option("season")
    await expect(page.locator("#league-body")).to_contain_text("joins a group with their next event")
    await expect(page.locator("#league .chips [aria-current]")).to_have_text(MARKUP)
    await search(page, ".")
    await expect(page.locator("#league-body")).to_contain_text("A browser cannot ask")
    await expect_to_fit_a_phone(page)


async def test_rewards_show_the_planned_tiers_and_then_the_settled_ones(page, server, coordinator):
    tiers = (Tier(name=MARKUP, max_rank=1), Tier(name="silver", max_percent="40.5"))
    rule = RewardRule(window="season", tiers=tiers, settle_after_s=7_200)
    await add_board(coordinator, "b", SCORES, season="one", rewards=[rule])
    await visit(page, server, player="p3")
    await expect(page.locator("#rewards")).to_contain_text("Settled 2 hours after each window closes")
    await expect_rows(page, "#rewards", [(MARKUP, "Top 1"), ("silver", "Top 40.5%")])

    await coordinator.start_season("b", "two")
    await coordinator.settle("b", ONE, [Tier(name="silver", max_rank=2)])
    await coordinator.settle("b", ONE, tiers, supersedes=1)
    await page.reload()
    await page.locator("#rewards").get_by_role("link", name="Season one").click()
    await expect_rows(page, "#rewards", [(MARKUP, "Top 1", "1"), ("silver", "Top 40.5%", "3")])
    await expect(page.locator("#rewards")).to_contain_text("Revision 2, in which 3 changed tier")
    await expect(page.locator(".outcome")).to_have_text("“p3” won silver, at rank 3.")
    for player, outcome in ("p5", "won no tier, at rank 5"), ("nobody", "is not in this settlement"):
        await search(page, player)
        await expect(page.locator(".outcome")).to_contain_text(outcome)
    await expect_to_fit_a_phone(page)


async def test_flags_are_listed_for_an_admin_and_explained_to_others(
    page, keyed_server, coordinator, keys_file
):
    await add_board(coordinator, "b", {}, review=Review(hold=True), windows=["daily"])
    await coordinator.submit_many("b", [Event(player_id=f"p{n}", delta=5) for n in range(400)])
    cheats = [MARKUP + "W" * 200, *(f"cheat{n}" for n in range(6))]
    for cheat in cheats:
        await coordinator.submit("b", cheat, delta=9_000, event_id="e" * 128, metadata={"score": 1e300})
    await visit(page, keyed_server)
    await enter_key(page, add_key(keys_file, "reader", "read"))
    await expect(page.locator("#flags-body")).to_have_text("Flags are shown to a key with the scope admin.")
    await expect(page.locator("#live")).to_have_text("Live")
    await expect(page.locator("#trouble")).to_be_hidden()

    await page.get_by_role("button", name="Forget key").click()
    await enter_key(page, add_key(keys_file, "admin", "read", "admin"))
    flags = page.locator("#flags")
    await expect(flags.locator(".name")).to_have_text(cheats[:5])
    await expect(flags.locator(".items > li").first).to_contain_text(
        re.compile("HeldDelta 9.*beyond the usual")
    )
    await expect_to_fit_a_phone(page)
    await flags.get_by_role("button", name="Next page").click()
    await expect(flags.locator(".name")).to_have_text(cheats[5:])
    await flags.get_by_role("button", name="Previous page").click()
    await expect(flags.locator(".name")).to_have_text(cheats[:5])
    await page.get_by_role("combobox", name="Window").select_option("daily")
    await flags.get_by_role("link", name="cheat0").click()
    assert page.url.endswith("?board=b&window=daily&player=cheat0")
