"""Takes the README's picture of the page, on a board of generated players. Run it as `make screenshot`."""

import asyncio
import random
import tempfile
from pathlib import Path

from coordinator import Coordinator, Settings
from coordinator.api.server import Server
from coordinator.local import LocalCluster
from shardboard import Event, Profile
from tests.support.chromium import chromium

PICTURE = Path("docs/images/page.png")
PLAYERS = 50_000
TRAITS = "Amber Brisk Cosmic Dusky Frosty Lucky Mellow Neon Quiet Rapid Solar Turbo Velvet Wild"
ANIMALS = "Badger Crane Falcon Gecko Heron Ibex Koala Lynx Marten Otter Panda Raven Tapir Wombat"
COUNTRIES = "BR CA DE ES FR GB IN JP KR MX NG NO PL US"


async def fill(coordinator: Coordinator) -> None:
    chance = random.Random(7)

    def any_of(words: str) -> str:
        return chance.choice(words.split())

    await coordinator.create_board("arena", windows=["daily", "weekly", "monthly"], season="winter")
    for first in range(0, PLAYERS, 5_000):
        ids = [f"u_{n}" for n in range(first, first + 5_000)]
        events = (
            Event(
                player_id=p, value=int(chance.gammavariate(4, 11_000)), segments={"region": any_of("eu na")}
            )
            for p in ids
        )
        await coordinator.submit_many("arena", events)
        names = (f"{any_of(TRAITS)}{any_of(ANIMALS)}{chance.randrange(100)}" for _ in ids)
        profiles = (Profile(name=name, country=any_of(COUNTRIES)) for name in names)
        await coordinator.set_profiles("arena", dict(zip(ids, profiles, strict=True)))


async def photograph(settings: Settings) -> None:
    async with (
        Coordinator(settings) as coordinator,
        Server(coordinator, settings) as server,
        chromium() as browser,
    ):
        await fill(coordinator)
        (entry,) = (await coordinator.top("arena", 1, from_rank=PLAYERS * 225 // 1_000)).entries
        page = await browser.new_page(viewport={"width": 1240, "height": 800})
        await page.goto(f"http://{server.http_address}/?board=arena&window=weekly&player={entry.player_id}")
        for drawn in ("#top tbody", ".flag", ".shards"):
            await page.wait_for_selector(drawn)
        await page.screenshot(path=PICTURE, full_page=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, LocalCluster(Path(folder)) as cluster:
        ledger_url = f"sqlite:///{folder}/ledger.db"
        asyncio.run(
            photograph(Settings(redis_url=cluster.url, ledger_url=ledger_url, grpc_port=0, http_port=0))
        )
