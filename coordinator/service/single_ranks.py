"""Joins the lookups of one player that arrive in the same turn of the event loop.

The ranker would batch them anyway, but only after each had been checked, routed and given columns of its own.
There is no queue here, so the ranker's limits still decide what is refused.
"""

import asyncio
from functools import partial
from typing import TypeAlias

from shardboard.coalesce import run_batch
from shardboard.columns import ALL_TIME, View
from shardboard.errors import ShardboardError
from shardboard.operations import Operations
from shardboard.types import Mode, Standing

_Question: TypeAlias = tuple[str, Mode, View]

_MAX_PLAYERS = 250


class _Lookup:
    task: asyncio.Task[None]

    def __init__(self) -> None:
        self.players: list[str] = []
        self.answers: list[asyncio.Future[Standing | None]] = []
        self.given_up = 0


def can_join(board: object, mode: object, view: View) -> bool:
    """An argument of the wrong type may not be hashable, and gets its error from `rank_columns`."""
    view_is_text = view == ALL_TIME or all(isinstance(name, str | None) for name in view)
    return view_is_text and isinstance(board, str) and isinstance(mode, str)


class SingleRanks:
    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._forming: dict[_Question, _Lookup] = {}

    async def rank(self, board: str, player_id: str, mode: Mode, view: View) -> Standing | None:
        """The id must have been checked, since a bad one would fail the others."""
        loop, question = asyncio.get_running_loop(), (board, mode, view)
        lookup = self._forming.get(question)
        if lookup is None or len(lookup.players) == _MAX_PLAYERS:
            lookup = self._forming[question] = _Lookup()
            lookup.task = loop.create_task(self._look_up(question, lookup))
        lookup.players.append(player_id)
        lookup.answers.append(loop.create_future())
        try:
            return await lookup.answers[-1]
        except asyncio.CancelledError:
            lookup.given_up += 1
            if lookup.given_up == len(lookup.players):  # This takes it out of the ranker's queue.
                self._close(question, lookup)
                lookup.task.cancel()
            raise

    async def _look_up(self, question: _Question, lookup: _Lookup) -> None:
        self._close(question, lookup)
        await run_batch(partial(self._standings, *question), lookup.players, lookup.answers)
        lookup.answers.clear()  # or an error and the frames in its traceback would keep each other

    async def _standings(
        self, board: str, mode: Mode, view: View, players: list[str]
    ) -> list[Standing | ShardboardError | None]:
        return (await self._operations.rank_columns(board, players, mode, view)).rows(players)

    def _close(self, question: _Question, lookup: _Lookup) -> None:
        if self._forming.get(question) is lookup:
            del self._forming[question]
