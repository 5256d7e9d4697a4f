"""Writes at a steady rate, before and through the end of a season."""

import asyncio
from functools import partial
from itertools import cycle
from time import perf_counter

from bench.measure import Latency, open_loop
from bench.population import Population, indexes_of
from bench.subject import DELTA, random_players
from shardboard import AsyncClient


class SteadyWrites:
    def __init__(
        self, client: AsyncClient, board: str, population: Population, rate: int, seconds: float
    ) -> None:
        self._client, self._board, self._population = client, board, population
        self._rate, self._seconds = rate, seconds
        self._players = cycle(random_players(population))
        self._written: list[str] = []

    async def before_rollover(self) -> tuple[Latency, Population]:
        """Also returns the scores on which the season will end."""
        await self._delays(self._seconds)
        delays = await self._delays(3 * self._seconds)
        return Latency.of(delays), self._population.after(indexes_of(self._written), DELTA)

    async def through_rollover(self) -> tuple[Latency, float]:
        """Also returns the seconds until the season was archived."""
        await self._client.start_season(self._board, "second")
        archiving, delays = asyncio.ensure_future(self._until_archived()), list[float]()
        while not archiving.done():
            delays += await self._delays(self._seconds / 5)
        return Latency.of(delays), archiving.result()

    async def _delays(self, seconds: float) -> list[float]:
        write = partial(self._client.submit, self._board, delta=DELTA)
        run = await open_loop(write, self._players, per_s=self._rate, seconds=seconds)
        self._written += run.items
        return run.delays_s + run.unsent_delays_s

    async def _until_archived(self) -> float:
        started = perf_counter()
        while (await self._client.list_windows(self._board))[-1].state != "archived":  # noqa: ASYNC110
            await asyncio.sleep(0.25)
        return perf_counter() - started
