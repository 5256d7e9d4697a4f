"""The page tells the truth while shards move or fail, under limited keys, on odd input and on a phone."""

import asyncio
import re

from playwright.async_api import expect

from bench.faults.proxy import Proxy
from coordinator import Coordinator
from coordinator.api.server import Server
from shardboard import AsyncClient, Event
from sharding import lifecycle
from tests.support.keys import add_key
from tests.support.nodes import killed
from tests.support.page import (
    PHONE,
    add_board,
    enter_key,
    expect_to_fit_a_phone,
    in_browser,
    search,
    top_names,
    visit,
)
from tests.support.server import port_of, until

pytestmark = in_browser

CROWD = {f"p{n}": 1_000 - n for n in range(1, 101)}


async def test_a_reshard_lasts_until_its_views_have_moved(page, settings, tiny_views, monkeypatch):
    async def publish_when_allowed(*arguments):
        await allowed.acquire()
        await publish(*arguments)

    async def views_are_sharded():
        states = await api._context.ledger.read(lambda session: session.boards())
        return [state.active.shards for state in states] == [2] * 3

    settings = settings.model_copy(update={"view_shard_players": 30})
    async with Coordinator(settings) as api, Server(api, settings) as server:
        await add_board(api, "b", CROWD, season="one", rolling_days=7)
        await until(views_are_sharded)
        allowed, publish = asyncio.Semaphore(1), lifecycle.publish  # The board's own shards may switch.
        monkeypatch.setattr(lifecycle, "publish", publish_when_allowed)
        resharding = asyncio.create_task(api.reshard("b", shards=3))
        await visit(page, server)
        await expect(page.locator(".shards li")).to_have_count(3)
        for left in 2, 1:
            await expect(page.locator(".job strong")).to_have_text(
                [f"Reshard of windows and segments: {left} to go"]
            )
            allowed.release()
        await resharding
        await expect(page.get_by_role("progressbar")).to_have_count(0)


async def test_an_unreachable_shard_has_no_size(page, settings, cluster):
    settings = settings.model_copy(update={"redis_url": cluster.url})
    async with Coordinator(settings) as api, Server(api, settings) as server:
        await add_board(api, "b", CROWD, shards=3)
        async with killed(cluster, 0):
            await visit(page, server)
            lost = page.get_by_role("listitem", name=re.compile(r"Shard \d: size unknown, unreachable"))
            await expect(lost.first).to_be_visible()
            # The other nodes may declare the whole cluster down by now.
            note = re.compile(r" · ([1-9][\d to]* players in 2 of 3 shards|sizes unknown)$")
            await expect(page.locator("#shards-note")).to_have_text(note)


async def test_a_frozen_coordinator_is_not_live(page, server, coordinator):
    await add_board(coordinator, "b", CROWD)
    async with Proxy(port_of(server.http_address)) as proxy:
        await page.goto(f"http://127.0.0.1:{proxy.port}/")
        await expect(page.locator("#live")).to_have_text("Live")
        with proxy.silenced():
            await expect(page.locator("#live")).to_have_text("No answer")
        await expect(page.locator("#live")).to_have_text("Live")


async def test_a_key_with_a_modest_rate_is_never_refused(page, keyed_server, coordinator, keys_file):
    await add_board(coordinator, "b", CROWD)
    await coordinator.submit("b", "p1", segments={"region": "eu"})
    statuses = []
    page.on("response", lambda response: statuses.append(response.status))
    await visit(page, keyed_server)
    secret = add_key(keys_file, "k", "read", rate_per_s=200)
    async with AsyncClient(keyed_server.grpc_address, api_key=secret, timeout_s=60) as client:
        await client.list_segments("b", limit=10_000)  # Charged by its limit, it would use up 50 s.
    await enter_key(page, secret)
    await expect(page.locator("#segment option")).to_have_text(["Everyone", "region=eu"])
    await search(page, "p50")
    await expect(page.locator(".flag")).to_contain_text("p50")
    await expect(page.locator("#trouble")).to_be_hidden()
    assert 429 not in statuses


async def test_a_rate_limit_is_shown_as_one(page, keyed_server, coordinator, keys_file):
    await add_board(coordinator, "b", CROWD)
    await visit(page, keyed_server)
    await enter_key(page, add_key(keys_file, "k", "read", rate_per_s=1))
    await expect(page.locator("#trouble")).to_have_text(
        "This key has reached its rate limit, so the page updates more slowly."
    )


