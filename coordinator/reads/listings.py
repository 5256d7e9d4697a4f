"""Answers concurrent requests for pages and neighbours in batches, which share their visits to the shards."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from coordinator.base import metrics
from coordinator.context import Context
from coordinator.reads.source import Source
from sharding.layout import Standings
from sharding.merge import Window

Question: TypeAlias = Callable[[Standings], Awaitable[Window]]

_BATCH_SIZE = metrics.BATCH_SIZE.labels("listing")
_ROWS_PER_WEIGHT = 32
_MAX_BATCH = 64
_MAX_IN_FLIGHT = 3


class Listings:
    def __init__(self, context: Context, source: Source) -> None:
        self._source = source
        self._batches = context.queue(self._ask_together, max_batch=_MAX_BATCH, max_in_flight=_MAX_IN_FLIGHT)

    async def aclose(self) -> None:
        await self._batches.aclose()

    async def ask(self, question: Question, rows: int) -> Window:
        """Each caller repeats its own question, so one that needs an absent shard holds up no other."""
        weight = 1 + rows // _ROWS_PER_WEIGHT
        return await self._source.projection.read(lambda _: self._batches.submit(question, weight))

    async def _ask_together(self, questions: list[Question]) -> list[Window | Exception]:
        _BATCH_SIZE.observe(len(questions))

        async def ask(standings: Standings) -> list[Window | Exception]:
            if len(questions) == 1:
                return [await _outcome(questions[0](standings))]
            async with standings.shared() as shared:
                return await asyncio.gather(*(_outcome(question(shared)) for question in questions))

        # This checks the board's record again, which may have aged while the questions waited.
        return await self._source.query(ask)


async def _outcome(answer: Awaitable[Window]) -> Window | Exception:
    try:
        return await answer
    except Exception as error:
        return error
