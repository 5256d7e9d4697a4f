"""Bundles the parts that serve the reads of one board or view."""

from coordinator.context import Context
from coordinator.model.state import BoardState
from coordinator.projection.board import Projection
from coordinator.reads.count_table import CountTable, KeyBudget
from coordinator.reads.estimator import Estimator
from coordinator.reads.groups import GroupReader
from coordinator.reads.pager import Pager
from coordinator.reads.ranker import Ranker
from coordinator.reads.source import Source


class ReadableBoard:
    def __init__(self, context: Context, state: BoardState, budget: KeyBudget) -> None:
        self.rules = state.rules
        self.projection = Projection(context, state)
        self.source = Source(context, self.projection)
        self.estimator = Estimator(context, self.projection)
        self.counts = CountTable(context, self.projection, budget)
        self.ranker = Ranker(context, self.source, self.estimator, self.counts)
        self.pager = Pager(context, self.source, self.estimator)
        self.groups = GroupReader(context, self.source)

    async def aclose(self) -> None:
        for part in (self.ranker, self.pager, self.groups, self.counts, self.estimator, self.projection):
            await part.aclose()
