"""Applies a transaction's changes to a board's views in Redis."""

import asyncio
from collections.abc import Callable

from coordinator.context import Context
from coordinator.model.commits import Commits
from coordinator.model.state import BoardState
from coordinator.projection.board import Projection
from coordinator.projection.small import reload
from shardboard.errors import UnavailableError
from sharding import small
from sharding.shards import Reply, is_ok


class Publisher:
    def __init__(self, context: Context, open_view: Callable[[BoardState], Projection]) -> None:
        self._context = context
        self._open_view = open_view
        self._applying = asyncio.Lock()

    async def apply(self, commits: Commits, *, confirm_earlier: bool) -> bool:
        """Like `Projection.apply`. Small views are written together, so thousands cost one round trip."""
        link = self._context.link
        live = [(s, changes) for s, changes in commits.unlogged if s.storage == "small" and s.players]
        async with self._applying:
            await small.put(link, ((state.active, 0, [], []) for state in commits.started))
            logged = asyncio.gather(
                *(self._open_view(c.after).apply(c, confirm_earlier=confirm_earlier) for c in commits.logged),
                return_exceptions=True,
            )
            outcomes = await small.apply(link, [(state.active, changes) for state, changes in live])
        visible = all(result is True for result in await logged)
        refused = [
            s.id for (s, _), o in zip(live, outcomes, strict=True) if isinstance(o, Reply) and not is_ok(o)
        ]
        # Retired shards must refuse readers, or one with an old record could miss this change.
        unfenced = (old for state, _ in commits.unlogged if not state.fenced for old in state.retired)
        outcomes += await small.retire(link, unfenced)
        try:
            visible &= await reload(self._context, refused)
        except UnavailableError:
            return False
        return visible and all(isinstance(outcome, Reply) for outcome in outcomes)
