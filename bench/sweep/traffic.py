"""A mix of reads and writes on one board, with the answers checked against the generator."""

import asyncio
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from time import monotonic
from typing import TypeAlias

import numpy as np

from bench.checks import Claims
from bench.measure import Latency, Run, closed_loop, open_loop
from bench.population import Population, indexes_of
from bench.stack import Stack
from bench.subject import BATCH_CALLERS, BATCH_PLAYERS, random_players
from bench.sweep.meters import CostMeter
from bench.sweep.results import Cost, Mix
from shardboard.columns import EventColumns
from shardboard.events import new_event_id
from shardboard.limits import MAX_PAGE
from shardboard.types import Standing

Call: TypeAlias = tuple[str, bool]
"""A player, and whether to write to them."""

_CHECKED_ANSWERS = 500
_WARM_UP_SHARE = 0.15
_SNAPSHOT_AGE_S = 1.0
# Small, so that a tiered board's leaders stay its leaders.
_DELTA = 1


class Traffic:
    def __init__(self, stack: Stack, board: str, population: Population) -> None:
        self._stack = stack
        self._board = board
        self._population = population
        self._pool = random_players(population)
        self._random = np.random.default_rng(population.seed)
        self._snapshots_current_at = 0.0

    async def peak(self, mix: Mix, *, callers: int, seconds: float) -> tuple[Cost, int]:
        """Also returns how many answers were checked. A wrong one raises."""
        calls, call = await self._draw(mix), partial(self._call, mix)
        if mix.read_mode == "approx" and not mix.write_percent:
            await self._await_snapshots()
        self._note(await closed_loop(call, calls, callers=callers, seconds=seconds * _WARM_UP_SHARE))
        meter = CostMeter(self._stack)
        run = await closed_loop(call, calls, callers=callers, seconds=seconds)
        cost = meter.cost(len(run.items))
        self._note(run)
        return cost, await self._check(mix, run)

    async def latency(self, mix: Mix, *, per_s: float, seconds: float) -> Latency:
        run = await open_loop(partial(self._call, mix), await self._draw(mix), per_s=per_s, seconds=seconds)
        self._note(run)
        return run.latency

    async def batch_writes_per_s(self, seconds: float) -> float:
        """Deduplicated deltas in full batches, where the ledger's commits are most of the cost."""

        async def call(players: list[str]) -> None:
            events = EventColumns(
                player_ids=players,
                amounts=[str(_DELTA)] * len(players),
                is_delta=[True] * len(players),
                event_ids=[new_event_id() for _ in players],
            )
            for error in (await self._stack.client.submit_columns(self._board, events)).errors.values():
                raise error

        batches = [self._pool[at : at + BATCH_PLAYERS] for at in range(0, len(self._pool), BATCH_PLAYERS)]
        run = await closed_loop(call, cycle(batches), callers=2 * BATCH_CALLERS, seconds=seconds)
        written = [player for batch in run.items for player in batch]
        self._add_deltas(written)
        return len(written) / run.elapsed_s

    async def _call(self, mix: Mix, call: Call) -> Standing | None:
        player, write = call
        if write:
            await self._stack.client.submit(self._board, player, delta=_DELTA)
            return None
        return await self._stack.client.rank(self._board, player, mode=mix.read_mode or "exact")

    async def _draw(self, mix: Mix) -> Iterator[Call]:
        self._random.shuffle(self._pool)
        written = read = self._pool
        board = await self._stack.client.get_board(self._board)
        if mix.read_mode == "exact" and board.layout == "tiered" and board.players > board.exact_top:
            # It has exact ranks only for its leaders.
            page = await self._stack.client.top(self._board, min(MAX_PAGE, board.exact_top // 2), fresh=True)
            leaders = [entry.player_id for entry in page.entries]
            read = [leaders[at] for at in self._random.integers(len(leaders), size=len(written)).tolist()]
        writes = (self._random.random(len(written)) < mix.write_percent / 100).tolist()
        return cycle([((written if write else read)[at], write) for at, write in enumerate(writes)])

    async def _check(self, mix: Mix, run: Run[Call, Standing | None]) -> int:
        step = max(1, len(run.items) // _CHECKED_ANSWERS)
        players, answers = [player for player, _ in run.items[::step]], run.answers[::step]
        exact = mix.read_mode == "exact"
        if mix.write_percent:
            # An answer given among writes has no one right value, so ask again now that they have ended.
            exact = (await self._stack.client.get_board(self._board)).layout != "tiered"
            if not exact:
                await self._await_snapshots()
            answers = await self._stack.client.ranks(self._board, players, mode="exact" if exact else "auto")
        claims = Claims(self._population)
        claims.standings(players, answers, exact=exact)
        claims.verify()
        return len(answers)

    async def _await_snapshots(self) -> None:
        """An estimate's bounds hold as of its snapshot, which may be from before the last write."""
        await asyncio.sleep(max(0, self._snapshots_current_at - monotonic()))

    def _note(self, run: Run[Call, Standing | None]) -> None:
        self._add_deltas([player for player, write in run.items if write])

    def _add_deltas(self, players: list[str]) -> None:
        if players:
            self._population = self._population.after(indexes_of(players), _DELTA)
            self._snapshots_current_at = monotonic() + _SNAPSHOT_AGE_S
