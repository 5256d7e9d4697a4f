"""What the demo shows. Every figure is measured, and every answer is checked against a sort."""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable

import numpy as np

from coordinator.cli import tables
from coordinator.cli.common import CommandError, progress, say
from coordinator.cli.jobs import job_progress
from shardboard.columns import EventColumns
from shardboard.limits import MAX_BATCH
from shardboard.operations import Operations
from shardboard.types import Layout, Mode

BOARD = "demo"
_LAYOUTS: tuple[Layout, ...] = ("hash", "range", "tiered")
_BATCHES_IN_FLIGHT = 4
_SAMPLE = 1_000
_TIMED_CALLS = 9
_SETTLE_POLL_S = 0.25
_SETTLE_POLLS = 80


class Population:
    """Generated players, and their standings by a plain sort."""

    def __init__(self, size: int) -> None:
        random = np.random.default_rng(2026)
        self.size = size
        self.exact_top = min(100_000, size // 10)
        self.scores = random.lognormal(9, 1.1, size).astype(np.int64)
        # Ids ascend with the index, so a stable sort lists ties as a board does.
        self._order = np.argsort(-self.scores, kind="stable")
        self._keys = -self.scores[self._order]
        self.leader_rows = random.choice(self.exact_top, min(_SAMPLE, self.exact_top), replace=False).tolist()
        self.any_rows = random.choice(size, _SAMPLE, replace=False).tolist()

    def ids_at(self, rows: list[int]) -> list[str]:
        return [_player_id(index) for index in self._order[rows].tolist()]

    def ranks_at(self, rows: list[int]) -> list[int]:
        return [better + 1 for better in np.searchsorted(self._keys, self._keys[rows]).tolist()]


async def tour(client: Operations, players: int) -> None:
    population = Population(players)
    status = await client.status()
    board = await client.create_board(BOARD, exact_top=population.exact_top)
    empty_bytes = await _memory(client)
    tables.print_styled("Shardboard", "bold green")
    say(f"One board in {board.shards} shards, on a Redis Cluster of {len(status.nodes)} primaries.")

    started = time.perf_counter()
    await _load(client, population)
    took_s = time.perf_counter() - started
    say(f"Loaded {players:,} players in {took_s:.1f} s, each saved in the ledger.")

    tables.print_heading("The top 10")
    tables.print_entries((await client.top(BOARD, fresh=True)).entries)
    await _show_one_player(client, population)
    await _compare_layouts(client, population, empty_bytes)


async def _load(client: Operations, population: Population) -> None:
    starts = iter(range(0, population.size, MAX_BATCH))
    loaded = 0

    async def send() -> None:
        nonlocal loaded
        for start in starts:
            scores = population.scores[start : start + MAX_BATCH].tolist()
            events = EventColumns(
                player_ids=list(map(_player_id, range(start, start + len(scores)))),
                amounts=list(map(str, scores)),
                is_delta=[False] * len(scores),
            )
            for error in (await client.submit_columns(BOARD, events)).errors.values():
                raise error
            loaded += len(scores)
            report(loaded)

    with progress(f"Loading {population.size:,} players", population.size) as report:
        async with asyncio.TaskGroup() as senders:
            for _ in range(_BATCHES_IN_FLIGHT):
                senders.create_task(send())


async def _show_one_player(client: Operations, population: Population) -> None:
    (player,) = population.ids_at([int(population.size * 0.2257)])
    exact = await client.rank(BOARD, player, mode="exact", around=2)
    estimate = await client.rank(BOARD, player, mode="approx")
    if exact is None or estimate is None:
        raise CommandError(f"{player} was loaded, but is not on the board")
    tables.print_heading(f"{player} is exactly rank {exact.rank:,} of {exact.total:,}")
    tables.print_entries(exact.neighbours or (), marked_player=player)
    tables.print_heading(f"The same player, from the histogram: {estimate.label}")
    say(f"About rank {estimate.rank:,}, and between {estimate.rank_low:,} and {estimate.rank_high:,}.")


async def _compare_layouts(client: Operations, population: Population, empty_bytes: int) -> None:
    tables.print_heading("Three layouts, by resharding the same board")
    columns = {}
    for layout in _LAYOUTS:
        if layout != (await client.get_board(BOARD)).layout:
            with job_progress(f"Resharding to {layout}") as on_progress:
                await client.reshard(BOARD, layout=layout, on_progress=on_progress)
        with progress(f"Measuring {layout}"):
            columns[layout] = await _measure(client, population, empty_bytes)
    rows = [{"": name} | {layout: columns[layout][name] for layout in _LAYOUTS} for name in columns["hash"]]
    tables.print_table(rows, left=[""])
    tables.print_styled("Memory includes Redis's fixed costs, which weigh on a small board.", "dim")
    tables.print_styled(f"Times are through gRPC, with ranks in batches of up to {_SAMPLE:,}.", "dim")
    tables.print_styled(f"Exact ranks are within the top {population.exact_top:,}.", "dim")


async def _measure(client: Operations, population: Population, empty_bytes: int) -> dict[str, str]:
    used_bytes = await _settled_memory(client) - empty_bytes
    leaders, anyone = population.ids_at(population.leader_rows), population.ids_at(population.any_rows)

    async def rank_us(ids: list[str], mode: Mode) -> float:
        return await _median_s(lambda: client.rank_columns(BOARD, ids, mode)) / len(ids) * 1e6

    top = [entry.player_id for entry in (await client.top(BOARD, fresh=True)).entries]
    exact = (await client.rank_columns(BOARD, leaders, "exact")).ranks
    if top != population.ids_at(list(range(10))) or exact != population.ranks_at(population.leader_rows):
        raise CommandError("the board's standings differ from a sort of the scores")
    estimates = (await client.rank_columns(BOARD, anyone, "approx")).ranks
    worst = np.abs(np.subtract(estimates, population.ranks_at(population.any_rows))).max()
    top_s = await _median_s(lambda: client.top(BOARD, fresh=True))
    return {
        "Redis memory per player": f"{used_bytes / population.size:,.0f} B",
        "Time per exact rank": f"{await rank_us(leaders, 'exact'):,.1f} µs",
        "Time per estimate": f"{await rank_us(anyone, 'approx'):,.1f} µs",
        "Time per top 10, uncached": f"{top_s * 1e3:,.1f} ms",
        "Exact ranks equal to a sort": f"{len(exact):,} of {len(leaders):,}",
        "Worst estimate, in points": f"{100 * worst / population.size:.3f}",
    }


async def _median_s(call: Callable[[], Awaitable[object]]) -> float:
    times = []
    for _ in range(_TIMED_CALLS):
        started = time.perf_counter()
        await call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


async def _memory(client: Operations) -> int:
    return sum(node.used_memory_bytes or 0 for node in (await client.status()).nodes)


async def _settled_memory(client: Operations) -> int:
    """Redis memory once it has stopped falling: an old generation is freed in the background."""
    readings: list[int] = []
    for _ in range(_SETTLE_POLLS):
        readings.append(await _memory(client))
        if len(readings) >= 5 and readings[-1] > 0.99 * readings[-5]:
            break
        await asyncio.sleep(_SETTLE_POLL_S)
    return readings[-1]


def _player_id(index: int) -> str:
    return f"u_{index:09}"
