"""Starting a browser is slow, so the tests of a file share one, and with it an event loop."""

from functools import partial

import pytest_asyncio
from playwright.async_api import expect

from coordinator import Coordinator
from coordinator.api.access import keyring
from coordinator.api.server import Server
from tests.support.chromium import chromium

expect.set_options(timeout=30_000)

fixture = partial(pytest_asyncio.fixture, loop_scope="module")


@fixture(scope="module")
async def browser():
    async with chromium() as started:
        yield started


@fixture()
async def coordinator(settings):
    async with Coordinator(settings) as running:
        yield running


@fixture()
async def server(coordinator, settings):
    async with Server(coordinator, settings) as running:
        yield running


@fixture()
async def keyed_server(coordinator, settings, keys_file, monkeypatch):
    monkeypatch.setattr(keyring, "RELOAD_S", 0)
    async with Server(coordinator, settings.model_copy(update={"keys_file": keys_file})) as running:
        yield running


@fixture()
async def page(browser):
    """Fails the test on a script error, a breach of the security policy, or a request to another host."""
    faults = []

    def note_message(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    async with await browser.new_page() as opened:
        opened.on("pageerror", lambda error: faults.append(error))
        opened.on("console", note_message)
        opened.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
        yield opened
    assert faults == []
