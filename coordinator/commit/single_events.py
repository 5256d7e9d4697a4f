"""Checks and scores a group's single events as one batch, and gives each caller the result of their own.

They wait in the writer's queue one by one, so each keeps its place, its deadline and its own refusal.
"""

import asyncio
from collections.abc import Callable, Iterator
from copy import copy
from functools import cache
from itertools import groupby, islice
from typing import NamedTuple, TypeAlias, cast

from coordinator.commit.submissions import Submission, parse_events
from coordinator.commit.transaction import Outcome
from coordinator.model.rules import Rules
from shardboard.columns import ResultColumns
from shardboard.errors import ShardboardError
from shardboard.events import Row, rows_to_columns
from shardboard.limits import MAX_BATCH
from shardboard.types import SubmitResult

Written: TypeAlias = tuple[Outcome, asyncio.Future[ResultColumns] | None]
"""A submission's outcome, and the result that its deferred events will have, if there are any."""
_Results: TypeAlias = list[SubmitResult | ShardboardError]


class DeferredEvent(NamedTuple):
    committed: asyncio.Future[ResultColumns]
    results: Callable[[], _Results]
    at: int

    async def result(self) -> SubmitResult:
        await asyncio.shield(self.committed)
        if isinstance(result := self.results()[self.at], ShardboardError):
            raise copy(result)  # The shared list would keep its traceback, and so the request.
        return result


Answer: TypeAlias = Written | SubmitResult | ShardboardError | DeferredEvent


def can_join(rules: Rules, row: Row) -> bool:
    """Segments set a group's size, a standing is read afterwards, and `earliest` needs the arrival time."""
    *_, segments, _, _, standing = row
    return not (segments or standing or rules.ties == "earliest")


class JoinedGroup:
    """Only single events that came one after another are joined, so all events keep their order."""

    def __init__(self, rules: Rules, items: list[Submission | Row]) -> None:
        self.submissions: list[Submission] = []
        self._joined: dict[int, list[str]] = {}
        """The players of each submission that was made here."""
        for kind, run in groupby(items, type):
            if kind is Submission:
                self.submissions += cast(Iterator[Submission], run)
                continue
            while rows := cast(list[Row], list(islice(run, MAX_BATCH))):
                events = rows_to_columns(rows)
                self._joined[len(self.submissions)] = events.player_ids
                self.submissions.append(parse_events(rules, events))

    def answers(self, written: list[Written]) -> list[Answer]:
        """One for each item."""
        answers: list[Answer] = []
        for at, its in enumerate(written):
            answers += _one_by_one(self._joined[at], its) if at in self._joined else [its]
        return answers


def _one_by_one(players: list[str], written: Written) -> list[Answer]:
    (result, deferred), later = written
    if not (deferred and later):
        return [*result.rows(players)]
    results = cache(lambda: later.result().rows([players[at] for at in deferred.positions]))
    waiting = {at: DeferredEvent(later, results, nth) for nth, at in enumerate(deferred.positions)}
    done = iter(result.rows([player for at, player in enumerate(players) if at not in waiting]))
    return [waiting.get(at) or next(done) for at in range(len(players))]
