"""The rows of `compare --baseline`: Shardboard's side of each row, on this build and on another."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple, TypeVar

from bench import compare_bulk, compare_calls
from bench.arena import Arena
from bench.checks import Claims
from bench.depth import KINDS, PAGE_ROWS, Kind, find_anchors, read_listings
from bench.measure import lone_calls, open_loop
from bench.ratios import alternate, take_turns
from bench.sending import CLIENT_BATCHED
from bench.subject import Calls, Subject
from shardboard.types import Layout, Mode

Answer = TypeVar("Answer")


class Builds(NamedTuple):
    ours: Arena
    theirs: Arena

    def report(self, name: str, work: str, unit: str, figures: list[list[float]]) -> None:
        self.ours.report(name, (work, figures[0]), ("the same on the baseline build", figures[1]), unit, None)

    async def boards(self) -> list[Subject]:
        return [await arena.board() for arena in self]

    async def alternate(
        self, subjects: list[Subject], measure: Callable[[Subject, Claims, float], Awaitable[float]]
    ) -> list[list[float]]:
        """Each turn starts with both builds at rest, so that neither pays for the other's background work."""

        async def turn(subject: Subject, seconds: float) -> float:
            await asyncio.gather(*(arena.stack.await_freed() for arena in self))
            return await measure(subject, claims[subject], seconds)

        claims, options = {subject: Claims(subject.population) for subject in subjects}, self.ours.options
        sides = (partial(turn, subject) for subject in subjects)
        figures = await alternate(*sides, rounds=options.rounds, seconds=options.seconds)
        for subject in subjects:
            if claims[subject]:
                claims[subject].verify()
            await subject.verify()
        return figures


async def ordered_import(builds: Builds) -> None:
    await _import(builds, "import", shuffled=False)


async def shuffled_import(builds: Builds) -> None:
    await _import(builds, "import-shuffled", shuffled=True)


async def memory(builds: Builds) -> None:
    """An import that has run has reported this already."""
    if "memory" not in builds.ours.journal.results:
        await ordered_import(builds)


async def rebuild(builds: Builds) -> None:
    async def turn(subject: Subject) -> float:
        per_s = await compare_bulk.rebuild_per_s(subject)
        await subject.stack.await_freed()
        return per_s

    sides = [partial(turn, subject) for subject in await builds.boards()]
    figures = await take_turns(*sides, rounds=builds.ours.options.bulk_rounds)
    builds.report("rebuild", compare_bulk.REBUILD, compare_bulk.UNIT, figures)


async def rank(builds: Builds) -> None:
    """`rank` and `rank-unsharded` differ only in their usual baselines, so here they are one row."""
    if "rank" not in builds.ours.journal.results:
        figures = await builds.alternate(await builds.boards(), _ranks_per_s)
        builds.report("rank", compare_calls.SINGLE_RANKS, "ranks/s", figures)


async def estimates(builds: Builds) -> None:
    figures = await builds.alternate(await builds.boards(), partial(_batch_ranks_per_s, "approx"))
    builds.report("estimates", f"estimates, {compare_calls.BATCHES}", "ranks/s", figures)


async def depth(builds: Builds) -> None:
    subjects = await builds.boards()
    anchors = {s: await find_anchors(s, "middle", s.population.size) for s in subjects}

    async def median_ms(kind: Kind, subject: Subject, claims: Claims, seconds: float) -> float:
        run = await read_listings(subject, claims, kind, anchors[subject], callers=1, seconds=seconds)
        return run.latency.p50_ms

    for kind in KINDS:
        work = f"a lone {kind} call for {PAGE_ROWS} rows at the middle of the board"
        builds.report(f"depth-{kind}", work, "ms", await builds.alternate(subjects, partial(median_ms, kind)))


async def writes(builds: Builds) -> None:
    figures = await builds.alternate(await builds.boards(), lambda s, _, seconds: s.writes().per_s(seconds))
    builds.report("writes", compare_calls.SINGLE_WRITES, "writes/s", figures)


async def latency(builds: Builds) -> None:
    await _latency(builds, "rank", lambda subject, claims: subject.ranks(claims, "exact"))
    await _latency(builds, "write", lambda subject, _: subject.writes())


async def wide_boards(builds: Builds) -> None:
    layouts: dict[str, Layout] = {"range": "range", "range-hash": "hash"}
    for name, layout in layouts.items():
        subjects = [await arena.reshaped_board(layout, compare_calls.WIDE_SHARDS) for arena in builds]
        figures = await builds.alternate(subjects, partial(_batch_ranks_per_s, "exact"))
        work = f"exact ranks, {compare_calls.BATCHES}, {layout}, {compare_calls.WIDE_SHARDS} shards"
        builds.report(name, work, "ranks/s", figures)


async def _import(builds: Builds, name: str, *, shuffled: bool) -> None:
    file, options = compare_bulk.write_csv(builds.ours, shuffled=shuffled), builds.ours.options

    async def turn(arena: Arena) -> tuple[float, int]:
        while arena.loaded:
            await arena.stack.delete_board(arena.loaded.pop().board)
        arena.loaded.append(subject := await arena.empty_board())
        return await compare_bulk.timed_import(arena, subject, file)

    sides = await take_turns(*(partial(turn, arena) for arena in builds), rounds=options.bulk_rounds)
    file.unlink()
    rates = [[per_s for per_s, _ in side] for side in sides]
    builds.report(name, compare_bulk.import_work(shuffled=shuffled), compare_bulk.UNIT, rates)
    if "memory" in options.only and "memory" not in builds.ours.journal.results:
        sizes = [[added / options.players for _, added in side] for side in sides]
        builds.report("memory", compare_bulk.MEMORY, "bytes/player", sizes)


async def _latency(builds: Builds, name: str, calls_of: Callable[[Subject, Claims], Calls[Answer]]) -> None:
    subjects = await builds.boards()
    peaks = await builds.alternate(subjects, lambda s, claims, seconds: calls_of(s, claims).per_s(seconds))
    per_s = min(map(max, peaks)) / 2

    async def p99_ms(subject: Subject, claims: Claims, seconds: float) -> float:
        calls = calls_of(subject, claims)
        calls.note(run := await open_loop(calls.call, calls.players, per_s=per_s, seconds=2 * seconds))
        return run.latency.p99_ms

    async def lone_ms(subject: Subject, claims: Claims, seconds: float) -> float:
        calls = calls_of(subject, claims)
        calls.note(run := await lone_calls(calls.call, calls.players, seconds=seconds / 2))
        return run.latency.p50_ms

    work = f"p99 of a {name} at {per_s:,.0f}/s {CLIENT_BATCHED}, half of the slower build's peak"
    builds.report(f"latency-{name}", work, "ms", await builds.alternate(subjects, p99_ms))
    builds.report(f"lone-{name}", f"median of a lone {name}", "ms", await builds.alternate(subjects, lone_ms))


async def _ranks_per_s(subject: Subject, claims: Claims, seconds: float) -> float:
    return await subject.ranks(claims, "exact").per_s(seconds)


async def _batch_ranks_per_s(mode: Mode, subject: Subject, claims: Claims, seconds: float) -> float:
    return await subject.batch_ranks_per_s(claims, mode, seconds)
