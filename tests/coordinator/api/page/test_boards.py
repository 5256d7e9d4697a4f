"""The page's screen of a board, in headless Chromium."""

import asyncio
import re

from playwright.async_api import expect

from coordinator.api.access.keys import edit_keys
from coordinator.api.server import Server
from shardboard import Profile
from sharding import lifecycle
from tests.support.keys import add_key
from tests.support.page import (
    MARKUP,
    add_board,
    enter_key,
    expect_to_fit_a_phone,
    in_browser,
    search,
    top_names,
    visit,
)
from tests.support.server import on_ports, port_of

ODD_IDS = ["a/b", "..", ".", "007", "✨Multi✨", "a b+c?d#e&f=%2F", '"score":1', MARKUP]

pytestmark = in_browser


async def test_the_top_is_live_and_a_player_is_found_among_neighbours(page, server, coordinator):
    await add_board(coordinator, "b", {f"p{n}": 1_000 - n for n in range(1, 101)})
    await visit(page, server)
    await expect(top_names(page)).to_have_text([f"p{n}" for n in range(1, 16)])
    await expect(page.locator("#live")).to_have_text("Live")

    await search(page, "p23")
    await expect(page.locator(".summary > *")).to_have_text(["p23", "Top 23%", "Rank 23 of 100", "Score 977"])
    await expect(page.locator("#player tbody .name")).to_have_text(["p21", "p22", "p23", "p24", "p25"])
    await expect(page.locator("#player-spoken")).to_have_text("p23: Top 23%. Rank 23 of 100.")
    await expect(page.locator(".column.marked")).to_have_attribute("title", re.compile("^976 to under 978 "))
    await expect(page.locator(".shards li")).to_have_count(2)
    sizes = [f"Shard {s.index}: {s.players} players" for s in (await coordinator.board_status("b")).shards]
    for shown, size in zip(await page.locator(".shards li").all(), sizes, strict=True):
        await expect(shown).to_have_accessible_name(re.compile(size))

    link = page.locator("#top").get_by_role("link", name="p3", exact=True)
    await link.focus()
    await coordinator.submit("b", "newcomer", value=1_234_567)
    await expect(page.locator("#top td.score").first).to_have_text("1,234,567")
    await expect(link).to_be_focused()
    await page.keyboard.press("Enter")
    await expect(page.locator(".summary")).to_contain_text("Rank 4 of 101")
    await search(page, "nobody")
    await expect(page.locator("#player-body")).to_contain_text("No player with the id “nobody”")
    await expect(page.locator(".flag")).to_have_count(0)


async def test_the_pickers_choose_a_view_and_the_url_keeps_it(page, server, coordinator):
    await add_board(coordinator, "a", {"other": 1})
    await add_board(coordinator, "b", {"veteran": 9}, season="one")
    await coordinator.start_season("b", "two")
    for player, score, region in (("ann", 5, "eu"), ("bob", 7, "us")):
        await coordinator.submit("b", player, value=score, segments={"region": region})
    await visit(page, server)
    for picker, choice, names in [
        ("Board", "b", ["veteran", "bob", "ann"]),
        ("Window", "one", ["veteran"]),
        ("Window", "This season", ["bob", "ann"]),
        ("Segment", "region=eu", ["ann"]),
    ]:
        await page.get_by_role("combobox", name=picker).select_option(label=choice)
        await expect(top_names(page)).to_have_text(names)
    await search(page, "ann")
    assert page.url.endswith("/?board=b&window=season&segment=region%3Deu&player=ann")
    await page.reload()
    await expect(page.locator(".summary")).to_contain_text("Rank 1 of 1")
    for _ in range(2):
        await page.go_back()
    await expect(top_names(page)).to_have_text(["bob", "ann"])
    await expect(page.get_by_role("combobox", name="Segment")).to_have_value("")

    await visit(page, server, board="b", window="daily")
    await expect(page.locator("#top-body")).to_contain_text("The board has no daily window")
    await visit(page, server, board="gone")
    await expect(page.locator("#facts")).to_have_text("No such board")


