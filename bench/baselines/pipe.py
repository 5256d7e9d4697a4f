"""`redis-cli --pipe`: bare sorted sets, filled from commands that were encoded beforehand."""

import asyncio
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bench.population import ID_BYTES, Ints, Population, id_array, player_ids
from bench.programs import run_program
from coordinator.local import find_redis_cli
from sharding.generation import home_shards


class SortedSet(NamedTuple):
    node: str
    key: str


def encode(
    population: Population, batches: Iterable[Ints], sets: list[SortedSet], folder: Path
) -> dict[str, Path]:
    """A file for each node. As in Shardboard, a batch is one ZADD of many members for each set.

    That is faster than the usual ZADD for each member.
    """
    paths = {node: folder / f"zadds-{at}.resp" for at, node in enumerate({s.node for s in sets})}
    with ExitStack() as stack:
        files = {node: stack.enter_context(path.open("wb")) for node, path in paths.items()}
        for indexes in batches:
            homes = np.array(home_shards(player_ids(indexes), len(sets)))
            pairs = _encoded_pairs(population, indexes)
            for shard, (node, key) in enumerate(sets):
                if members := pairs[homes == shard].tolist():
                    head = f"*{2 + 2 * len(members)}\r\n$4\r\nZADD\r\n${len(key)}\r\n{key}\r\n"
                    files[node].write((head + "".join(members)).encode())
    return paths


async def pipe(files: dict[str, Path]) -> float:
    """One pipe to each node, all at once. Returns the seconds until the last reply."""
    cli = find_redis_cli()

    async def send(node: str, path: Path) -> None:
        host, _, port = node.rpartition(":")
        with path.open("rb") as commands:
            await run_program(
                str(cli), "-h", host, "-p", port, "--pipe", "--pipe-timeout", "0", stdin=commands
            )

    started = perf_counter()
    async with asyncio.TaskGroup() as pipes:
        for node, path in files.items():
            pipes.create_task(send(node, path))
    return perf_counter() - started


def _encoded_pairs(population: Population, indexes: Ints) -> NDArray[np.object_]:
    scores = pa.array(population.scores(indexes)).cast(pa.string())
    lengths = pc.binary_length(scores).cast(pa.string())
    parts = "$", lengths, "\r\n", scores, f"\r\n${ID_BYTES}\r\n", id_array(indexes), "\r\n"
    return np.asarray(pc.binary_join_element_wise(*parts, ""))
