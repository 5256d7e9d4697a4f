"""Skews a range board, rebalances it and reshards it, while SLOWLOG watches for a stall."""

import asyncio
from collections.abc import Awaitable
from statistics import fmean
from time import perf_counter
from typing import Any

import numpy as np
from msgspec import Struct

from bench.journal import Journal
from bench.load import load, settle
from bench.population import Population
from bench.stack import Stack
from bench.subject import Subject
from shardboard.limits import MAX_BATCH, MAX_SHARDS
from sharding import scripts

_LIMIT_MS = 20
_LOGGED_FROM_MS = 1
_LOG_ENTRIES = 100_000
_POLL_S = 1.0
_SKEWED_SHARE = 0.05
_TO_THE_TOP = 2 * 10**15
_WATCHING = (b"SLOWLOG", b"EXEC")


class Watched(Struct, kw_only=True):
    """SLOWLOG times by the wall clock, so on shared cores it includes a node's waits for the CPU."""

    seconds: float = 0
    slowest_ms: float | None = None
    """None if no command took a millisecond."""
    slowest_command: str = ""
    commands_over_1_ms: int = 0
    commands_over_20_ms: int = 0

    def line(self) -> str:
        if self.slowest_ms is None:
            return f"no Redis command took {_LOGGED_FROM_MS} ms"
        return (
            f"slowest Redis command {self.slowest_ms:.1f} ms ({self.slowest_command}); "
            f"{self.commands_over_20_ms:,} over {_LIMIT_MS} ms, "
            f"{self.commands_over_1_ms:,} over {_LOGGED_FROM_MS} ms"
        )


async def measure_moves(subject: Subject, journal: Journal) -> None:
    stack, board = subject.stack, subject.board
    # Otherwise the moves would start under the writes that cause the skew, and be timed with them.
    await stack.restart_coordinator({"auto_rebalance": False})
    risen = max(1, int(subject.population.size * _SKEWED_SHARE))
    subject.population = subject.population.after(np.arange(risen), _TO_THE_TOP)
    await load(stack.client, board, subject.population, batches=Population(risen).chunks(MAX_BATCH))

    rebalance = asyncio.ensure_future(stack.client.rebalance(board))
    watched = await watch(stack, rebalance)
    moves = rebalance.result()
    before, after = (max(sizes) / fmean(sizes) for sizes in (moves.before, moves.after))
    journal.add(
        "rebalance",
        {"moves": moves, "watched": watched, "checked": await subject.verify()},
        f"{moves.moved:,} players moved in {watched.seconds:,.1f} s; "
        f"the largest band went from {before:.2f} to {after:.2f} times the mean",
        watched.line(),
    )

    shards = len(moves.after)
    new_shards = 2 * shards if 2 * shards <= MAX_SHARDS else shards // 2

    async def reshard() -> None:
        await stack.client.reshard(board, shards=new_shards)
        await stack.await_freed()

    watched = await watch(stack, reshard())
    await settle(stack.client, board)
    journal.add(
        "reshard",
        {"shards": [shards, new_shards], "watched": watched, "checked": await subject.verify()},
        f"{shards} to {new_shards} shards in {watched.seconds:,.1f} s, with the old ones freed",
        watched.line(),
    )


async def watch(stack: Stack, job: Awaitable[object]) -> Watched:
    """Changes the nodes' SLOWLOG settings, so it is for a local cluster only."""
    for node in stack.primaries.values():
        node.config_set("slowlog-log-slower-than", 1000 * _LOGGED_FROM_MS)
        node.config_set("slowlog-max-len", _LOG_ENTRIES)
        node.slowlog_reset()
    watched, started, task = Watched(), perf_counter(), asyncio.ensure_future(job)
    try:
        while not task.done():
            await asyncio.wait([task], timeout=_POLL_S)
            watched.seconds = perf_counter() - started
            _drain(stack, watched)
        task.result()
    finally:
        task.cancel()
    return watched


def _drain(stack: Stack, watched: Watched) -> None:
    for node in stack.primaries.values():
        together: Any = node.pipeline(transaction=True)
        entries, _ = together.execute_command("SLOWLOG", "GET", -1).slowlog_reset().execute()
        for _, _, duration_us, words, *_ in entries:
            if words[0].upper() in _WATCHING:
                continue
            duration_ms = duration_us / 1000
            watched.commands_over_1_ms += 1
            watched.commands_over_20_ms += duration_ms > _LIMIT_MS
            if duration_ms > (watched.slowest_ms or 0):
                watched.slowest_ms, watched.slowest_command = duration_ms, _command_name(words)


def _command_name(words: list[bytes]) -> str:
    command = words[0].decode().upper()
    for name, script in vars(scripts).items():
        if isinstance(script, scripts.Script) and script.sha.encode() in words[1:2]:
            return f"{command} {name.lower()}.lua"
    return command
