"""The page's screen of a match."""

import pytest
from playwright.async_api import expect

from shardboard.contests import Team
from tests.coordinator.contests.model import POINTS, live_match, open_match, points
from tests.support.keys import add_key
from tests.support.page import (
    add_board,
    enter_key,
    expect_rows,
    expect_to_fit_a_phone,
    in_browser,
    top_names,
    visit,
)

pytestmark = in_browser

LAST_ID = 2**63 - 1


@pytest.fixture
def api(coordinator):
    return coordinator.contests


async def submit(page, label, text):
    await page.get_by_label(label, exact=True).fill(text)
    await page.keyboard.press("Enter")


async def test_a_match_is_followed_from_its_entries_to_its_prizes(page, server, api):
    await open_match(api)
    await visit(page, server)
    await expect(page.locator("#match-facts")).to_contain_text("Open for entries")
    await expect_rows(page, "#contests", [("7", "4", "7,001")])
    await expect_rows(page, "#prizes", [("Rank 1", "5,001"), ("Ranks 2–3", "1,000")])
    await expect(page.locator("#contest-body")).to_contain_text("once the match is frozen")

    await api.freeze("m")
    await api.post_points("m", 1, points({10: 1}))
    await page.reload()
    await expect(page.locator("#contest-version")).to_have_text("Version 1")
    await api.post_points("m", 2, POINTS)
    standings = [("1", "101", "395", "3,001"), ("1", "104", "395", "3,000"), ("3", "102", "374", "1,000")]
    await expect_rows(page, "#contest", [*standings, ("4", "103", "219.5", "–")])
    await expect(page.locator("#contest header > span")).to_have_text(["Version 2", "Live"])
    await page.locator("#contest").get_by_role("link", name="102").click()
    summary = page.locator(".summary > *")
    await expect(summary).to_have_text(
        ["Team 102", "Rank 3", "of 4, with 374 points", "Wins 1,000 as it stands"]
    )
    await expect(page.locator("#team .facts")).to_contain_text("Captain 12")

    await api.disqualify(7, 101, reason="a cheat")
    await api.settle("m")
    await expect(summary).to_have_text(["Team 102", "Rank 2", "of 3, with 374 points", "Won 1,000"])
    await expect(page.locator("#contest-live")).to_have_text("Final")
    await expect(page.locator("#match-facts")).to_contain_text("7,001 paid")
    for team, answer in ("101", "not in the standings"), (" 5 ", "This match has no team 5."):
        await submit(page, "Team id", team)
        await expect(page.locator("#team-body")).to_contain_text(answer)


async def test_long_lists_turn_and_the_largest_ids_stay_exact(page, server, api):
    contests, ids = range(LAST_ID - 7, LAST_ID + 1), range(LAST_ID - 39, LAST_ID + 1)
    await live_match(api, "another")
    await api.create_match("m")
    await api.create_contests("m", list(contests), capacity=50)
    teams = [Team(team_id=i, athletes=range(11), captain=0, vice_captain=1, owner_id=i) for i in ids]
    await api.put_teams("m", teams)
    await api.enter("m", [*((LAST_ID, i) for i in ids), (contests[0], LAST_ID)])
    await api.freeze("m")
    await api.cancel_contests("m", [contests[-2]])

    await visit(page, server, contest=LAST_ID, team=LAST_ID)
    await expect(page.locator("#match-name")).to_have_text("m")
    await expect(page.locator("#team .facts")).to_contain_text(f"Owner {LAST_ID}")
    await expect_rows(page, "#team .scrolls", [(str(contests[0]), "1 of 1", "–")])
    shown = page.locator("#contest .name")
    await page.locator("#contest").get_by_role("button", name="Next page").click()
    await expect(shown).to_have_text(list(map(str, ids[15:30])))
    await page.locator("#contest").get_by_label("Rank to go to").fill("38")
    await page.keyboard.press("Enter")
    await expect(shown).to_have_text(list(map(str, ids[37:])))
    await expect_to_fit_a_phone(page)

    await page.locator("#contests").get_by_role("button", name="Next page").click()
    last_two = [(str(contests[-2]), "Cancelled", "–"), (str(LAST_ID), "40 of 50", "0")]
    await expect_rows(page, "#contests", last_two)
    await page.locator("#contests").get_by_role("link").first.click()
    await expect(page.locator("#contest-body")).to_have_text(f"Contest {contests[-2]} is cancelled.")
    await expect(page.locator("#team .scrolls tbody tr")).to_have_count(2)
    await submit(page, "Contest", "7")
    await expect(page.locator("#match-name")).to_have_text("another")
    await submit(page, "Contest", "8")
    await expect(page.locator("#contest-body")).to_contain_text("no contest 8")
    await api.cancel_match("m")
    await page.get_by_role("combobox", name="Match").select_option("m")
    await expect(page.locator("#contest-body")).to_contain_text("cancelled")


async def test_tabs_lead_to_the_contests_if_the_key_reaches_them(
    page, keyed_server, coordinator, api, keys_file
):
    await add_board(coordinator, "b", {"ann": 1})
    await open_match(api, "a", contest=1)
    await live_match(api)
    await visit(page, keyed_server, player="ann")
    await enter_key(page, add_key(keys_file, "all", "read"))
    await page.get_by_role("link", name="Contests").click()
    await expect(page.locator("#contest-title")).to_have_text("Contest 7")
    await expect_to_fit_a_phone(page)
    await page.get_by_role("link", name="Boards", exact=True).click()
    await expect(page.locator("#player .summary")).to_contain_text("ann")

    await page.get_by_role("link", name="Contests").click()
    await page.get_by_role("button", name="Forget key").click()
    await enter_key(page, add_key(keys_file, "one", "read", boards=("b",)))
    await expect(top_names(page)).to_have_text(["ann"])
    await expect(page.locator("#notice")).to_contain_text("This key sees no contests")
    await expect(page.locator("#tabs:visible, #trouble:visible")).to_have_count(0)