async def test_any_id_or_name_is_text_and_fits_a_phone(page, server, coordinator):
    await add_board(coordinator, "b" * 128, {p: 2**53 - 1 - n for n, p in enumerate([*ODD_IDS, "named"])})
    profile = Profile(name=MARKUP + "W" * 200, country=MARKUP, avatar="http://avatars.invalid/a.png")
    await coordinator.set_profiles("b" * 128, {"named": profile})
    await page.set_viewport_size({"width": 320, "height": 640})
    await visit(page, server)
    await expect(top_names(page)).to_have_text([*ODD_IDS, profile.name])
    await expect(page.locator("#top td.score").first).to_have_text("9,007,199,254,740,991")
    for rank, player in enumerate([*ODD_IDS, "named"], 1):
        await search(page, player)
        await expect(page.locator(".summary")).to_contain_text(f"Rank {rank} of 9")
        await expect(page.locator("#player [aria-current] a")).to_have_attribute("title", player)
    await expect(page.locator(".flag")).to_contain_text(MARKUP)
    await expect_to_fit_a_phone(page)


async def test_each_kind_of_board_is_shown_as_it_is(page, server, coordinator):
    await visit(page, server)
    await expect(page.get_by_role("heading", name="No boards yet")).to_be_visible()

    await add_board(coordinator, "empty", {})
    await visit(page, server, board="empty")
    await expect(page.locator("#top-body")).to_have_text("Nobody has a score here yet.")
    await expect(page.locator("#distribution-body")).to_have_text("No scores to show yet.")

    laps = {"slow": "9007199254.740991", "quick": "1.5", "early": "-0.000001"}
    await add_board(coordinator, "laps", laps, order="asc", decimals=6)
    await visit(page, server, board="laps", player="quick")
    await expect(page.locator("#top td.score")).to_have_text(
        ["-0.000001", "1.500000", "9,007,199,254.740991"]
    )
    await expect(page.locator("#facts")).to_contain_text("Lower is better")
    await expect(page.locator(".flag")).to_contain_text("1.500000")

    await add_board(
        coordinator, "deep", {f"p{n}": 9_000 - n for n in range(1, 3_001)}, layout="tiered", exact_top=10
    )
    await visit(page, server, board="deep", player="p1500")
    await expect(top_names(page)).to_have_count(10)
    await expect(page.locator(".summary")).to_contain_text(re.compile("About rank .*An estimate"))
    await expect(page.locator("#player-body")).to_contain_text("Neighbours cannot be listed")


async def test_a_migration_shows_its_progress(page, server, coordinator, monkeypatch):
    async def publish_when_seen(*arguments):
        await seen.wait()
        await publish(*arguments)

    await add_board(coordinator, "b", {f"p{n}": n for n in range(100)})
    await visit(page, server)
    await expect(page.locator(".shards li")).to_have_count(2)
    seen, publish = asyncio.Event(), lifecycle.publish
    monkeypatch.setattr(lifecycle, "publish", publish_when_seen)
    resharding = asyncio.create_task(coordinator.reshard("b", layout="range", shards=3))
    progress = page.get_by_role("progressbar", name=re.compile(r"Reshard in progress \d+ of 100 players"))
    await expect(progress).to_be_visible()
    seen.set()
    await resharding
    await expect(progress).to_have_count(0)
    await expect(page.locator(".shards li")).to_have_count(3)


async def test_the_page_outlasts_an_outage(page, coordinator, settings):
    await add_board(coordinator, "b", {"ann": 1})
    async with Server(coordinator, settings) as server:
        await visit(page, server)
        await expect(top_names(page)).to_have_text(["ann"])
    await expect(page.locator("#live")).to_have_text("Reconnecting")
    await expect(page.get_by_role("alert").first).to_contain_text("may be out of date")
    await expect(top_names(page)).to_have_text(["ann"])
    await coordinator.submit("b", "bob", value=2)
    async with Server(coordinator, on_ports(settings, http_port=port_of(server.http_address))):
        await expect(top_names(page)).to_have_text(["bob", "ann"])
        await expect(page.locator("#trouble")).to_be_hidden()


