"""The clients of one board. Each call is recorded as done, failed or unknown, and each answer is checked."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Sequence
from time import monotonic
from typing import TypeVar

import numpy as np

from bench.faults.history import Batch, History, Tally
from bench.load import settle
from bench.population import Ints
from shardboard import (
    AsyncClient,
    DeadlineExceededError,
    Event,
    FailedPreconditionError,
    ResourceExhaustedError,
    ShardboardError,
    SubmitResult,
    UnavailableError,
)
from shardboard.types import Layout, Mode

T = TypeVar("T")

_SHARDS = 6
_BATCH_PLAYERS = 100
_HOT_PLAYERS = 400
_MAX_STEP = 1_000
_PAGE = 50
_REPEAT_SHARE = 0.2
_KEPT_BATCHES = 200
_SURGE_SHARE = 0.4
_ROUND_GAP_S = 0.05
_AUDIT_TIMEOUT_S = 120.0

_OUTAGES = (UnavailableError, DeadlineExceededError, ResourceExhaustedError)


class Traffic:
    """A round writes through both coordinators while it reads, and then reads with its writes at rest."""

    def __init__(
        self,
        layout: Layout,
        players: int,
        clients: Sequence[AsyncClient],
        rng: np.random.Generator,
        tally: Tally,
    ) -> None:
        self.board = layout
        self._players, self._clients, self._rng, self._tally = players, clients, rng, tally
        self._exact_top = players // 10 if layout == "tiered" else players
        self._exact_mode: Mode = "auto" if layout == "tiered" else "exact"
        # A long tail, and a fifth of the players in one tie.
        start = (rng.lognormal(10, 1, players) * (rng.random(players) > 0.2)).astype(np.int64)
        self._history = History(layout, start, rng, tally)
        self._unknown: deque[Batch] = deque()
        self._done: deque[Batch] = deque(maxlen=_KEPT_BATCHES)
        self._stopping = False
        self.clean_round_began = monotonic()
        """Of the last round in which both coordinators showed every write and answered every read."""
        self.longest_gap_s = 0.0

    async def create(self) -> None:
        client = self._clients[0].with_timeout(_AUDIT_TIMEOUT_S)
        await client.create_board(self.board, layout=self.board, shards=_SHARDS, exact_top=self._exact_top)
        scores = enumerate(self._history.scores.tolist())
        _results(await client.submit_many(self.board, [Event(player_id=str(p), value=s) for p, s in scores]))

    async def flow(self) -> None:
        while not self._stopping:
            began, clients = monotonic(), self._clients
            batches = [self._next_batch() for _ in clients]
            busy = await asyncio.gather(
                *map(self.write, clients, batches), *map(self._read, clients, batches)
            )
            at_rest = await asyncio.gather(*map(self._read, clients, reversed(batches)))
            if all(busy) and all(at_rest) and not self._unknown:
                self.longest_gap_s = max(self.longest_gap_s, began - self.clean_round_began)
                self.clean_round_began = began
            await asyncio.sleep(self._rng.uniform(0, 2 * _ROUND_GAP_S))

    def stop(self) -> None:
        self._stopping = True

    def new_batch(self) -> Batch:
        """Half are hot players, so that the two coordinators often write the same one at once."""
        among = (min(_HOT_PLAYERS, self._players), self._players)
        players = np.unique([self._rng.integers(end, size=_BATCH_PLAYERS // 2) for end in among])
        return self._history.new_batch(players, self._rng.integers(1, _MAX_STEP, len(players)))

    def surge(self) -> Batch:
        """Takes many players past the leader, which overfills a range board's first band."""
        scores, rising = self._history.scores, self._history.directions > 0
        players = np.flatnonzero(rising & (self._rng.random(self._players) < _SURGE_SHARE))
        leads = self._rng.integers(1, 100 * _MAX_STEP, len(players))
        return self._history.new_batch(players, scores.max() - scores[players] + leads)

    def _next_batch(self) -> Batch:
        if self._unknown:
            return self._unknown.popleft()
        if self._done and self._rng.random() < _REPEAT_SHARE:
            return self._done[self._rng.integers(len(self._done))]
        return self.new_batch()

    async def write(self, client: AsyncClient, batch: Batch) -> bool:
        """Returns whether it is visible. A batch whose fate is unknown is sent again in a later round."""
        try:
            results = _results(await client.submit_many(self.board, batch.events))
        except _OUTAGES:
            self._tally.counts["unknown"] += 1
            self._unknown.append(batch)
            return False
        self._tally.counts["done"] += 1
        if not batch.acknowledged:
            self._tally.counts["events"] += len(results)
            self._done.append(batch)
        self._history.acknowledge(batch, results)
        return all(result.visible for result in results)

    async def _read(self, client: AsyncClient, batch: Batch) -> bool:
        players = batch.players[:_BATCH_PLAYERS]
        first_row = 1 if self._rng.random() < 0.5 else int(self._rng.integers(1, self._exact_top - _PAGE))
        reads = [self._rank(client, players, mode) for mode in (self._exact_mode, "approx")]
        return all(await asyncio.gather(*map(self._answered, [*reads, self._page(client, first_row, _PAGE)])))

    async def _answered(self, read: Awaitable[None]) -> bool:
        try:
            await read
        except (*_OUTAGES, FailedPreconditionError):  # the last from a tiered board that is refilling
            self._tally.counts["failed"] += 1
            return False
        self._tally.counts["done"] += 1
        return True

    async def _rank(self, client: AsyncClient, players: Ints, mode: Mode) -> None:
        began = self._history.now()
        standings = await client.ranks(self.board, map(str, players.tolist()), mode=mode)
        self._history.check_standings(began, players, standings)
        if mode == "exact" and not all(standing and standing.exact for standing in standings):
            self._tally.note("wrong", f"{self.board}: an exact rank was asked for, and an estimate given")

    async def _page(self, client: AsyncClient, first_row: int, rows: int, *, refilled: bool = False) -> None:
        began = self._history.now()
        page = await client.top(self.board, rows, from_rank=first_row, fresh=True)
        self._history.check_rows(began, page.entries, first_row)
        may_be_short = self.board == "tiered" and not (page.exact or refilled)
        if len(page.entries) != rows and not may_be_short:
            self._tally.note("wrong", f"{self.board}: {len(page.entries)} rows from {first_row}, not {rows}")

    async def audit(self) -> None:
        """Compares every score and rank with the history. Call it once traffic has stopped."""
        clients = [client.with_timeout(_AUDIT_TIMEOUT_S) for client in self._clients]
        for _ in range(len(self._unknown)):
            await self.write(clients[0], self._unknown.popleft())
        if self._unknown:
            raise UnavailableError(f"{self.board} still takes no writes")
        self._history.check_ledger(
            [entry async for chunk in clients[0].export(self.board) for entry in chunk]
        )
        await asyncio.wait_for(settle(clients[0], self.board), _AUDIT_TIMEOUT_S)
        leaders = np.argsort(-self._history.scores)[: self._exact_top]
        for client in clients:
            await self._rank(client, np.arange(self._players), self._exact_mode)
            await self._rank(client, leaders, "exact")
            for first in range(1, self._exact_top + 1, 10_000):
                await self._page(client, first, min(10_000, self._exact_top + 1 - first), refilled=True)
        for example in (await clients[1].verify(self.board)).examples:
            self._tally.note("wrong", f"{self.board}: {example}")


def _results(outcomes: list[SubmitResult | ShardboardError]) -> list[SubmitResult]:
    for outcome in outcomes:
        if isinstance(outcome, ShardboardError):
            raise outcome
    return [outcome for outcome in outcomes if isinstance(outcome, SubmitResult)]
