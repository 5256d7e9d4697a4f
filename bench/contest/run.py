"""One match from its first team to its settlement, through the API of a real `shardboard serve`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager
from statistics import median
from time import perf_counter
from typing import TypeVar

import psutil

from bench.checks import WrongAnswerError
from bench.contest.increments import SortedSets
from bench.contest.plain import Checker
from bench.contest.world import World, as_points
from bench.counts import format_bytes, format_count
from bench.journal import Journal
from bench.machine import peak_rss_bytes
from bench.serving import ServeProcess
from shardboard import AsyncClient
from shardboard.contests.columns import Ints
from shardboard.operations.contests import ContestOperations

T = TypeVar("T")

MATCH = "bench"

_CALL_TIMEOUT_S = 3_600
_WRITERS = 3
_READS = 200
_PROBE_GAP_S = 0.01


class MatchRun:
    _client: AsyncClient

    def __init__(self, world: World, server: ServeProcess, journal: Journal, *, verify: bool) -> None:
        self._world = world
        self._server = server
        self._journal = journal
        self._verify = verify
        self._largest = int(world.contest_ids[0])
        self._checked = 0

    @property
    def _api(self) -> ContestOperations:
        return self._client.contests

    async def run(self, versions: int, baseline: SortedSets | None) -> None:
        async with self._serving():
            await self._load()
            async with self._timed("freeze", "until version 0 is served"):
                await self._api.freeze(MATCH)
            await self._time_reads("reads, all tied")
            tenths = await self._publish(versions, baseline)
            await self._time_reads("reads, live")
            self._report_memory("memory, live")
        async with self._serving():
            async with self._timed("restart", "after SIGKILL, until the largest contest is read"):
                await self._api.leaderboard(self._largest)
            await self._check(versions, tenths)
            async with self._timed("settle", "from the ledger, with every rank and prize written"):
                await self._api.settle(MATCH, version=versions)
            await self._time_reads("reads, settled")
            await self._check(versions, tenths, final=True)
            self._report_memory("memory, with settling")
        if self._verify:
            self._journal.add("verify", self._checked, f"{self._checked:,} rows equal the plain scorer's")

    @asynccontextmanager
    async def _serving(self) -> AsyncIterator[None]:
        with self._server:
            async with AsyncClient(await self._server.start(), timeout_s=_CALL_TIMEOUT_S) as self._client:
                yield

    async def _load(self) -> None:
        world, api = self._world, self._api
        await api.create_match(MATCH)
        async with self._timed("contests", f"for {len(world.sizes):,}"):
            await api.create_contests(MATCH, world.contest_ids[: world.head], prizes=world.prizes(0))
            await api.create_contests(MATCH, world.contest_ids[world.head :], prizes=world.prizes(world.head))
        async with self._timed("teams", f"for {len(world.team_ids):,}"):
            await _send_all(world.team_batches(), lambda teams: api.put_teams(MATCH, teams))
        async with self._timed(
            "entries", f"for {world.entries:,}, with {world.sizes[0]:,} in the largest contest"
        ):
            await _send_all(world.entry_batches(), lambda entries: api.enter(MATCH, entries))

    async def _publish(self, versions: int, baseline: SortedSets | None) -> Ints:
        """The first version is not a ball, so the baseline is filled with it."""
        world, served_s, rounds = self._world, [], []
        stalls_s: list[float] = []
        balls = world.balls()
        tenths = before = next(balls)
        for version in range(1, versions + 1):
            async with self._probing(stalls_s):
                started = perf_counter()
                await self._api.post_points(MATCH, version, as_points(tenths))
                if (page := await self._api.leaderboard(self._largest)).version != version:
                    raise WrongAnswerError(f"version {page.version} is served after {version} was published")
                served_s.append(perf_counter() - started)
            await self._check(version, tenths)
            if baseline and version == 1:
                await baseline.fill(tenths)
            elif baseline:
                tail = int(world.starts[world.head])
                parts = [
                    await baseline.apply(tenths - before, *span)
                    for span in ((0, tail), (tail, world.entries))
                ]
                baseline.check(tenths)
                rounds.append(
                    (served_s[-1], parts[0][1], parts[0][1] + parts[1][1], parts[0][0] + parts[1][0])
                )
            if version < versions:
                before, tenths = tenths, next(balls)
        self._journal.add(
            "publish",
            {"seconds": served_s, "slowest_probe_s": max(stalls_s, default=0)},
            f"{median(served_s):.3f} s from a posted vector to a page of it, the median of {versions}; "
            f"the slowest took {max(served_s):.3f} s",
            _probe_text(stalls_s),
        )
        if rounds:
            self._report_baseline(rounds)
        return tenths

    def _report_baseline(self, rounds: list[tuple[float, float, float, int]]) -> None:
        ours_s, head_s, all_s, commands = zip(*rounds, strict=True)

        def ratios(theirs_s: tuple[float, ...]) -> str:
            each = [theirs / ours for theirs, ours in zip(theirs_s, ours_s, strict=True)]
            spread = f"{min(each):,.0f} to {max(each):,.0f}"
            return f"{median(theirs_s):.2f} s: {median(each):,.0f} times as long ({spread})"

        self._journal.add(
            "ZINCRBY",
            {"ours_s": ours_s, "head_s": head_s, "all_s": all_s, "commands": commands},
            f"{format_count(median(commands))} commands a ball take {ratios(all_s)}",
            f"those for the {self._world.head:,} large contests alone take {ratios(head_s)}",
        )

    async def _time_reads(self, name: str) -> None:
        world, api, random = self._world, self._api, self._world.random
        entrants = world.team_ids[world.entrants(random.integers(0, world.sizes[0], _READS))[1]].tolist()
        rows = random.integers(1, world.sizes[0] + 1, _READS).tolist()
        small = world.contest_ids[random.integers(0, len(world.sizes), _READS)].tolist()
        reads: dict[str, Callable[[int], Awaitable[object]]] = {
            "top 10": lambda _: api.leaderboard(self._largest),
            "deep page": lambda at: api.leaderboard(self._largest, from_rank=rows[at]),
            "rank, 11 neighbours": lambda at: api.rank(self._largest, entrants[at], around=5),
            "small contest": lambda at: api.leaderboard(small[at]),
            "team's contests": lambda at: api.team(MATCH, entrants[at]),
        }
        medians_ms = {}
        for kind, read in reads.items():
            medians_ms[kind] = 1000 * median([await _seconds(read(at)) for at in range(_READS)])
        self._journal.add(
            name, medians_ms, "median ms: " + "; ".join(f"{k} {ms:.1f}" for k, ms in medians_ms.items())
        )

    async def _check(self, version: int, tenths: Ints, *, final: bool = False) -> None:
        if self._verify:
            checker = Checker(self._api, MATCH, self._world, version, tenths, final=final)
            await checker.run()
            self._checked += checker.checked

    def _report_memory(self, name: str) -> None:
        process = psutil.Process(self._server.pid)
        peak, now = peak_rss_bytes(process), process.memory_info().rss
        line = f"the coordinator has had {format_bytes(peak)} at most, and has {format_bytes(now)}"
        self._journal.add(name, {"peak_rss_bytes": peak, "rss_bytes": now}, line)

    @asynccontextmanager
    async def _timed(self, name: str, what: str) -> AsyncIterator[None]:
        stalls_s: list[float] = []
        async with self._probing(stalls_s):
            started = perf_counter()
            yield
            seconds = perf_counter() - started
        result = {"seconds": seconds, "slowest_probe_s": max(stalls_s, default=0)}
        self._journal.add(name, result, f"{seconds:.1f} s {what}; {_probe_text(stalls_s)}")

    @asynccontextmanager
    async def _probing(self, delays_s: list[float]) -> AsyncIterator[None]:
        """Times a small call again and again, to show what the work costs the coordinator's other callers."""

        async def probe() -> None:
            while True:
                await asyncio.sleep(_PROBE_GAP_S)
                delays_s.append(await _seconds(self._api.get_match(MATCH)))

        probing = asyncio.create_task(probe())
        try:
            yield
        finally:
            probing.cancel()
            await asyncio.gather(probing, return_exceptions=True)


def _probe_text(delays_s: list[float]) -> str:
    return f"other calls took up to {1000 * max(delays_s):.0f} ms" if delays_s else "no other call was made"


async def _seconds(call: Awaitable[object]) -> float:
    started = perf_counter()
    await call
    return perf_counter() - started


async def _send_all(batches: Iterator[T], send: Callable[[T], Awaitable[None]]) -> None:
    making = asyncio.Lock()

    async def writer() -> None:
        while True:
            async with making:
                batch = await asyncio.to_thread(next, batches, None)
            if batch is None:
                return
            await send(batch)

    async with asyncio.TaskGroup() as writers:
        for _ in range(_WRITERS):
            writers.create_task(writer())
