"""Whether exact ranks come from the coordinator's table of counts or from the shards."""

import asyncio
from collections import Counter
from contextlib import suppress
from time import perf_counter

from bench.journal import Journal
from bench.stack import Stack
from bench.subject import Subject
from shardboard import FailedPreconditionError

_METRIC = "shardboard_exact_ranks_total"
_POLL_S = 0.25
# Enough that each of several workers gets some.
_CALLS = 16
_PLAYERS_PER_CALL = 50


class RankSources:
    """Counts from its making on. A build without the metric has no sources."""

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._before = self._totals()

    @property
    def are_reported(self) -> bool:
        return bool(self._totals())

    def counts(self) -> dict[str, int]:
        return dict(self._totals() - self._before)

    def _totals(self) -> Counter[str]:
        return Counter({name: int(total) for name, total in self._stack.counter(_METRIC, "source").items()})


def sources_text(counts: dict[str, int]) -> str:
    """A clause to append to a line, or nothing."""
    shares = (f"{count / sum(counts.values()):.1%} from the {name}" for name, count in sorted(counts.items()))
    return f"; exact ranks: {', '.join(shares)}" if counts else ""


async def await_table(subject: Subject, limit_s: float) -> dict[str, int]:
    """Reads exact ranks until the table answers them all. Returns the sources of the last ones."""
    stack, deadline = subject.stack, perf_counter() + limit_s
    players = subject.population.sample_ids(_PLAYERS_PER_CALL)
    while True:
        sources = RankSources(stack)
        for _ in range(_CALLS):
            with suppress(FailedPreconditionError):  # A tiered board refuses until it has the table.
                await stack.client.ranks(subject.board, players, mode="exact")
        counts = sources.counts()
        if is_all_table(counts) or not sources.are_reported or perf_counter() >= deadline:
            return counts
        await asyncio.sleep(_POLL_S)


def is_all_table(counts: dict[str, int]) -> bool:
    return counts.keys() == {"table"}


def warm_up_limit_s(subject: Subject) -> float:
    return 1 + 3 * subject.population.size / 10**6


async def warm_up(subject: Subject, journal: Journal, name: str, limit_s: float | None) -> bool:
    """Reports how long the table took, and returns whether it answers.

    The default limit grows with the board.
    """
    limit_s = warm_up_limit_s(subject) if limit_s is None else limit_s
    started = perf_counter()
    counts = await await_table(subject, limit_s)
    is_warm, seconds = is_all_table(counts), perf_counter() - started
    if is_warm:
        line = f"the table answered exact ranks after {seconds:,.1f} s"
    elif RankSources(subject.stack).are_reported:
        line = f"the table did not answer every exact rank after {seconds:,.1f} s"
    else:
        line = "this coordinator does not say where its exact ranks come from"
    journal.add(name, {"seconds": seconds, "sources": counts}, line)
    return is_warm
