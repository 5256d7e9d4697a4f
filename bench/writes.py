"""`shardboard-bench writes`: one board's write rate on each ledger, through one coordinator and two."""

from contextlib import AsyncExitStack
from functools import partial
from itertools import cycle
from statistics import median
from typing import Annotated

import numpy as np
import typer

from bench.checks import Claims
from bench.journal import Journal
from bench.load import load
from bench.measure import closed_loop, run_benchmark
from bench.options import JsonFile, Players, Seconds, checked_players
from bench.population import Floats, Population, indexes_of
from bench.ratios import Comparison, alternate
from bench.sending import BATCHES, CLIENT_BATCHED
from bench.serving import ServeProcess
from bench.stack import PATIENT, Stack
from bench.subject import DELTA, WRITE_CALLERS
from coordinator.local.postgres import LocalPostgres
from shardboard import AsyncClient, SubmitResult

_BOARD = "writes"
_TIMEOUT_S = 900.0
_CHECKED_PLAYERS = 1_000


def writes_command(
    players: Players = "2M",
    seconds: Seconds = 5.0,
    rounds: Annotated[int, typer.Option(min=1, max=100, help="How often each side takes a turn.")] = 3,
    json_file: JsonFile = None,
) -> None:
    """Compare durable writes on SQLite, and on PostgreSQL through one coordinator and two."""
    population = Population(checked_players(players))
    journal = Journal(json_file, "writes", {"players": population.size, "seconds": seconds, "rounds": rounds})
    run_benchmark(_compare(population, seconds, rounds, journal))
    journal.finish()


class _Board:
    def __init__(self, clients: list[AsyncClient], population: Population) -> None:
        self._clients = clients
        self._population = population
        self._players = population.stream()

    async def load_per_s(self) -> float:
        await self._clients[0].create_board(_BOARD)
        return self._population.size / await load(self._clients[0], _BOARD, self._population)

    async def writes_per_s(self, coordinators: int, seconds: float) -> float:
        clients = cycle(self._clients[:coordinators])

        async def write(player: str) -> SubmitResult:
            return await next(clients).submit(_BOARD, player, delta=DELTA)

        run = await closed_loop(write, self._players, callers=WRITE_CALLERS, seconds=seconds)
        self._population = self._population.after(indexes_of(run.items), DELTA)
        claims, written = Claims(self._population), run.items[-_CHECKED_PLAYERS:]
        claims.standings(written, await self._clients[-1].ranks(_BOARD, written, mode="exact"), exact=True)
        claims.verify()
        return run.per_s


async def _compare(population: Population, seconds: float, rounds: int, journal: Journal) -> None:
    async with Stack() as stack, AsyncExitStack() as exits:
        journal.describe(stack.machine())
        stores = {"redis_url": stack.redis_url, "ledger_url": exits.enter_context(LocalPostgres()).url()}
        clients, processes = [], []
        for index in range(2):
            process = exits.enter_context(ServeProcess(stack.folder / f"{index}.log", PATIENT | stores))
            processes.append(process)
            client = AsyncClient(await process.start(), timeout_s=_TIMEOUT_S)
            clients.append(await exits.enter_async_context(client))
        sqlite, postgres = _Board([stack.client], population), _Board(clients, population)
        loads = [await postgres.load_per_s()], [await sqlite.load_per_s()]
        shares: dict[int, list[float]] = {1: [], 2: []}

        async def on_postgres(coordinators: int, seconds: float) -> float:
            before = _locked_and_working_s(processes)
            per_s = await postgres.writes_per_s(coordinators, seconds)
            locked_s, working_s = _locked_and_working_s(processes) - before
            shares[coordinators].append(float(locked_s / working_s))
            return per_s

        on_sqlite, one, two = await alternate(
            partial(sqlite.writes_per_s, 1),
            partial(on_postgres, 1),
            partial(on_postgres, 2),
            rounds=rounds,
            seconds=seconds,
        )
    for name, comparison in {
        "load": Comparison.of("PostgreSQL", loads[0], "SQLite", loads[1], f"players/s, {BATCHES}", None),
        "one": Comparison.of("PostgreSQL", one, "SQLite", on_sqlite, f"writes/s, {CLIENT_BATCHED}", None),
        "two": Comparison.of(
            "two coordinators", two, "one, on PostgreSQL", one, f"writes/s, {CLIENT_BATCHED}", None
        ),
    }.items():
        journal.add(name, comparison, *comparison.lines())
    for coordinators, (_warm_up, *its_shares) in shares.items():
        spread = f"{median(its_shares):.1%} ({min(its_shares):.1%} to {max(its_shares):.1%})"
        journal.add(f"locked with {coordinators}", its_shares, f"{spread} of a commit holds the board's lock")


def _locked_and_working_s(processes: list[ServeProcess]) -> Floats:
    """Waiting for the lock does not count as part of a commit, since that would lower the locked share."""
    phases = [process.counter("shardboard_commit_phase_seconds_total", "phase") for process in processes]
    locked_s, scoring_s = (sum(its[phase] for its in phases) for phase in ("locked", "scoring"))
    return np.array([locked_s, locked_s + scoring_s])
