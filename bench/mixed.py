"""`shardboard-bench mixed`: the writes and the reads of a peak, offered together."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from itertools import cycle
from math import ceil
from time import process_time
from typing import Annotated, Any, TypeAlias

import numpy as np
import typer
from msgspec import Struct

from bench.busy_reads import CHECKED_LISTINGS, claim_neighbours
from bench.checks import Claims
from bench.counts import parse_count
from bench.depth import EACH_SIDE
from bench.journal import Journal
from bench.load import load, settle
from bench.measure import Latency, Run, run_benchmark, shedding_loop
from bench.options import (
    Directory,
    DistributionName,
    JsonFile,
    Players,
    Seconds,
    WarmUp,
    Workers,
    checked_players,
)
from bench.population import Population
from bench.rank_sources import RankSources, sources_text, warm_up
from bench.rising import RisingChecks, report_checks
from bench.sending import CLIENT_BATCHED, SINGLE_CALLS
from bench.stack import Stack
from bench.subject import Subject, random_players
from coordinator.cli.common import UsageError

PeakWrites: TypeAlias = Annotated[
    str, typer.Option(metavar="COUNT", help="Writes a second in the mixed run.")
]
PeakReads: TypeAlias = Annotated[str, typer.Option(metavar="COUNT", help="Reads a second in the mixed run.")]
ReadMix: TypeAlias = Annotated[
    str,
    typer.Option(metavar="T,R,N", help="The percentages of its reads that are tops, ranks and neighbours."),
]

_SENT_AS = {
    "writes": CLIENT_BATCHED,
    "tops": SINGLE_CALLS,
    "ranks": CLIENT_BATCHED,
    "neighbours": SINGLE_CALLS,
}
_TOP_ROWS = 10
_CHECKED_RANKS = 2_000
_IN_FLIGHT = 2_000
_KEPT_UP = 0.95
# Of what was served under overload. Batches shrink at a lower rate, so each call then costs more.
_EASED = 0.6
_CACHE_AGE_S = 1.0


class Served(Struct, frozen=True, kw_only=True):
    sent_as: str
    offered_per_s: float
    served_per_s: float
    delays: Latency | None


class Mixed(Struct, frozen=True, kw_only=True):
    share_of_peak: float
    """The calls that were served each second, over those of the whole peak."""
    kinds: dict[str, Served]
    cores: dict[str, float]
    projected_cores: dict[str, float] | None
    """For the whole peak, if each part's CPU time grows in step with the calls.

    Only a run that offers the whole peak has it, since a call costs more in the small batches of a slow run.
    """
    sources: dict[str, int]

    def lines(self) -> Iterator[str]:
        yield f"served {self.share_of_peak:.0%} of the peak{sources_text(self.sources)}"
        for name, kind in self.kinds.items():
            line = f"  {name}, {kind.sent_as}: {kind.served_per_s:,.0f}/s of {kind.offered_per_s:,.0f}/s"
            delays = kind.delays
            yield f"{line}, p50 {delays.p50_ms:,.1f} ms, p99 {delays.p99_ms:,.1f} ms" if delays else line
        yield f"cores used: {_by_part(self.cores)}"
        if not self.projected_cores:
            return
        servers = ceil(self.projected_cores["coordinator"] + self.projected_cores["Redis"])
        yield f"PROJECTION, not measured: the whole peak would take the servers {servers} cores"
        yield f"  {_by_part(self.projected_cores)}"


def _by_part(cores: dict[str, float]) -> str:
    return ", ".join(f"{part} {count:.2f}" for part, count in cores.items())


def peak_of(writes: str, reads: str, read_mix: str) -> dict[str, float]:
    """The calls a second of each kind."""
    shares = [int(part) if part.strip().isdecimal() else -1 for part in read_mix.split(",")]
    if len(shares) != 3 or min(shares) < 0 or sum(shares) != 100:
        raise UsageError("--read-mix must be three whole percentages that add up to 100, such as 40,50,10")
    rates = [parse_count(writes), *(parse_count(reads) * share / 100 for share in shares)]
    if not 1 <= sum(rates) <= 10**6:
        raise UsageError("--writes and --reads must add up to between 1 and 1M")
    return dict(zip(_SENT_AS, rates, strict=True))


def mixed_command(
    players: Players = "2M",
    distribution: DistributionName = "points",
    writes: PeakWrites = "20k",
    reads: PeakReads = "30k",
    read_mix: ReadMix = "40,50,10",
    seconds: Seconds = 20.0,
    workers: Workers = 1,
    warm_up_s: WarmUp = None,
    directory: Directory = None,
    json_file: JsonFile = None,
) -> None:
    """Offer a peak's writes and reads together, and report what was served and the cores that it took."""
    population, peak = Population(checked_players(players), distribution), peak_of(writes, reads, read_mix)
    options = {"players": population.size, "distribution": distribution, "peak": peak, "seconds": seconds}
    journal = Journal(json_file, "mixed", options | {"workers": workers})

    async def measure() -> None:
        async with Stack(directory, workers=workers) as stack:
            journal.describe(stack.machine())
            subject = Subject(stack, await stack.create_board(), population, random_players(population))
            await load(stack.client, subject.board, population)
            await settle(stack.client, subject.board)
            await warm_up(subject, journal, "warm-up", warm_up_s)
            await measure_mixed(subject, checks := RisingChecks(population), journal, peak, seconds)
        report_checks(checks, journal)

    run_benchmark(measure())
    journal.finish()


