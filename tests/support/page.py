"""What a reader does on the page, and what they see."""

from urllib.parse import urlencode

import pytest
from playwright.async_api import expect

from shardboard import Event

in_browser = pytest.mark.asyncio(loop_scope="module")
MARKUP = "<b>x</b><img src=x onerror=alert(1)>"
PHONE = {"width": 320, "height": 640}


async def visit(page, server, **place):
    await page.goto(f"http://{server.http_address}/?{urlencode(place)}")


async def add_board(coordinator, name, scores, **settings):
    await coordinator.create_board(name, **{"shards": 2} | settings)
    await coordinator.submit_many(name, [Event(player_id=p, value=score) for p, score in scores.items()])


async def search(page, player):
    await page.get_by_role("searchbox", name="Player id").fill(player)
    await page.keyboard.press("Enter")


def top_names(page):
    return page.locator("#top .name")


async def enter_key(page, secret):
    await page.get_by_label("API key").fill(secret)
    await page.keyboard.press("Enter")


async def expect_rows(page, card, rows):
    """Each row is the text of its cells."""
    await expect(page.locator(f"{card} tbody tr > *")).to_have_text([cell for row in rows for cell in row])


async def expect_to_fit_a_phone(page):
    await page.set_viewport_size(PHONE)
    await expect(page.locator("main b, main img")).to_have_count(0)
    assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
