"""`shardboard-bench overload`: what a coordinator still gets done when it is offered more than it can do."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from itertools import cycle
from time import perf_counter
from typing import Annotated, Literal, TypeAlias

import typer
from msgspec import Struct

from bench.counts import format_bytes
from bench.journal import Journal
from bench.load import load
from bench.measure import Latency, closed_loop, open_loop, run_benchmark
from bench.options import JsonFile, Players, Seconds, checked_players
from bench.population import Population
from bench.sending import BATCHES
from bench.stack import Stack
from bench.subject import random_players
from coordinator import Settings
from shardboard import DeadlineExceededError, ResourceExhaustedError
from shardboard.columns import EventColumns

Call: TypeAlias = Callable[[list[str]], Awaitable[object]]
Fate: TypeAlias = Literal["answered", "refused", "late", "failed"]
Times: TypeAlias = Annotated[float, typer.Option(min=1, max=100, help="The load, as a multiple of the peak.")]

_DEADLINE_S = 5.0
_PEAK_ITEMS_IN_FLIGHT = (2_000, 8_000)
_MEMORY_SAMPLES = 6


class Overload(Struct, frozen=True, kw_only=True):
    """Rates are in items. Useful ones were answered within their deadline."""

    sent_as: str
    peak_per_s: float
    offered_per_s: float
    useful_per_s: float
    calls: dict[Fate, Latency]
    rss_bytes: list[int]
    """The coordinator's, at even intervals."""

    def lines(self) -> list[str]:
        return [
            f"{self.sent_as}: peak {self.peak_per_s:,.0f}/s; offered {self.offered_per_s:,.0f}/s; "
            f"useful {self.useful_per_s:,.0f}/s, {self.useful_per_s / self.peak_per_s:.0%} of peak",
            *(
                f"{delays.calls:,} calls {fate}: p50 {delays.p50_ms:,.1f} ms, p99 {delays.p99_ms:,.1f} ms"
                for fate, delays in self.calls.items()
            ),
            f"coordinator RSS: {', '.join(map(format_bytes, self.rss_bytes))}",
        ]


def overload_command(
    players: Players = "2M",
    times: Times = 3,
    batch: Annotated[int, typer.Option(min=10, max=1_000, help="Items in each call.")] = 200,
    seconds: Seconds = 30.0,
    json_file: JsonFile = None,
) -> None:
    """Offer several times the peak rate of exact ranks, then of writes, and watch throughput and memory."""
    population = Population(checked_players(players))
    options = {"players": population.size, "times": times, "batch": batch, "seconds": seconds}
    run_benchmark(_run(population, times, batch, seconds, Journal(json_file, "overload", options)))


async def _run(population: Population, times: float, batch: int, seconds: float, journal: Journal) -> None:
    async with Stack() as stack:
        journal.describe(stack.machine())
        board, pool = await stack.create_board(), random_players(population)
        await load(stack.client, board, population)
        # With the shipped limit, and without the memory that the load left behind.
        await stack.restart_coordinator({"max_queue_wait_s": Settings().max_queue_wait_s})
        client = stack.client.with_timeout(_DEADLINE_S)
        batches = [pool[at : at + batch] for at in range(0, len(pool) - batch + 1, batch)]

        def write(players: list[str]) -> Awaitable[object]:
            ids = [secrets.token_hex(8)] * batch
            events = EventColumns(
                player_ids=players, amounts=["1"] * batch, is_delta=[True] * batch, event_ids=ids
            )
            return client.submit_columns(board, events)

        calls: dict[str, Call] = {
            "ranks": lambda ids: client.rank_columns(board, ids, "exact"),
            "writes": write,
        }
        for name, call in calls.items():
            result = await _measure(stack, call, batches, times, seconds)
            journal.add(name, result, *result.lines())
    journal.finish(checked=False)


async def _measure(
    stack: Stack, call: Call, batches: list[list[str]], times: float, seconds: float
) -> Overload:
    items, size = cycle(batches), len(batches[0])

    async def attempt(players: list[str]) -> Fate:
        try:
            await call(players)
        except ResourceExhaustedError:
            return "refused"
        except DeadlineExceededError:
            return "late"
        return "answered"

    peak_per_s = 0.0
    for in_flight in _PEAK_ITEMS_IN_FLIGHT:
        run = await closed_loop(attempt, items, callers=in_flight // size, seconds=seconds / 6)
        peak_per_s = max(peak_per_s, size * run.answers.count("answered") / run.elapsed_s)
    run, rss_bytes = await asyncio.gather(
        open_loop(attempt, items, per_s=times * peak_per_s / size, seconds=seconds),
        watch_memory(stack, seconds),
    )
    return Overload(
        sent_as=f"{BATCHES} of {size:,}",
        peak_per_s=peak_per_s,
        offered_per_s=size * len(run.answers) / seconds,
        useful_per_s=size * run.answers.count("answered") / run.elapsed_s,
        calls=by_fate(run.answers, run.delays_s),
        rss_bytes=rss_bytes,
    )


def by_fate(fates: list[Fate], delays_s: list[float]) -> dict[Fate, Latency]:
    pairs = list(zip(fates, delays_s, strict=True))
    return {fate: Latency.of([s for its, s in pairs if its == fate]) for fate in sorted(set(fates))}


async def watch_memory(stack: Stack, seconds: float) -> list[int]:
    samples, started = [], perf_counter()
    for sample in range(1, _MEMORY_SAMPLES + 1):
        await asyncio.sleep(started + seconds * sample / _MEMORY_SAMPLES - perf_counter())
        samples.append(stack.coordinator_rss_bytes())
    return samples