async def measure_mixed(
    subject: Subject, checks: RisingChecks, journal: Journal, peak: dict[str, float], seconds: float
) -> None:
    """Under overload a delay shows only how many calls may be in flight, so a second run offers less."""
    served = await _offer("mixed", subject, checks, journal, peak, 1, seconds)
    if served < _KEPT_UP:
        await _offer("mixed-eased", subject, checks, journal, peak, _EASED * served, seconds)


async def _offer(
    name: str,
    subject: Subject,
    checks: RisingChecks,
    journal: Journal,
    peak: dict[str, float],
    share: float,
    seconds: float,
) -> float:
    """Offers a `share` of the peak, and returns the share that was served."""
    stack, board, writes = subject.stack, subject.board, subject.writes(random_ids=True)
    calls: dict[str, Callable[[str], Awaitable[Any]]] = {
        "writes": writes.call,
        "tops": lambda _: stack.client.top(board, _TOP_ROWS),
        "ranks": partial(stack.client.rank, board, mode="exact"),
        "neighbours": partial(stack.client.rank, board, around=EACH_SIDE),
    }
    peak_per_s = sum(peak.values())
    draws = np.random.default_rng(0).choice(list(peak), 10_000, p=np.divide(list(peak.values()), peak_per_s))
    items = (
        (kind, next(writes.players if kind == "writes" else subject.readers))
        for kind in cycle(draws.tolist())
    )
    await asyncio.sleep(_CACHE_AGE_S)  # The cached top must not be from before this run's start.

    ranks, listings = Claims(subject.population), Claims(subject.population)
    sources, before_s = RankSources(stack), _cpu_s(stack)
    run = await shedding_loop(
        lambda item: calls[item[0]](item[1]),
        items,
        per_s=share * peak_per_s,
        seconds=seconds,
        in_flight=_IN_FLIGHT,
    )
    cores = {part: (total_s - before_s[part]) / run.elapsed_s for part, total_s in _cpu_s(stack).items()}
    runs, served = _by_kind(run), run.per_s / peak_per_s
    writes.note(runs["writes"])
    result = Mixed(
        share_of_peak=served,
        kinds={
            kind: Served(
                sent_as=_SENT_AS[kind],
                offered_per_s=share * peak[kind],
                served_per_s=its.per_s,
                delays=its.latency if its.items else None,
            )
            for kind, its in runs.items()
        },
        cores=cores,
        projected_cores={part: count / served for part, count in cores.items()} if share == 1 else None,
        sources=sources.counts(),
    )
    journal.add(name, result, *result.lines())

    asked, answers = runs["ranks"].items[:_CHECKED_RANKS], runs["ranks"].answers[:_CHECKED_RANKS]
    ranks.standings(asked, answers, exact=True)
    for page in runs["tops"].answers[-CHECKED_LISTINGS:]:
        listings.listing(page.entries, 1, _TOP_ROWS)
    asked, answers = runs["neighbours"].items[:CHECKED_LISTINGS], runs["neighbours"].answers
    for player, standing in zip(asked, answers, strict=False):
        claim_neighbours(listings, player, standing, at_rest=False)
    checks.add(name, ranks, subject.population)
    checks.add(name, listings, subject.population, slack=len(runs["writes"].items))
    return served


def _cpu_s(stack: Stack) -> dict[str, float]:
    usage = stack.usage()
    return {
        "coordinator": usage.coordinator_cpu_s,
        "Redis": usage.redis_cpu_s,
        "load generator": process_time(),
    }


def _by_kind(run: Run[tuple[str, str], Any]) -> dict[str, Run[str, Any]]:
    runs = {kind: Run[str, Any]() for kind in _SENT_AS}
    for (kind, player), answer, delay_s in zip(run.items, run.answers, run.delays_s, strict=True):
        runs[kind].items.append(player)
        runs[kind].answers.append(answer)
        runs[kind].delays_s.append(delay_s)
    for its in runs.values():
        its.elapsed_s = run.elapsed_s
    return runs
