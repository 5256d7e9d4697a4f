"""How quickly a day leaves the rolling window. In this process, so that the clock can be moved."""

import asyncio
from time import perf_counter
from unittest.mock import patch

from bench.journal import Journal
from bench.load import load
from bench.population import Population
from bench.stack import Stack
from coordinator import Coordinator, Settings
from coordinator.base import clock
from coordinator.cli.common import CommandError


async def measure_expiry(stack: Stack, population: Population, journal: Journal) -> None:
    settings = Settings(
        redis_url=stack.redis_url, ledger_url=f"sqlite:///{stack.folder / 'rolling.db'}", max_queue_wait_s=900
    )
    async with Coordinator(settings) as api:
        await api.create_board("rolling", rolling_days=1)
        await load(api, "rolling", population)
        await api.reshard("rolling", shards=16)
        (today,), started = await api.list_windows("rolling"), perf_counter()
        with patch.object(clock, "now", return_value=clock.now() + 86_400):
            while (window := (await api.list_windows("rolling"))[0]).starts_at == today.starts_at:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
    if window.players:
        raise CommandError(f"{window.players:,} players are still in the rolling window")
    per_s = population.size / (perf_counter() - started)
    journal.add("rolling", {"players_per_s": per_s}, f"{per_s:,.0f} players/s lose their oldest day")
