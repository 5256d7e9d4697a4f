"""Finds and starts the browser. Run as a program, it prints the browser's path or fails."""

import os
import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright

NAMES = ["chromium", "chromium-browser", "google-chrome"]
ON_MACOS = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
# Playwright turns off the rest of the browser's own traffic. No name resolves, so only addresses are reached.
FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def find_chromium():
    chosen = os.environ.get("SHARDBOARD_TEST_CHROMIUM")
    for found in filter(None, map(shutil.which, [chosen] if chosen else [*NAMES, ON_MACOS])):
        return found
    raise FileNotFoundError("no Chromium found: run `make test`, or set SHARDBOARD_TEST_CHROMIUM to its path")


@asynccontextmanager
async def chromium():
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=find_chromium(), args=FLAGS) as browser,
    ):
        yield browser


if __name__ == "__main__":
    print(find_chromium())
