"""The timed phases, for Shardboard and for the designs that it is compared with."""

from collections.abc import Awaitable, Callable
from contextlib import closing
from math import ceil
from pathlib import Path
from statistics import fmean

import numpy as np
from msgspec import Struct

from bench.baselines import pipe
from bench.baselines.durable import CONNECTIONS, durable_writer
from bench.baselines.pipe import SortedSet
from bench.baselines.unsharded import KEY, Unsharded
from bench.checks import WrongAnswerError
from bench.measure import Latency, blocking_loop, closed_loop, open_loop
from bench.population import Population, indexes_of
from bench.sending import CLIENT_BATCHED
from bench.subject import DELTA, Subject
from coordinator.local import LocalCluster
from coordinator.local.postgres import LocalPostgres

_SLICE_S = 10


class Rates(Struct, frozen=True):
    slices_per_s: list[float]
    """The rate in each 10 seconds."""

    @property
    def mean(self) -> float:
        return fmean(self.slices_per_s)

    def __str__(self) -> str:
        return f"{self.mean:,.0f} writes/s; the worst {_SLICE_S} s {min(self.slices_per_s):,.0f}/s"


class Sustained(Struct, frozen=True):
    peak: Rates
    at_half_peak: Latency

    def lines(self) -> tuple[str, str]:
        delays = self.at_half_peak
        return (
            f"{CLIENT_BATCHED}: {self.peak}",
            f"  at half of that: p50 {delays.p50_ms:.1f} ms, p99 {delays.p99_ms:.1f} ms",
        )


def length_s(seconds: float) -> float:
    """How long `shardboard` writes for."""
    return 1.5 * seconds


async def shardboard(subject: Subject, seconds: float) -> Sustained:
    """The caller checks the board afterwards."""
    calls = subject.writes(random_ids=True)
    runs = []

    async def one_slice(slice_s: float) -> float:
        runs.append(await closed_loop(calls.call, calls.players, callers=calls.callers, seconds=slice_s))
        return runs[-1].per_s

    peak = await _in_slices(one_slice, seconds)
    runs.append(await open_loop(calls.call, calls.players, per_s=peak.mean / 2, seconds=seconds / 2))
    for run in runs:  # Checking between the slices would give background work time to catch up.
        calls.note(run)
    return Sustained(peak, runs[-1].latency)


async def home_made(folder: Path, population: Population, seconds: float) -> tuple[Rates, Rates]:
    """The rates of one blocking ZINCRBY for each write, and of a PostgreSQL transaction before each."""
    players, expected = population.stream(), population

    def check(written: list[str]) -> None:
        nonlocal expected
        expected = expected.after(indexes := indexes_of(written), DELTA)
        if not np.array_equal(one_set.redis.zmscore(KEY, written), expected.scores(indexes)):
            raise WrongAnswerError("ZINCRBY left other scores than the deltas add up to")

    async def blocking(slice_s: float) -> float:
        check((run := blocking_loop(one_set.incrementer(DELTA), players, seconds=slice_s)).items)
        return run.per_s

    async def durable(slice_s: float) -> float:
        check((run := await closed_loop(write, players, callers=2 * CONNECTIONS, seconds=slice_s)).items)
        return run.per_s

    with LocalCluster(folder / "unsharded", primaries=0) as server, LocalPostgres() as postgres:
        sets = [SortedSet(server.addresses[0], KEY)]
        await pipe.pipe(pipe.encode(population, population.chunks(), sets, folder))
        with closing(Unsharded(server.url)) as one_set:
            in_redis = await _in_slices(blocking, seconds)
            async with durable_writer(postgres.url(), server.url, population) as write:
                return in_redis, await _in_slices(durable, seconds)


async def _in_slices(one_slice: Callable[[float], Awaitable[float]], seconds: float) -> Rates:
    count = ceil(seconds / _SLICE_S)
    return Rates([await one_slice(seconds / count) for _ in range(count)])
