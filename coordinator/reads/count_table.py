"""A board's table of counts in this coordinator: how many players have each sort key.

With it, an exact rank is a binary search, and not a question to every shard. It is counted from the
ledger's scores once the board is asked for enough exact ranks, and is then kept current from the log.
"""

import asyncio
import logging
from contextlib import suppress
from time import monotonic

from coordinator.base import metrics
from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.model.state import BoardGoneError, BoardState, RulesChangedError, existing
from coordinator.projection.board import LogTrimmedError, Projection
from coordinator.reads import counting
from histogram import counts
from histogram.counts import Run, Runs
from histogram.estimate import Keys
from shardboard.coalesce import shared_call
from shardboard.errors import ResourceExhaustedError, UnavailableError

# A table must be worth its scan of the scores, so a board earns one by the ranks that its shards count.
_LEAST_PLAYERS = 2_000
_LEAST_RANKS = 500
_PLAYERS_PER_RANK = 10_000

_QUICK_COUNT_PLAYERS = 500_000
_FOLLOW_INTERVAL_S = 1.0
_KEPT_UNUSED_S = 3_600.0
_REST_PER_WASTED_S = 100

log = logging.getLogger(__name__)


class KeyBudget:
    """The keys that all the tables of one coordinator may hold between them."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._held: dict[object, int] = {}

    def hold(self, holder: object, keys: int) -> None:
        self._held[holder] = keys
        if (held := sum(self._held.values())) > self.limit:
            raise ResourceExhaustedError(f"the tables of counts would pass max_counted_keys, {self.limit:,}")
        metrics.COUNTED_KEYS.set(held)

    def release(self, holder: object) -> None:
        self._held.pop(holder, None)
        metrics.COUNTED_KEYS.set(sum(self._held.values()))


class _Table:
    """Reads merge only the small `recent` runs. The `settled` ones are merged in the background."""

    def __init__(self, board: BoardState) -> None:
        self.restores = board.restores
        self.position = 0
        self.settled: Runs = ()
        self.recent: Runs = ()

    def count_in(self, added: Keys, removed: Keys) -> None:
        self.settled = counts.compacted((*self.settled, counts.run_of(added, removed)))

    async def settle(self) -> None:
        if self.recent:
            self.settled, self.recent = self.settled + self.recent, ()
            self.settled = await asyncio.to_thread(counts.compacted, self.settled)


class CountTable:
    def __init__(self, context: Context, projection: Projection, budget: KeyBudget) -> None:
        self._ledger = context.ledger
        self._patience_s = context.settings.read_patience_s
        self._tasks = context.tasks.child(board=projection.state.name)
        self._projection, self._first_state = projection, projection.state
        self._budget = budget
        self._catch_ups = shared_call(self._catch_up)
        self._table: _Table | None = None
        self._count_ended = asyncio.Event()
        self._ranks_from_shards = 0
        self._used_at = self._rests_until = self._counting_s = 0.0

    async def aclose(self) -> None:
        await self._tasks.aclose()
        await self._catch_ups.aclose()

    async def current(self) -> Runs | None:
        """The counts, with every commit that the ledger had when this was called. None without a table."""
        self._used_at = monotonic()
        if self._table:
            with suppress(UnavailableError):
                return await self._catch_ups.submit(None)
        return None

    def note_ranks_from_shards(self, ranks: int) -> None:
        state = self._projection.state
        # On `range`, or on one shard, an exact rank is one ZCOUNT already.
        if state.active.layout != "range" and state.active.shards > 1 and state.players >= _LEAST_PLAYERS:
            self._ranks_from_shards += ranks
            if self._ranks_from_shards >= max(_LEAST_RANKS, state.players // _PLAYERS_PER_RANK):
                self._start()

    async def demand(self) -> Runs | None:
        """Like `current`, for a question that only the table can answer. It waits if the board is small."""
        self._start()
        if self._tasks.running and self._projection.state.players <= _QUICK_COUNT_PLAYERS:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._count_ended.wait(), self._patience_s)
        return await self.current()

    def _start(self) -> None:
        state = self._projection.state
        fits = self._budget.limit and state.storage == "logged" and state.players <= counts.MAX_TOTAL // 2
        if fits and not self._tasks.running and monotonic() >= self._rests_until:
            self._used_at = monotonic()
            self._count_ended.clear()
            self._tasks.start("count table", self._keep)

    async def _keep(self) -> None:
        """Ends when the table is no longer used or can no longer be kept. Demand then starts a new one."""
        try:
            table = self._table = await self._count()
            self._count_ended.set()
            await self._follow(table)
        except ResourceExhaustedError as fault:
            self._rests_until = monotonic() + _REST_PER_WASTED_S * self._counting_s
            log.info("no table of counts", extra={"board": self._projection.state.name, "cause": str(fault)})
        except (BoardGoneError, RulesChangedError):
            pass
        finally:
            self._table, self._ranks_from_shards = None, 0
            self._budget.release(self)
            self._count_ended.set()

    async def _count(self) -> _Table:
        started, state = monotonic(), (await self._projection.peek()).check_rules_of(self._first_state)
        table = _Table(state)
        count = counting.SteppedCount(state, table.count_in)
        while await self._ledger.read(count.step):
            self._counting_s = monotonic() - started
            self._budget.hold(self, counts.stored_keys(table.settled))
        table.position = count.position
        return table

    async def _follow(self, table: _Table) -> None:
        """Keeps ahead of the trimming of the log, also while nobody reads."""
        while self._table and self._is_wanted():
            if self._projection.state.head != table.position:
                with suppress(UnavailableError):
                    await self._catch_ups.submit(None)
            await table.settle()
            self._budget.hold(self, counts.stored_keys(table.settled))
            await asyncio.sleep(_FOLLOW_INTERVAL_S)

    def _is_wanted(self) -> bool:
        state = self._projection.state
        is_of_use = state.active.layout != "range" and state.has_rules_of(self._first_state)
        return is_of_use and monotonic() - self._used_at < _KEPT_UNUSED_S

    async def _catch_up(self) -> Runs | None:
        if not (table := self._table):
            return None

        def read_changes(session: Session) -> tuple[list[Run], int]:
            state, position, runs = existing(session.board(self._projection.state.id)), table.position, []
            is_same_log = state.restores == table.restores and state.storage == "logged"
            is_same_log &= state.has_rules_of(self._first_state)
            if not (is_same_log and state.log_start <= position <= state.head):
                raise LogTrimmedError("the log no longer continues the table of counts")
            while position < state.head:
                changes = session.changed_keys(state.id, position, counting.CHUNK)
                if changes.start != position or changes.end == position:
                    raise LogTrimmedError("the log ends before the board's head")
                runs.append(counts.run_of(*counting.added_and_removed(changes)))
                position = changes.end
            return runs, position

        try:
            runs, table.position = await self._ledger.read(read_changes)
        except LogTrimmedError:
            if self._table is table:
                self._table = None
            return None
        if runs:
            table.recent = counts.compacted((*table.recent, *runs))
        return table.settled + table.recent