async def test_the_heading_is_of_the_chosen_window(page, server, coordinator, clock):
    await add_board(coordinator, "b", {"ann": 1, "bob": 2}, season="one", windows=["daily"], timezone="CET")
    clock.advance(days=1)
    await coordinator.start_season("b", "two")
    await coordinator.submit("b", "cy", value=3, segments={"region": "eu"})
    for place, count, facts, pill in [
        ({}, "3 players", ["Season two", "CET"], "Live"),
        ({"segment": "region=eu"}, "1 player", ["Season two", "CET"], "Live"),
        ({"window": "season:one"}, "2 players", ["Season one", "^Ended .*11 Oct 2026.*14:00"], "Closed"),
        (
            {"window": "daily:2026-10-10"},
            "2 players",
            ["Daily 2026-10-10", "^Ended .*11 Oct.*00:00"],
            "Closed",
        ),
        ({"window": "daily"}, "1 player", ["Daily 2026-10-11", "^Ends .*12 Oct"], "Live"),
        ({"window": "season"}, "1 player", ["Season two", "CET"], "Live"),
    ]:
        await visit(page, server, **place)
        await expect(page.locator("#facts li")).to_have_text(
            [count, "Higher is better", *map(re.compile, facts)]
        )
        await expect(page.locator("#live")).to_have_text(pill)


async def test_thousands_of_guilds_hide_no_region_and_each_can_be_chosen(page, server, coordinator):
    await add_board(coordinator, "b", {})
    events = (
        Event(player_id=f"p{n}", value=n, segments={"age": f"{n % 3}", "guild": f"g{n:04}", "region": "eu"})
        for n in range(1_010)
    )
    await coordinator.submit_many("b", events)
    await visit(page, server)
    picker = page.get_by_role("combobox", name="Segment")
    await picker.select_option("region=eu")
    await expect(page.locator("#facts")).to_contain_text("1,010 players")
    await expect(picker.locator("[label=age] option")).to_have_text(["age=0", "age=1", "age=2"])
    await picker.select_option(label="Another guild…")
    await expect(page.get_by_label("The segment’s name")).to_be_focused()
    await page.keyboard.type("g1009")
    await page.keyboard.press("Enter")
    await expect(top_names(page)).to_have_text(["p1009"])
    await expect(picker).to_have_value("guild=g1009")


async def test_another_key_lands_on_a_board_of_its_own(page, keyed_server, coordinator, keys_file):
    for board in "a", "b":
        await add_board(coordinator, board, {f"in {board}": 1})
    await visit(page, keyed_server, board="a", player="in a")
    await enter_key(page, add_key(keys_file, "a", "read", boards=("a",)))
    await expect(page.locator(".summary")).to_contain_text("in a")
    await expect(page.locator("#notice")).to_be_hidden()
    await page.get_by_role("button", name="Forget key").click()
    await enter_key(page, add_key(keys_file, "b", "read", boards=("b",)))
    await expect(top_names(page)).to_have_text(["in b"])
    await expect(page.locator("#notice")).to_contain_text("This key sees no board “a”")
    assert page.url.endswith("/?board=b")


async def test_an_id_is_tried_as_typed_and_then_trimmed(page, server, coordinator):
    longest = "x" * 256
    await add_board(coordinator, "b", {"ann": 4, "bob": 3, "bob ": 2, longest: 1})
    await visit(page, server)
    for typed, rank in ("ann ", 1), ("bob ", 3), ("\tbob  ", 2), (f"{longest} ", 4):
        await search(page, typed)
        await expect(page.locator(".summary")).to_contain_text(f"Rank {rank} of 4")
        await expect(page.locator("#top [aria-current] .rank")).to_have_text(str(rank))
    await search(page, "  ")
    await expect(page.locator("#player-body")).to_contain_text("No player with the id")


async def test_a_phone_has_the_shared_player_and_the_banner_on_its_screen(page, coordinator, settings):
    season = "S" * 128
    await add_board(coordinator, "b", CROWD, season=season)
    await page.set_viewport_size(PHONE)
    async with Server(coordinator, settings) as server:
        await visit(page, server, board="b", player="p50")
        await expect(top_names(page)).to_have_count(15)
        await expect(page.locator(".summary")).to_be_in_viewport(ratio=1)
        await expect(page.locator("#facts")).to_contain_text(season)
        await expect_to_fit_a_phone(page)
        await page.locator("#shards").scroll_into_view_if_needed()
    await expect(page.locator("#trouble")).to_be_in_viewport(ratio=1)
