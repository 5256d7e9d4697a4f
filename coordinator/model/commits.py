"""What a ledger transaction did, in the form in which it is applied to Redis."""

from typing import NamedTuple

from msgspec import Struct

from coordinator.model.state import BoardState
from sharding.changes import Changes
from sharding.routing import Routes


class Commit(NamedTuple):
    before: BoardState
    after: BoardState
    routes: Routes

    @property
    def cursors(self) -> dict[int, int]:
        """For each shard that the commit touches, the cursor that it must have reached beforehand."""
        pairs = enumerate(zip(self.before.heads, self.after.heads, strict=True))
        return {shard: old for shard, (old, new) in pairs if old != new}


class Commits(Struct):
    """What one transaction did to a board and its views."""

    root: Commit
    started: list[BoardState] = []
    """New views, as they were before their first change."""
    logged: list[Commit] = []
    unlogged: list[tuple[BoardState, Changes]] = []
    """Small and archived views, as they are after their changes."""
    only_views: bool = False
    """Whether only views changed. The root's commit then changes no score, and just moves a cursor."""
