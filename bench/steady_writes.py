"""Writes at a fixed rate while a job runs, to time the job and see what it does to them."""

import asyncio
from collections.abc import Awaitable
from itertools import cycle
from time import perf_counter

from msgspec import Struct

from bench.journal import Journal
from bench.measure import Latency, open_loop
from bench.population import Population, indexes_of
from bench.stack import Stack
from bench.subject import DELTA, random_players
from shardboard import SubmitResult

_POLL_S = 0.1
_MIB = 2**20


class Phase(Struct, frozen=True, kw_only=True):
    seconds: float
    writes: Latency
    rss_before_bytes: int
    rss_peak_bytes: int
    ledger_growth_bytes: int

    def line(self) -> str:
        rss, peak, growth = (
            size / _MIB for size in (self.rss_before_bytes, self.rss_peak_bytes, self.ledger_growth_bytes)
        )
        delays = f"write p99 {self.writes.p99_ms:.1f} ms, slowest {self.writes.max_ms:.0f} ms"
        return f"{self.seconds:.1f} s; {delays}; RSS {rss:,.0f} to {peak:,.0f} MiB; ledger +{growth:,.0f} MiB"


class SteadyWrites:
    def __init__(
        self, stack: Stack, board: str, population: Population, rate: int, seconds: float, journal: Journal
    ) -> None:
        self._stack, self._board, self._population, self._journal = stack, board, population, journal
        # Short runs, so that few of the writes come after the work has ended.
        self._rate, self._seconds, self._run_s = rate, seconds, min(seconds, 0.5)
        self._players, self._written = cycle(random_players(population)), list[str]()

    def population_now(self) -> Population:
        return self._population.after(indexes_of(self._written), DELTA)

    async def _write(self, player: str) -> SubmitResult:
        return await self._stack.client.submit(self._board, player, delta=DELTA)

    async def undisturbed(self, name: str) -> Phase:
        return await self.during(name, asyncio.sleep(self._seconds))

    async def through_rollover(self, name: str) -> Phase:
        """Ends the board's season, and writes until that is archived."""
        client = self._stack.client

        async def archive() -> None:
            while (await client.list_windows(self._board))[-1].state != "archived":  # noqa: ASYNC110
                await asyncio.sleep(_POLL_S)

        await client.start_season(self._board, "second")
        return await self.during(name, archive())

    async def during(self, name: str, work: Awaitable[object]) -> Phase:
        stack = self._stack
        rss, ledger_bytes, delays = [stack.coordinator_rss_bytes()], stack.ledger_bytes(), list[float]()

        async def timed() -> float:
            started, job = perf_counter(), asyncio.ensure_future(work)
            while not (await asyncio.wait([job], timeout=_POLL_S))[0]:
                rss.append(stack.coordinator_rss_bytes())
            job.result()
            return perf_counter() - started

        running = asyncio.ensure_future(timed())
        while not running.done():
            run = await open_loop(self._write, self._players, per_s=self._rate, seconds=self._run_s)
            self._written.extend(run.items)
            delays += run.delays_s + run.unsent_delays_s
        result = Phase(
            seconds=running.result(),
            writes=Latency.of(delays),
            rss_before_bytes=rss[0],
            rss_peak_bytes=max(rss),
            ledger_growth_bytes=stack.ledger_bytes() - ledger_bytes,
        )
        self._journal.add(name, result, result.line())
        return result
