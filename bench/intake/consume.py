"""`shardboard consume` draining a backlog, against the batching client's writes to the same board."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from subprocess import DEVNULL
from time import perf_counter
from typing import NamedTuple, TypeAlias

import psutil
import redis
from prometheus_client.parser import text_string_to_metric_families

from bench.checks import WrongAnswerError
from bench.counts import format_bytes, format_count
from bench.journal import Journal
from bench.load import load, settle
from bench.machine import peak_rss_bytes
from bench.population import Population, player_ids
from bench.ratios import Comparison, Target, take_turns
from bench.stack import Stack
from bench.subject import DELTA, Subject, random_players
from coordinator.cli.common import CommandError
from coordinator.local import LocalCluster
from coordinator.local.ports import HOST, free_ports

_Queue: TypeAlias = Callable[[Stack, list[str]], AbstractContextManager[list[str]]]
"""Holds a delta for each of the players, and gives the arguments that consume them."""

# The mock cluster keeps only 5 MB of each of its four partitions.
_MAX_BACKLOG = 400_000
_EVENTS_PER_WRITING_S = 80_000
_POLL_S = 0.1
_NAME = "scores"


class _Drain(NamedTuple):
    per_s: float
    halfway_peak_bytes: int
    peak_bytes: int


async def measure_stream(stack: Stack, population: Population, rounds: int, journal: Journal) -> None:
    await _measure("consume-stream", _stream, stack, population, rounds, journal)


async def measure_kafka(stack: Stack, population: Population, rounds: int, journal: Journal) -> None:
    await _measure("consume-kafka", _mock_topic, stack, population, rounds, journal)


async def _measure(
    name: str, queue: _Queue, stack: Stack, population: Population, rounds: int, journal: Journal
) -> None:
    board, backlog = await stack.create_board(), min(population.size, _MAX_BACKLOG)
    await load(stack.client, board, population)
    await settle(stack.client, board)
    subject, drains = Subject(stack, board, population, random_players(population)), list[_Drain]()

    async def drain() -> float:
        indexes = population.sample(backlog, seed=len(drains) + 2)
        with queue(stack, player_ids(indexes)) as arguments:
            drains.append(await _drain(stack, board, arguments, backlog))
        subject.population = subject.population.after(indexes, DELTA)
        return drains[-1].per_s

    write = partial(subject.writes().per_s, backlog / _EVENTS_PER_WRITING_S)
    await write()  # warms the ledger's cache
    ours, theirs = await take_turns(drain, write, rounds=rounds)
    await subject.verify()
    work = f"one `shardboard consume`, on a backlog of {format_count(backlog)} deltas"
    rates = Comparison.of(work, ours, "the batching client", theirs, "events/s", Target("at least", 0.8))
    journal.add(name, rates, *rates.lines())
    halfway, peak = max(d.halfway_peak_bytes for d in drains), max(d.peak_bytes for d in drains)
    line = f"{format_bytes(halfway)} at its peak by halfway, and {format_bytes(peak)} by the end"
    journal.add(f"{name} memory", {"halfway": halfway, "end": peak}, line)


async def _drain(stack: Stack, board: str, arguments: list[str], backlog: int) -> _Drain:
    """The time leaves out the command's start and its joining the group."""
    (port,) = free_ports(1)
    options = "--address", stack.address, "--metrics", f"{HOST}:{port}"
    process = await asyncio.create_subprocess_exec(
        *stack.program, "consume", board, *arguments, *options, stdout=DEVNULL, stderr=DEVNULL
    )
    started, counted, halfway_peak_bytes = perf_counter(), 0, 0
    try:
        while counted < backlog:
            await asyncio.sleep(_POLL_S)
            if process.returncode is not None:
                raise CommandError(f"shardboard consume exited with {process.returncode}")
            if not (counted := _counted(port)):
                started = perf_counter()
            peak_bytes = peak_rss_bytes(psutil.Process(process.pid))
            if counted <= backlog / 2:
                halfway_peak_bytes = peak_bytes
        return _Drain(backlog / (perf_counter() - started), halfway_peak_bytes, peak_bytes)
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()


def _counted(port: int) -> int:
    connection = HTTPConnection(HOST, port)
    try:
        connection.request("GET", "/metrics?name[]=shardboard_consumer_messages_total")
        families = text_string_to_metric_families(connection.getresponse().read().decode())
    except ConnectionError:  # It is still starting.
        return 0
    finally:
        connection.close()
    outcomes = {sample.labels["outcome"]: sample.value for family in families for sample in family.samples}
    counted = int(outcomes.pop("counted"))
    if any(outcomes.values()):
        raise WrongAnswerError(f"new events did not all count: {outcomes}")
    return counted


@contextmanager
def _stream(stack: Stack, players: list[str]) -> Iterator[list[str]]:
    with LocalCluster(stack.folder / "source", primaries=0) as server:
        with redis.Redis.from_url(server.url) as source, source.pipeline(transaction=False) as pipeline:
            for player in players:
                pipeline.xadd(_NAME, {"player_id": player, "delta": DELTA})
            pipeline.execute()
        yield ["--from-redis", server.url, "--stream", _NAME]


@contextmanager
def _mock_topic(_: Stack, players: list[str]) -> Iterator[list[str]]:
    """The mock cluster runs in this process, for as long as its producer exists."""
    from confluent_kafka import Producer  # It is an extra.

    options = {"compression.type": "zstd", "linger.ms": 100, "queue.buffering.max.messages": _MAX_BACKLOG}
    producer = Producer({"test.mock.num.brokers": 1, "log_level": 0, **options})
    for player in players:
        producer.produce(_NAME, f'{{"player_id":"{player}","delta":{DELTA}}}'.encode(), player.encode())
    producer.flush()
    (broker,) = producer.list_topics().brokers.values()
    yield ["--kafka", f"{broker.host}:{broker.port}", "--topic", _NAME]
