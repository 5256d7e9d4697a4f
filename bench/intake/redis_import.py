"""`import --from-redis` against the import of a CSV file with the same players."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from time import perf_counter
from typing import NamedTuple

import psutil
import pyarrow as pa
from pyarrow import csv

from bench.baselines import pipe
from bench.counts import format_bytes, format_count
from bench.journal import Journal
from bench.load import settle
from bench.machine import peak_rss_bytes
from bench.population import Population, id_array
from bench.programs import run_program
from bench.ratios import Comparison, Target, take_turns
from bench.stack import Stack
from bench.subject import Subject, random_players
from coordinator.local import LocalCluster
from shardboard.limits import MAX_BATCH

_KEY = "leaderboard"
_POLL_S = 0.1


class _Run(NamedTuple):
    per_s: float
    peak_bytes: int


async def measure_redis_import(stack: Stack, population: Population, rounds: int, journal: Journal) -> None:
    """Memory is flat if the command's peak is about the same with half the players."""
    async with _sorted_set(stack, population) as source:
        ours, theirs = await take_turns(
            partial(_import, stack, population, *source),
            partial(_import, stack, population, _write_csv(stack, population)),
            rounds=rounds,
        )
    rates = Comparison.of(
        "`shardboard import --from-redis --if-absent` of one ZSET, from start to exit",
        [run.per_s for run in ours],
        "`shardboard import` of a CSV in id order",
        [run.per_s for run in theirs],
        "players/s",
        Target("at least", 0.5),
    )
    journal.add("redis-import", rates, *rates.lines())

    half = Population(population.size // 2)
    async with _sorted_set(stack, half) as source:
        smaller = await _import(stack, half, *source)
    peaks = {half.size: smaller.peak_bytes, population.size: max(run.peak_bytes for run in ours)}
    lines = (f"{format_bytes(peak)} at its peak, with {format_count(n)} players" for n, peak in peaks.items())
    journal.add("redis-import memory", peaks, *lines)


@asynccontextmanager
async def _sorted_set(stack: Stack, population: Population) -> AsyncIterator[tuple[str, ...]]:
    """Runs a standalone Redis that holds the players, and gives the arguments that import them."""
    with LocalCluster(stack.folder / "source", primaries=0) as server:
        sets = [pipe.SortedSet(server.addresses[0], _KEY)]
        await pipe.pipe(pipe.encode(population, population.chunks(MAX_BATCH), sets, stack.folder))
        yield "--from-redis", server.url, "--key", _KEY, "--if-absent"


def _write_csv(stack: Stack, population: Population) -> str:
    path = str(stack.folder / "players.csv")
    schema = pa.schema({"player_id": pa.string(), "score": pa.int64()})
    with csv.CSVWriter(path, schema, write_options=csv.WriteOptions(quoting_style="none")) as writer:
        for indexes in population.chunks():
            writer.write(pa.record_batch([id_array(indexes), population.scores(indexes)], schema))
    return path


async def _import(stack: Stack, population: Population, *source: str) -> _Run:
    async with stack.board() as board:
        command = *stack.program, "import", board, *source, "--address", stack.address
        started, peak_bytes = perf_counter(), 0
        async with asyncio.TaskGroup() as group:
            running = group.create_task(run_program(*command, temporary=stack.folder))
            while not (await asyncio.wait([running], timeout=_POLL_S))[0]:
                peak_bytes = max(peak_bytes, _peak_of_child(board))
        per_s = population.size / (perf_counter() - started)
        await settle(stack.client, board)
        await Subject(stack, board, population, random_players(population)).verify()
    return _Run(per_s, peak_bytes)


def _peak_of_child(argument: str) -> int:
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            if argument in child.cmdline():
                return peak_rss_bytes(child)
    return 0
