"""Standings of players and of scores, exact or estimated. Concurrent callers share each trip to Redis."""

from collections.abc import Iterable
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coordinator.base import metrics
from coordinator.context import Context
from coordinator.reads.count_table import CountTable
from coordinator.reads.estimator import Estimator
from coordinator.reads.source import Source
from histogram import counts
from histogram.estimate import Keys
from shardboard.columns import StandingColumns
from shardboard.errors import FailedPreconditionError
from shardboard.types import Mode
from sharding.keys import KEY_LIMIT
from sharding.layout import Standings

_BATCH_SIZE = metrics.BATCH_SIZE.labels("rank")
_FROM_TABLE, _FROM_SHARDS = map(metrics.EXACT_RANKS.labels, ("table", "shards"))
_MAX_BATCH = 1_000
_MAX_IN_FLIGHT = 3


class Ranks(NamedTuple):
    """One item for each key."""

    ranks: Keys
    lows: Keys
    highs: Keys
    exact: NDArray[np.bool_]
    refused: NDArray[np.bool_]
    """An exact rank was asked for, below the top of a tiered board that has no table of counts."""
    total: int


def below_the_top(exact_top: int) -> FailedPreconditionError:
    return FailedPreconditionError(
        f"a tiered board has pages and neighbours only in its top {exact_top:,} rows, and exact ranks below "
        "those only once it has a table of counts: ask for an estimate, or reshard it to hash or range"
    )


class Ranker:
    def __init__(self, context: Context, source: Source, estimator: Estimator, table: CountTable) -> None:
        self._table = table
        self._source = source
        self._estimator = estimator
        self._rules = source.projection.state.rules
        # Stands in for an absent player. It is ranked and decoded, so its tie-breaker must be a real one.
        self._best_key = -((KEY_LIMIT - 1) // self._rules.codec.span) * self._rules.codec.span
        modes: Iterable[Mode] = ("auto", "exact", "approx")
        self._batches = {
            mode: context.queue(
                partial(self._rank_together, mode=mode), max_batch=_MAX_BATCH, max_in_flight=_MAX_IN_FLIGHT
            )
            for mode in modes
        }

    async def aclose(self) -> None:
        for batches in self._batches.values():
            await batches.aclose()

    async def rank_players(self, players: list[str], mode: Mode) -> StandingColumns:
        return await self._batches[mode].submit(players, len(players) or 1)

    async def _rank_together(self, requests: list[list[str]], mode: Mode) -> list[StandingColumns]:
        players = list(chain.from_iterable(requests))
        _BATCH_SIZE.observe(len(players))

        async def ask(layout: Standings) -> tuple[list[int | None], list[int], Ranks]:
            found = await layout.lookup(players)
            filler = next((key for key in found if key is not None), self._best_key)
            keys = [filler if key is None else key for key in found]
            ranks = await self.rank_keys(layout, np.array(keys, np.int64), mode)
            # A write between the lookup and the count can put a player behind their own newer score.
            for column in ranks[:3]:
                np.minimum(column, max(1, ranks.total), out=column, where=ranks.exact)
            return found, keys, ranks

        found, keys, ranks = await self._source.query(ask)
        units, subscores, times = self._rules.columns(keys)
        times_ms: list[int] = []
        if self._rules.tie_resolution == "ms":
            times, times_ms = [time // 1_000 for time in times], times
        estimates, lows, highs, exact, refused = (column.tolist() for column in ranks[:5])
        answers = []
        for first, end in pairwise([0, *accumulate(map(len, requests))]):
            answer = StandingColumns(
                decimals=self._rules.decimals,
                total=ranks.total,
                score_units=units[first:end],
                ranks=estimates[first:end],
                exact=exact[first:end],
                rank_lows=lows[first:end],
                rank_highs=highs[first:end],
                subscores=subscores[first:end],
                unix_times=times[first:end],
                unix_times_ms=times_ms[first:end],
            )
            if None in found[first:end] or any(refused[first:end]):
                for at in range(first, end):
                    if found[at] is None:
                        answer.absent.append(at - first)
                    elif refused[at]:
                        answer.errors[at - first] = below_the_top(self._rules.exact_top)
            answers.append(answer)
        return answers

    async def rank_keys(self, layout: Standings, keys: Keys, mode: Mode) -> Ranks:
        if self._source.projection.state.storage != "logged":  # Small and archived views have no histogram.
            mode = "exact"
        distinct, inverse = np.unique(keys, return_inverse=True)
        ranks, lows, highs, exact, refused, total = await self._rank_ascending(layout, distinct, mode)
        return Ranks(ranks[inverse], lows[inverse], highs[inverse], exact[inverse], refused[inverse], total)

    async def _rank_ascending(self, layout: Standings, keys: Keys, mode: Mode) -> Ranks:
        """Ranks sorted keys. The exact answers come first, because a better key is never harder to count."""
        top, tiered = self._rules.exact_top, layout.is_tiered
        estimated, wanted = None, len(keys)
        if mode == "approx" or (mode == "auto" and self._source.projection.state.players > top):
            estimated, unseen = await self._estimate(keys)
            wanted = 0 if mode == "approx" else int(np.searchsorted(estimated.lows, top + unseen, "right"))
            if not wanted:
                return estimated

        runs = await self._table.current()
        if runs is None:
            better, total, proven_to = await layout.count_better(keys[:wanted].tolist())
            counted = np.array(better, np.int64) + 1
            _FROM_SHARDS.inc(wanted)
            self._table.note_ranks_from_shards(wanted)
        else:
            counted, total, proven_to = _ranks_in(runs, keys[:wanted]), counts.total(runs), KEY_LIMIT
        proven = inside = wanted
        if tiered and (runs is None or mode == "auto"):
            inside = int(np.searchsorted(counted, top, "right"))
            proven = min(inside, int(np.searchsorted(keys, proven_to, "right")))
        if proven < len(keys) and mode == "exact" and (runs := await self._table.demand()) is not None:
            counted, total, proven = _ranks_in(runs, keys), counts.total(runs), len(keys)
        exact = np.arange(len(keys)) < proven
        if proven == len(keys):
            return Ranks(counted, counted, counted, exact, ~exact, total)

        if mode == "exact" and proven < inside:
            # The leaders may have fallen since the histogram's snapshot.
            await self._source.projection.refresh()
        if not estimated:
            estimated, unseen = await self._estimate(keys)
        for column in estimated[:3]:
            column[:proven] = counted[:proven]
        # While a shard refills, a player who may well be in the top gets an estimate, not a refusal.
        refused = (counted > top) | (estimated.lows > top + unseen) if mode == "exact" else estimated.refused
        return estimated._replace(exact=exact, refused=refused, total=total)

    async def _estimate(self, keys: Keys) -> tuple[Ranks, int]:
        """Estimates, and how many changes are known to have followed their snapshot."""
        histogram, position, _ = await self._estimator.snapshot()
        ranks, lows, highs = histogram.ranks(keys)
        none = np.zeros(len(keys), np.bool_)
        unseen = max(0, self._source.projection.state.head - position)
        return Ranks(ranks, lows, highs, none, none, histogram.total), unseen


def _ranks_in(runs: counts.Runs, keys: Keys) -> Keys:
    _FROM_TABLE.inc(len(keys))
    return counts.count_below(runs, keys) + 1