async def test_a_key_is_asked_for_and_never_put_in_a_url(page, coordinator, keyed_server, keys_file):
    await add_board(coordinator, "mine", {"ann": 1})
    await add_board(coordinator, "hidden", {})
    reader, writer = add_key(keys_file, "r", "read", boards=("mine",)), add_key(keys_file, "w", "write")
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    await visit(page, keyed_server, board="mine")
    await enter_key(page, "sbk_unknown")
    await expect(page.locator("#key-problem")).to_contain_text("That key is unknown")
    await enter_key(page, writer)
    await expect(page.locator("#top-body")).to_contain_text("lacks the scope read")
    await page.get_by_role("button", name="Forget key").click()
    await enter_key(page, reader)
    await expect(top_names(page)).to_have_text(["ann"])
    await page.reload()
    await expect(page.locator("#board option")).to_have_text(["mine"])
    edit_keys(keys_file, lambda _: [])
    await coordinator.submit("mine", "bob", value=2)
    await expect(page.locator("#key-problem")).to_contain_text("revoked")
    await expect(page.locator("#dashboard")).to_be_hidden()
    assert [url for url in [*urls, page.url] if "sbk_" in url] == []


async def test_scores_with_many_decimals_are_shown_in_full(page, server, coordinator):
    scores = {"a": "9.007199254740991", "b": "0.000000150000000", "c": "0.000000000000000"}
    await add_board(coordinator, "b", scores | {"d": "-1e-15"}, decimals=15)
    await visit(page, server)
    await expect(page.locator("#top td.score")).to_have_text([*scores.values(), "-0.000000000000001"])
    await search(page, "c")
    await expect(page.locator(".column.marked")).to_have_attribute("title", re.compile(r"^0\.0{15} to "))


def names(first, last):
    return [f"p{n}" for n in range(first, last + 1)]


async def jump(page, rank):
    await page.get_by_role("textbox", name="Rank to go to").fill(rank)
    await page.keyboard.press("Enter")


async def test_pages_turn_both_ways_and_a_rank_can_be_jumped_to(page, server, coordinator, layout):
    scores = {f"p{n}": 2_000 - n for n in range(1, 1_021)} | {"p16": 2_000 - 15}
    await add_board(coordinator, "b", scores, layout=layout, windows=["daily"])
    await visit(page, server)
    back, on = (page.get_by_role("button", name=name) for name in ("Previous page", "Next page"))
    await expect(back).to_be_disabled()
    await on.click()
    await expect(top_names(page)).to_have_text(names(16, 30))
    await expect(page.locator("#top td.rank").first).to_have_text("15")  # The tie spans the two pages.
    await expect(page.locator("#top-pager .note")).to_have_text("16–30 of 1,020")
    await page.keyboard.press("Enter")
    await expect(top_names(page)).to_have_text(names(31, 45))
    await back.click()
    await expect(top_names(page)).to_have_text(names(16, 30))

    await jump(page, "1,010")
    await expect(top_names(page)).to_have_text(names(1_010, 1_020))
    await expect(on).to_be_disabled()
    await page.reload()
    await page.locator("#top").get_by_role("link", name="p1012").click()
    await expect(page.locator("#top [aria-current] .name")).to_have_text("p1012")
    await jump(page, "5000")
    await expect(page.locator("#top-body")).to_have_text("The standings end before rank 5,000.")
    await back.click()
    await expect(top_names(page)).to_have_text(names(1_006, 1_020))
    await jump(page, "7")
    await back.click()
    await expect(top_names(page)).to_have_text(names(1, 15))
    await page.go_back()
    await expect(top_names(page)).to_have_text(names(7, 21))
    await page.get_by_role("combobox", name="Window").select_option("daily")
    await expect(top_names(page)).to_have_text(names(1, 15))


async def test_paging_stops_at_a_tiered_boards_exact_top(page, server, coordinator):
    await add_board(coordinator, "b", {f"p{n}": -n for n in range(1, 200)}, layout="tiered", exact_top=20)
    await visit(page, server, **{"from": 100})
    await expect(page.locator("#top-body")).to_contain_text("20")
    await page.get_by_role("button", name="Previous page").click()
    await expect(top_names(page)).to_have_text(names(6, 20))
    await expect(page.get_by_role("button", name="Next page")).to_be_disabled()


async def test_a_lower_page_appears_and_stays_fresh(page, server, coordinator):
    await add_board(coordinator, "b", {f"p{n}": -n for n in range(1, 16)})
    await visit(page, server, **{"from": "nonsense"})
    await expect(top_names(page)).to_have_text(names(1, 15))
    await expect(page.locator("#top-pager")).to_be_hidden()
    await coordinator.submit("b", "p16", value=-16)
    await page.get_by_role("button", name="Next page").click()
    await expect(top_names(page)).to_have_text(["p16"])
    await coordinator.submit("b", "leader", value=1)
    await expect(top_names(page)).to_have_text(["p15", "p16"])
