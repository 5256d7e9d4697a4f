"""`shardboard-bench flood`: single calls at several times the rate that a coordinator can answer."""

import asyncio
import resource
from functools import partial
from typing import Annotated

import grpc
import typer

from bench.calls.h2load import DEADLINE_S, PROCESSES, Ranks, Sent
from bench.calls.tools import find_tool, until_answered
from bench.journal import Journal
from bench.load import load, settle
from bench.measure import Latency, open_loop, run_benchmark
from bench.options import JsonFile, Players, Seconds, checked_players
from bench.overload import Fate, Overload, Times, by_fate, watch_memory
from bench.population import Population
from bench.sending import SINGLE_CALLS
from bench.stack import Stack
from coordinator import Settings
from coordinator.cli.common import CommandError
from shardboard.v1.leaderboards_pb2_grpc import LeaderboardsStub

_SHIPPED_MAX_CALLS = Settings.model_fields["max_calls"].default
_PROBES_PER_S = 100
_SPARE_FILES = 200
_GRPC_FATES: dict[grpc.StatusCode, Fate] = {
    grpc.StatusCode.OK: "answered",
    grpc.StatusCode.RESOURCE_EXHAUSTED: "refused",
    grpc.StatusCode.DEADLINE_EXCEEDED: "late",
}
_HTTP_FATES: dict[int, Fate] = {200: "answered", 429: "refused"}


def flood_command(
    players: Players = "2M",
    times: Times = 3,
    seconds: Seconds = 30.0,
    max_calls: Annotated[
        int,
        typer.Option(min=PROCESSES, help="The coordinator's setting. Twice as many calls may be in flight."),
    ] = _SHIPPED_MAX_CALLS,
    json_file: JsonFile = None,
) -> None:
    """Offer several times the peak rate of single rank calls, over HTTP and then gRPC. It needs h2load."""
    population = Population(checked_players(players), "points")
    find_tool("h2load")
    _allow_files(2 * max_calls + _SPARE_FILES)
    options = {"players": population.size, "times": times, "seconds": seconds, "max_calls": max_calls}
    journal = Journal(json_file, "flood", options)
    run_benchmark(_run(population, times, seconds, max_calls, journal))
    journal.finish(checked=False)


def _allow_files(count: int) -> None:
    """Over HTTP/1.1 each call in flight has a connection. The coordinator inherits the limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count), hard))
    except ValueError:
        raise CommandError(f"the flood needs {count:,} open files, and `ulimit -Hn` is {hard:,}") from None


async def _run(
    population: Population, times: float, seconds: float, max_calls: int, journal: Journal
) -> None:
    async with Stack() as stack:
        journal.describe(stack.machine())
        board = await stack.create_board()
        await load(stack.client, board, population)
        await settle(stack.client, board)
        for name in "HTTP", "gRPC":
            # With the shipped limit, and without the memory that the load or the other flood left behind.
            await stack.restart_coordinator(
                {"max_queue_wait_s": Settings().max_queue_wait_s, "max_calls": max_calls}
            )
            await stack.client.ranks(board, population.sample_ids(1_000))
            ranks = Ranks(stack, board, population, is_grpc=name == "gRPC")
            peaks = [
                await until_answered(partial(_peak_per_s, ranks, max_calls // share), seconds / 6)
                for share in (16, 2)
            ]
            async with asyncio.TaskGroup() as group:
                flood = group.create_task(ranks.send(2 * max_calls, seconds, times * max(peaks)))
                memory = group.create_task(watch_memory(stack, ranks.ramp_s(2 * max_calls) + seconds))
                probes = group.create_task(_probe(ranks, population, seconds)) if ranks.is_grpc else None
            sent = flood.result()
            result = Overload(
                sent_as=SINGLE_CALLS,
                peak_per_s=max(peaks),
                offered_per_s=sent.started / seconds,
                useful_per_s=sent.useful / seconds,
                calls=probes.result() if probes else _http_fates(sent),
                rss_bytes=memory.result(),
            )
            journal.add(name, result, *result.lines(), *_notes(sent, result, times, is_probed=bool(probes)))


async def _peak_per_s(ranks: Ranks, in_flight: int, seconds: float) -> float | None:
    return (await ranks.send(in_flight, seconds)).useful / seconds or None


def _http_fates(sent: Sent) -> dict[Fate, Latency]:
    delays_s = sent.delays_s.tolist()
    fates: list[Fate] = [
        "late" if status == 200 and delay_s > DEADLINE_S else _HTTP_FATES.get(status, "failed")
        for status, delay_s in zip(sent.statuses.tolist(), delays_s, strict=True)
    ]
    return by_fate(fates, delays_s)


async def _probe(ranks: Ranks, population: Population, seconds: float) -> dict[Fate, Latency]:
    """h2load cannot tell which gRPC calls were refused, so a stock client makes a few beside it."""
    async with ranks.channel() as channel:
        stub = LeaderboardsStub(channel)

        async def call(player: str) -> Fate:
            return _GRPC_FATES.get(
                await stub.Rank(ranks.request(player), timeout=DEADLINE_S).code(), "failed"
            )

        run = await open_loop(call, population.stream(), per_s=_PROBES_PER_S, seconds=seconds)
    return by_fate(run.answers, run.delays_s)


def _notes(sent: Sent, result: Overload, times: float, *, is_probed: bool) -> list[str]:
    notes = []
    if is_probed and len(sent.delays_s):
        delays = Latency.of(sent.delays_s.tolist())
        notes.append(
            f"those calls are a stock client's, beside the flood. Of the flood's own {delays.calls:,}, "
            f"{sent.useful:,} were answered; "
            f"of them all, p50 {delays.p50_ms:,.1f} ms, p99 {delays.p99_ms:,.1f} ms"
        )
    if (reached := result.offered_per_s / result.peak_per_s) < 0.9 * times:
        notes.append(
            f"only {reached:.1f}x the peak was sent: the other calls waited for a free connection or stream"
        )
    return notes
