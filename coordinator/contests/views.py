"""What reads need of one version of a match, whether it is live or settled."""

from typing import NamedTuple, Protocol

from shardboard.contests.columns import Bytes
from shardboard.contests.types import ContestRank, Placing


class Standings(Protocol):
    """One contest. Rows count from 0."""

    total: int

    async def rows(self, start: int, stop: int) -> list[Placing]: ...

    async def row_of(self, team_id: int) -> int | None: ...


class TeamView(NamedTuple):
    lineup: Bytes
    score: int
    contests: int
    ranks: list[ContestRank]
    """The team's ranks in the contests that were asked for."""


class View(Protocol):
    async def standings(self, contest_id: int) -> Standings: ...

    async def team(self, team_id: int, contests: slice) -> TeamView | None: ...
