"""`shardboard-bench calls`: what one item a call costs, as a service in another language would send it."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Annotated, NamedTuple

import psutil
import typer
from msgspec import Struct

from bench.builds import THIS_BUILD, Build
from bench.calls import empty
from bench.calls.kinds import KINDS, Kind
from bench.calls.tools import find_tool, grpc_bridge, listening
from bench.calls.wrk import CONNECTIONS, run_wrk
from bench.journal import Journal
from bench.load import load, settle
from bench.measure import run_benchmark
from bench.options import Baseline, DistributionName, JsonFile, Players, checked_players
from bench.population import Population
from bench.ratios import take_turns
from bench.sending import SINGLE_CALLS
from bench.stack import Stack
from coordinator.cli.common import UsageError
from coordinator.local.ports import HOST

_SNAPSHOT_AGE_S = 1.0


class Cost(Struct, frozen=True, kw_only=True):
    """`cpu_us` is the server's CPU time for a call. It leaves out Redis and the load generator."""

    per_s: float
    p50_ms: float
    p99_ms: float
    cpu_us: float

    @classmethod
    def median_of(cls, rounds: list["Cost"]) -> "Cost":
        return cls(**{name: median(getattr(each, name) for each in rounds) for name in cls.__struct_fields__})

    def __str__(self) -> str:
        delays = f"p50 {self.p50_ms:,.1f} ms, p99 {self.p99_ms:,.1f} ms"
        return f"{self.per_s:,.0f} {SINGLE_CALLS}/s, {delays}, {self.cpu_us:,.0f} us of CPU each"


class _Server(NamedTuple):
    http_address: str
    bridge_address: str
    board: str
    cpu_s: Callable[[], float]
    folder: Path

    async def measure(self, kind: Kind, players: int, seconds: float, answers: list[bytes]) -> Cost:
        address, before_s = self.bridge_address if kind.is_grpc else self.http_address, self.cpu_s()
        run = await run_wrk(address, kind.request(self.board), players, self.folder, seconds)
        cpu_us = 1e6 * (self.cpu_s() - before_s) / run.calls
        answers += run.answers
        return Cost(per_s=run.calls / run.seconds, p50_ms=run.p50_ms, p99_ms=run.p99_ms, cpu_us=cpu_us)


def calls_command(
    players: Players = "2M",
    distribution: DistributionName = "points",
    seconds: Annotated[int, typer.Option(min=1, max=60, help="The length of a turn.")] = 5,
    rounds: Annotated[int, typer.Option(min=1, max=100, help="How often each side takes a turn.")] = 3,
    only: Annotated[
        list[str] | None, typer.Option(metavar="ROW", help=f"One of {', '.join(KINDS)}. Repeatable.")
    ] = None,
    baseline: Baseline = None,
    json_file: JsonFile = None,
) -> None:
    """Measure single calls over HTTP and gRPC, for random players. It needs wrk and nghttpx."""
    if unknown := set(only or ()) - KINDS.keys():
        raise UsageError(f"--only takes {', '.join(KINDS)}, not {min(unknown)!r}")
    population, rows = (
        Population(checked_players(players), distribution),
        [k for k in KINDS if k in (only or KINDS)],
    )
    builds = [THIS_BUILD, *([Build.at(baseline)] if baseline else [])]
    for tool in "wrk", "nghttpx":
        find_tool(tool)
    options = {"players": population.size, "distribution": distribution, "seconds": seconds, "rounds": rounds}
    journal = Journal(
        json_file, "calls", options | {"connections": CONNECTIONS, "builds": [b.name for b in builds]}
    )
    run_benchmark(_measure(population, builds, rows, seconds, rounds, journal))
    journal.finish()


async def _measure(
    population: Population, builds: list[Build], rows: list[str], seconds: int, rounds: int, journal: Journal
) -> None:
    async with AsyncExitStack() as exits:
        stacks = [await exits.enter_async_context(Stack(build=build)) for build in builds]
        journal.describe(stacks[0].machine())
        servers = [await exits.enter_async_context(_loaded(stack, population)) for stack in stacks]
        async with _empty_server(stacks[0].folder) as server:
            turn = partial(server.measure, KINDS["grpc-rank"], population.size, seconds, [])
            yardstick = Cost.median_of([await turn() for _ in range(rounds)])
        journal.add("empty grpc.aio", yardstick, str(yardstick))

        async def turn_at_rest(server: _Server, kind: Kind, answers: list[bytes]) -> Cost:
            await asyncio.gather(*(stack.await_freed() for stack in stacks))
            return await server.measure(kind, population.size, seconds, answers)

        for name in rows:
            answers: list[bytes] = []
            sides = await take_turns(
                *(partial(turn_at_rest, s, KINDS[name], answers) for s in servers), rounds=rounds
            )
            KINDS[name].check(population, answers)
            _report(journal, name, sides, yardstick, len(answers))


def _report(journal: Journal, name: str, sides: list[list[Cost]], yardstick: Cost, checked: int) -> None:
    ours, *others = map(Cost.median_of, sides)
    ratios = {"empty": yardstick.cpu_us / ours.cpu_us}
    lines = [str(ours), f"  {ratios['empty']:.2f}x the empty handler's calls for each second of CPU"]
    for theirs in others:
        ratios |= {"baseline_cpu": theirs.cpu_us / ours.cpu_us, "baseline_rate": ours.per_s / theirs.per_s}
        lines += [
            f"  {ratios['baseline_cpu']:.2f}x the baseline by CPU, {ratios['baseline_rate']:.2f}x by rate",
            f"  the baseline: {theirs}",
        ]
    journal.add(name, {"median": ours, "rounds": sides, "ratios": ratios, "checked": checked}, *lines)


@asynccontextmanager
async def _loaded(stack: Stack, population: Population) -> AsyncIterator[_Server]:
    board = await stack.create_board()
    await load(stack.client, board, population)
    await settle(stack.client, board)
    await stack.client.ranks(board, population.sample_ids(1_000))  # The first read starts any warming up.
    await asyncio.sleep(_SNAPSHOT_AGE_S)
    async with grpc_bridge(stack.address, stack.folder) as bridge:
        yield _Server(
            stack.http_address, bridge, board, lambda: stack.usage().coordinator_cpu_s, stack.folder
        )


@asynccontextmanager
async def _empty_server(folder: Path) -> AsyncIterator[_Server]:
    def command(port: int) -> list[str]:
        return [sys.executable, "-m", empty.__name__, f"{HOST}:{port}"]

    async with (
        listening(command, folder / "empty.log") as (address, pid),
        grpc_bridge(address, folder) as bridge,
    ):
        yield _Server("", bridge, "board", lambda: sum(psutil.Process(pid).cpu_times()[:2]), folder)
