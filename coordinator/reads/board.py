"""Bundles the parts that serve the reads of one board or view."""

from coordinator.context import Context
from coordinator.projection.board import Projection
from coordinator.reads.count_table import CountTable, KeyBudget
from coordinator.reads.estimator import Estimator
from coordinator.reads.groups import GroupReader
from coordinator.reads.pager import Pager
from coordinator.reads.ranker import Ranker
from coordinator.reads.source import Source


class ReadableBoard:
    """Its parts serve one set of rules, and raise `RulesChangedError` once the board has others."""

    def __init__(self, context: Context, projection: Projection, budget: KeyBudget) -> None:
        self.rules = projection.state.rules
        self.projection = projection
        self.source = Source(context, projection)
        self.estimator = Estimator(context, projection)
        self.counts = CountTable(context, projection, budget)
        self.ranker = Ranker(context, self.source, self.estimator, self.counts)
        self.pager = Pager(context, self.source, self.estimator, self.counts)
        self.groups = GroupReader(context, self.source)

    @property
    def is_outdated(self) -> bool:
        return not self.projection.state.has_rules_of(self.source.first_state)

    async def aclose(self) -> None:
        for part in (self.ranker, self.pager, self.groups, self.counts, self.estimator):
            await part.aclose()
