"""Runs h2load, which can offer a set rate and costs little enough to flood a server on the same machine.

It sends one gRPC body only, and its connections walk one list of URLs in step. So several are run, each with
its own players, and the peak that a flood is compared with is measured in the same way.
"""

import asyncio
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import grpc
import numpy as np

from bench.calls.kinds import GRPC_HEADERS, SERVICE, grpc_frame
from bench.calls.tools import find_tool
from bench.population import Floats, Ints, Population
from bench.programs import run_program
from bench.stack import Stack
from shardboard.v1 import leaderboards_pb2 as pb
from shardboard.v1.leaderboards_pb2_grpc import LeaderboardsStub

PROCESSES = 8
DEADLINE_S = 5

_URLS = 2_000
# Opened all at once, they would overflow the listener's backlog.
_CONNECTIONS_PER_S = 2_000
_STREAMS = 64
"""On each gRPC connection. Servers allow at least 100."""


class Sent(NamedTuple):
    """`statuses` and `delays_s` have an item for each call that ended. Every gRPC call has the status 200."""

    started: int
    """Over HTTP it leaves out the calls that were still in flight at the end."""
    useful: int
    statuses: Ints
    delays_s: Floats


class Ranks:
    """Rank lookups on one board, over HTTP or gRPC."""

    def __init__(self, stack: Stack, board: str, population: Population, *, is_grpc: bool) -> None:
        self.is_grpc = is_grpc
        self._stack = stack
        self._board = board
        self._population = population
        self._parts: list[tuple[list[str], int]] = []

    def channel(self) -> grpc.aio.Channel:
        return grpc.aio.insecure_channel(self._stack.address, [("grpc.enable_http_proxy", 0)])

    def request(self, player: str) -> pb.RankRequest:
        return pb.RankRequest(board=self._board, player_id=player)

    def ramp_s(self, in_flight: int) -> float:
        """How long `send` takes to open its connections. Calls are sent meanwhile, but not counted."""
        return 0 if self.is_grpc else in_flight / _CONNECTIONS_PER_S

    async def send(self, in_flight: int, seconds: float, per_s: float | None = None) -> Sent:
        """Without `per_s`, each call follows the answer to the one before."""
        each = max(1, in_flight // PROCESSES)
        streams = min(each, _STREAMS) if self.is_grpc else 1
        options = [f"--duration={round(1000 * seconds)}ms", f"--clients={each // streams}", f"-m{streams}"]
        if per_s:
            options.append(f"--rps={per_s / PROCESSES / (each // streams):f}")
        # Only the first run prepares. That takes calls, which a coordinator that is still busy may refuse.
        self._parts = self._parts or [await self._prepare(part) for part in range(PROCESSES)]
        ramp_s = self.ramp_s(in_flight)

        async def run(part: int) -> Sent:
            await asyncio.sleep(wait_s := ramp_s * part / PROCESSES)
            own, reply_bytes = self._parts[part]
            warm_up = f"--warm-up-time={round(1000 * (ramp_s - wait_s))}ms"
            return await self._run(part, [*options, warm_up, *own], reply_bytes, ramp_s - wait_s + seconds)

        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(run(part)) for part in range(PROCESSES)]
        started, useful, statuses, delays_s = zip(*(task.result() for task in tasks), strict=True)
        return Sent(sum(started), sum(useful), np.concatenate(statuses), np.concatenate(delays_s))

    async def _prepare(self, part: int) -> tuple[list[str], int]:
        """One process's own options, and for gRPC the size of its reply."""
        players, file = (
            self._population.sample_ids(_URLS, seed=part),
            self._stack.folder / f"h2load-{part}.in",
        )
        if not self.is_grpc:
            prefix = f"http://{self._stack.http_address}/v1/boards/{self._board}/players/"
            file.write_text("".join(f"{prefix}{player}\n" for player in players))
            return ["--h1", f"--input-file={file}"], 0
        file.write_bytes(grpc_frame(request := self.request(players[0])))
        async with self.channel() as channel:
            reply = await LeaderboardsStub(channel).Rank(request)
        headers = [f"--header={header}" for header in (*GRPC_HEADERS, f"grpc-timeout: {DEADLINE_S}S")]
        return [*headers, f"--data={file}", f"http://{self._stack.address}/{SERVICE}/Rank"], len(
            grpc_frame(reply)
        )

    async def _run(self, part: int, options: list[str], reply_bytes: int, length_s: float) -> Sent:
        log = self._stack.folder / f"h2load-{part}.log"
        log.write_text("")
        running = run_program(find_tool("h2load"), f"--log-file={log}", *options)
        if self.is_grpc:  # h2load reads no trailers, but a refusal has no data, and the board stays the same.
            output = await running
            useful = _number(r"\((\d+)\) data", output) // reply_bytes
            return Sent(_number(r"(\d+) started", output), useful, *_read_log(log))
        # It does not end while a connection is still waiting to be accepted, but its log is complete by then.
        with suppress(TimeoutError):
            await asyncio.wait_for(running, length_s + DEADLINE_S)
        statuses, delays_s = _read_log(log)
        useful = int(np.count_nonzero((statuses == 200) & (delays_s <= DEADLINE_S)))
        return Sent(len(statuses), useful, statuses, delays_s)


def _read_log(log: Path) -> tuple[Ints, Floats]:
    rows = np.array([line.split("\t")[1:3] for line in log.read_text().splitlines()], np.int64).reshape(-1, 2)
    return rows[:, 0], rows[:, 1] / 1e6


def _number(pattern: str, output: str) -> int:
    return int(re.findall(pattern, output)[-1])
