"""A loaded board under test: the calls that are timed on it, and what it should hold after them."""

import os
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from itertools import cycle
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from msgspec import Struct

from bench.checks import Claims, Verdict, WrongAnswerError
from bench.measure import Latency, Run, closed_loop, lone_calls, open_loop
from bench.population import Population, indexes_of, player_ids
from bench.sending import CLIENT_BATCHED
from bench.stack import Stack
from shardboard import Standing, SubmitResult
from shardboard.types import Mode

Answer = TypeVar("Answer")

RANK_CALLERS = 256
WRITE_CALLERS = 1_024
BATCH_CALLERS = 4
BATCH_PLAYERS = 1_000
DELTA = 1_000
RANDOM_ID_BYTES = 16

# Enough players that their part of a large board fits in no CPU cache.
_POOL_PLAYERS = 500_000
# A batch is built in full for its caller. Keeping all of it would take gigabytes.
_KEPT_OF_BATCH = 50
_CHECKED_PLAYERS = 1_000


class Delays(Struct, frozen=True, kw_only=True):
    peak_per_s: float
    callers: int
    offered_per_s: float
    open_loop: Latency
    unsent_calls: int
    lone_call: Latency

    def lines(self) -> tuple[str, str]:
        overload = f", overloaded: {self.unsent_calls:,} calls never sent" if self.unsent_calls else ""
        return (
            f"peak {self.peak_per_s:,.0f}/s, {CLIENT_BATCHED} from {self.callers:,} callers; "
            f"a lone call takes {self.lone_call.p50_ms:.2f} ms (p99 {self.lone_call.p99_ms:.2f})",
            f"open loop at {self.offered_per_s:,.0f}/s: p50 {self.open_loop.p50_ms:.1f} ms, "
            f"p99 {self.open_loop.p99_ms:.1f} ms{overload}",
        )


class Calls(NamedTuple, Generic[Answer]):
    """Client-batched calls of one kind. `note` takes each finished run, to have its answers checked."""

    call: Callable[[str], Awaitable[Answer]]
    players: Iterator[str]
    callers: int
    note: Callable[[Run[str, Answer]], None]

    async def per_s(self, seconds: float) -> float:
        self.note(run := await closed_loop(self.call, self.players, callers=self.callers, seconds=seconds))
        return run.per_s

    async def delays(self, seconds: float) -> Delays:
        """Finds the peak, and offers half of it for twice as long."""
        await self.per_s(seconds / 10)
        peak_per_s = await self.per_s(seconds)
        self.note(
            loaded := await open_loop(self.call, self.players, per_s=peak_per_s / 2, seconds=2 * seconds)
        )
        self.note(lone := await lone_calls(self.call, self.players, seconds=seconds / 2))
        return Delays(
            peak_per_s=peak_per_s,
            callers=self.callers,
            offered_per_s=peak_per_s / 2,
            open_loop=loaded.latency,
            unsent_calls=len(loaded.unsent_delays_s),
            lone_call=lone.latency,
        )


def random_players(population: Population) -> list[str]:
    """A pool for reads. Writes draw from everyone, since a pool would keep its ledger pages in cache."""
    count = min(_POOL_PLAYERS, max(10 * population.size, BATCH_PLAYERS))
    return population.sample_ids(count - count % BATCH_PLAYERS)


class Subject:
    """`population` follows the writes made here. Verify any `Claims` before the next write."""

    def __init__(self, stack: Stack, board: str, population: Population, pool: list[str]) -> None:
        self.stack = stack
        self.board = board
        self.population = population
        self.readers = cycle(pool)
        self._writers = population.stream()
        self._batches = cycle([pool[at : at + BATCH_PLAYERS] for at in range(0, len(pool), BATCH_PLAYERS)])
        self._written: list[str] = []

    def ranks(self, claims: Claims, mode: Mode, *, checked: int | None = None) -> Calls[Standing | None]:
        """Checks the first `checked` answers of each run, or all of them."""

        def note(run: Run[str, Standing | None]) -> None:
            claims.standings(run.items[:checked], run.answers[:checked], exact=mode == "exact")

        call = partial(self.stack.client.rank, self.board, mode=mode)
        return Calls(call, self.readers, RANK_CALLERS, note)

    async def batch_ranks_per_s(self, claims: Claims, mode: Mode, seconds: float) -> float:
        async def call(players: list[str]) -> list[Standing | None]:
            return (await self.stack.client.ranks(self.board, players, mode=mode))[::step]

        step = BATCH_PLAYERS // _KEPT_OF_BATCH
        run = await closed_loop(call, self._batches, callers=BATCH_CALLERS, seconds=seconds)
        for players, answers in zip(run.items, run.answers, strict=True):
            claims.standings(players[::step], answers, exact=mode == "exact")
        return sum(map(len, run.items)) / run.elapsed_s

    def writes(self, *, random_ids: bool = False) -> Calls[SubmitResult]:
        """Deltas, each with an event id: the client's, which starts with the time, or a random one."""

        def note(run: Run[str, SubmitResult]) -> None:
            for answer in run.answers:
                if answer.duplicate or not answer.visible:
                    raise WrongAnswerError(f"a new event was not applied and shown: {answer}")
            self.population = self.population.after(indexes_of(run.items), DELTA)
            self._written = run.items[-_CHECKED_PLAYERS:]

        def with_random_id(player: str) -> Awaitable[SubmitResult]:
            return submit(self.board, player, delta=DELTA, event_id=os.urandom(RANDOM_ID_BYTES).hex())

        submit = self.stack.client.submit
        call = with_random_id if random_ids else partial(submit, self.board, delta=DELTA)
        return Calls(call, self._writers, WRITE_CALLERS, note)

    async def verify(self) -> Verdict:
        return (await self.sample()).verify()

    async def sample(self) -> Claims:
        """Reads the first page, the players last written, and a random sample, as exactly as they come."""
        client, claims = self.stack.client, Claims(self.population)
        board = await client.get_board(self.board)
        count = min(100, board.players, board.exact_top)
        claims.listing((await client.top(self.board, count, fresh=True)).entries, 1, count)
        ends = player_ids(np.array([0, self.population.size - 1]))
        players = ends + self._written + self.population.sample_ids(_CHECKED_PLAYERS, seed=1)
        exact = board.layout != "tiered"
        answers = await client.ranks(self.board, players, mode="exact" if exact else "auto")
        claims.standings(players, answers, exact=exact)
        return claims
