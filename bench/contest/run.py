"""One match from its first team to its settlement, through the API of a real `shardboard serve`."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from statistics import median
from time import perf_counter
from typing import TypeVar

import numpy as np

from bench.checks import WrongAnswerError
from bench.contest.increments import SortedSets
from bench.contest.memory import HostMemory
from bench.contest.plain import Checker
from bench.contest.world import TEAMS_PER_OWNER, World, as_points
from bench.counts import format_count
from bench.journal import Journal
from bench.serving import ServeProcess
from coordinator.contests.live import MAX_SMALL_CONTEST
from coordinator.contests.stored_field import MIN_STORED_RECORDS
from shardboard import AsyncClient
from shardboard.contests.columns import Ints
from shardboard.operations.contests import ContestOperations

T = TypeVar("T")

MATCH = "bench"

_CALL_TIMEOUT_S = 3_600
_WRITERS = 3
_READS = 200
_PROBE_GAP_S = 0.01
_STORE_POLL_S = 0.1


class MatchRun:
    _client: AsyncClient

    def __init__(
        self, world: World, server: ServeProcess, memory: HostMemory, journal: Journal, *, verify: bool
    ) -> None:
        self._world = world
        self._server = server
        self._memory = memory
        self._journal = journal
        self._verify = verify
        self._largest = int(world.contest_ids[0])
        self._large = int(np.count_nonzero(world.sizes > MAX_SMALL_CONTEST))
        """How many contests a publish ranks. They come first."""
        self._checked = 0

    @property
    def _api(self) -> ContestOperations:
        return self._client.contests

    async def run(self, versions: int, baseline: SortedSets | None, *, limits: bool) -> None:
        async with self._serving():
            await self._load(limits)
            self._memory.report(self._journal, "memory, open")
            async with self._timed("freeze", "until version 0 is served"):
                await self._api.freeze(MATCH)
            await self._wait_until_stored()
            await self._time_reads("reads, all tied")
            self._memory.report(self._journal, "memory, with freezing")
            tenths = await self._publish(versions, baseline)
            await self._time_reads("reads, live")
            self._memory.report(self._journal, "memory, live")
        async with self._restarted("restart", "with the host's files"):
            await self._check(versions, tenths)
        shutil.rmtree(self._memory.folder)
        async with self._restarted("new host", "with only the ledger"):
            await self._check(versions, tenths)
            async with self._timed("settle", "from the ledger, with every rank and prize written"):
                await self._api.settle(MATCH, version=versions)
            self._memory.report(self._journal, "memory, with settling")
            await self._time_reads("reads, settled")
            await self._check(versions, tenths, final=True)
        if self._verify:
            self._journal.add("verify", self._checked, f"{self._checked:,} rows equal the plain scorer's")

    @asynccontextmanager
    async def _serving(self) -> AsyncIterator[None]:
        with self._server:
            async with AsyncClient(await self._server.start(), timeout_s=_CALL_TIMEOUT_S) as self._client:
                watching = asyncio.create_task(self._memory.watch())
                try:
                    yield
                finally:
                    watching.cancel()
                    await asyncio.wait([watching])

    @asynccontextmanager
    async def _restarted(self, name: str, what: str) -> AsyncIterator[None]:
        """The server before it was killed with SIGKILL."""
        started = perf_counter()
        async with self._serving():
            start_s, read_s = perf_counter() - started, await _seconds(self._api.leaderboard(self._largest))
            line = f"{read_s:.2f} s for the first page of the largest contest, {what}"
            self._journal.add(
                name,
                {"seconds": read_s, "start_s": start_s},
                line,
                f"the server took {start_s:.1f} s to start",
            )
            await self._read_on_every_worker()
            yield

    async def _read_on_every_worker(self) -> None:
        await asyncio.to_thread(
            self._memory.read_on_every_worker, f"/v1/contests/{self._largest}/leaderboard"
        )

    async def _wait_until_stored(self) -> None:
        world = self._world
        if len(world.sizes) + len(world.team_ids) + world.entries < MIN_STORED_RECORDS:
            return
        jobs_done = partial(self._server.counter, "shardboard_contest_job_seconds_count", "kind")
        async with self._timed("store", "more, in the background, until the ledger has the arrays too"):
            while not (await asyncio.to_thread(jobs_done)).get("store"):  # noqa: ASYNC110
                await asyncio.sleep(_STORE_POLL_S)

    async def _load(self, limits: bool) -> None:
        world, api = self._world, self._api
        create = partial(api.create_contests, MATCH)
        if limits:
            create = partial(create, capacity=int(world.sizes[0]), max_entries_per_owner=TEAMS_PER_OWNER)
        await api.create_match(MATCH)
        async with self._timed("contests", f"for {len(world.sizes):,}"):
            await create(world.contest_ids[: world.head], prizes=world.prizes(0))
            await create(world.contest_ids[world.head :], prizes=world.prizes(world.head))
        async with self._timed("teams", f"for {len(world.team_ids):,}"):
            await _send_all(world.team_batches(owned=limits), lambda teams: api.put_teams(MATCH, teams))
        async with self._timed(
            "entries", f"for {world.entries:,}, with {world.sizes[0]:,} in the largest contest"
        ):
            await _send_all(world.entry_batches(), lambda entries: api.enter(MATCH, entries))

    async def _publish(self, versions: int, baseline: SortedSets | None) -> Ints:
        """The first version is not a ball, so the baseline is filled with it."""
        world, served_s, rounds = self._world, [], []
        stalls_s: list[float] = []
        ranked = int(world.starts[self._large])
        await self._read_on_every_worker()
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
                spans = (0, ranked), (ranked, world.entries)
                same, rest = [await baseline.apply(tenths - before, *span) for span in spans]
                baseline.check(tenths)
                rounds.append((served_s[-1], *same, *rest))
            await self._read_on_every_worker()
            if version < versions:
                before, tenths = tenths, next(balls)
        self._journal.add(
            "publish",
            {"seconds": served_s, "slowest_probe_s": max(stalls_s, default=0), "ranked_entries": ranked},
            f"{median(served_s):.3f} s from a posted vector to a page of it, the median of {versions}; "
            f"the slowest took {max(served_s):.3f} s",
            f"that ranks the {ranked:,} entries ({ranked / world.entries:.0%}) of the {self._large:,} "
            f"contests with over {MAX_SMALL_CONTEST:,}; a smaller contest is ranked by each read of it",
            _probe_text(stalls_s),
        )
        if rounds:
            self._report_baseline(rounds)
        return tenths

    def _report_baseline(self, rounds: list[tuple[float, int, float, int, float]]) -> None:
        """Only the entries that a publish ranks get a ratio. For the rest, the two do different work."""
        names = "ours_s", "commands", "same_s", "rest_commands", "rest_s"
        result = dict(zip(names, zip(*rounds, strict=True), strict=True))
        typical = {name: median(values) for name, values in result.items()}
        ratios = [theirs_s / ours_s for ours_s, _, theirs_s, _, _ in rounds]
        same = (
            f"for the same entries, {format_count(typical['commands'])} commands a ball take "
            f"{typical['same_s']:.2f} s: {median(ratios):,.0f} times as long "
            f"({min(ratios):,.0f} to {max(ratios):,.0f})"
        )
        self._journal.add(
            "ZINCRBY",
            result,
            same if self._large else "no ratio, since no contest is large enough to be ranked by a publish",
            f"for the smaller contests, {format_count(typical['rest_commands'])} more "
            f"take {typical['rest_s']:.2f} s",
        )

    async def _time_reads(self, name: str) -> None:
        world, api, random = self._world, self._api, self._world.random
        entrants = world.team_ids[world.entrants(random.integers(0, world.sizes[0], _READS))[1]].tolist()
        rows = random.integers(1, world.sizes[0] + 1, _READS).tolist()
        small = world.contest_ids[random.integers(0, len(world.sizes), _READS)].tolist()
        largest_small = int(world.contest_ids[min(self._large, len(world.sizes) - 1)])
        reads: dict[str, Callable[[int], Awaitable[object]]] = {
            "top 10": lambda _: api.leaderboard(self._largest),
            "deep page": lambda at: api.leaderboard(self._largest, from_rank=rows[at]),
            "rank, 11 neighbours": lambda at: api.rank(self._largest, entrants[at], around=5),
            "small contest": lambda at: api.leaderboard(small[at]),
            "largest small contest": lambda _: api.leaderboard(largest_small),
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
