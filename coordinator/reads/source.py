"""Chooses where a question about the standings is asked: the primaries, their replicas or the archive."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from coordinator.context import Context
from coordinator.projection.board import Projection
from coordinator.reads.archive import Archive
from sharding.layout import Layout, Standings
from sharding.layouts import open_layout

T = TypeVar("T")


class Source:
    def __init__(self, context: Context, projection: Projection) -> None:
        self.projection = projection
        self.first_state = projection.state
        self._archive = Archive(context.ledger, projection.state)
        self._uses_replicas = context.settings.replica_reads

    async def query(self, question: Callable[[Standings], Awaitable[T]]) -> T:
        return await self.projection.read(lambda _: question(self._standings()))

    def _standings(self) -> Standings:
        if self.projection.state.check_rules_of(self.first_state).storage == "archived":
            return self._archive
        layout = self.projection.layout
        return _on_replicas(layout) if self._uses_replicas else layout


def _on_replicas(layout: Layout) -> Layout:
    return open_layout(layout.shards.on_replicas, layout.generation, layout.heads, None)
