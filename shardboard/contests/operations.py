"""The operations of `contests`, which the clients and the in-process `Coordinator` all offer."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime
from functools import partial

from numpy.typing import ArrayLike

from shardboard.contests.columns import Ints, TeamArrays, entry_array, id_array, placings, team_arrays
from shardboard.contests.limits import MAX_WRITE_ROWS
from shardboard.contests.types import (
    Contest,
    ContestLeaderboard,
    Match,
    Placing,
    PointsReceipt,
    Prize,
    Settlement,
    Team,
    TeamColumns,
    TeamContests,
    TeamRank,
)
from shardboard.errors import InvalidArgumentError, ShardboardError
from shardboard.operations import OnProgress
from shardboard.types import Number


class ContestOperations(ABC):
    """A write is stored whole or not at all, in parts of 250,000 rows, and is safe to repeat."""

    @abstractmethod
    async def create_match(
        self,
        name: str,
        *,
        athletes: int = 22,
        team_size: int = 11,
        captain_multiplier: Number = 2,
        vice_multiplier: Number = "1.5",
        deadline: datetime | None = None,
    ) -> Match:
        """Creates a match, which is open until its deadline or `freeze`. Only the deadline can change."""

    @abstractmethod
    async def get_match(self, match: str) -> Match: ...

    @abstractmethod
    async def list_matches(self) -> list[Match]: ...

    @abstractmethod
    async def delete_match(self, match: str) -> Match:
        """Deletes a match with its teams, contests and results, and returns it as it was."""

    @abstractmethod
    async def set_deadline(self, match: str, deadline: datetime | None) -> Match:
        """Moves or clears the deadline of a match that is still open."""

    async def create_contests(
        self, match: str, contest_ids: Iterable[int] | ArrayLike, *, prizes: Iterable[Prize] = ()
    ) -> None:
        """Creates contests that share a prize table. A contest id belongs to one match."""
        ids = id_array(contest_ids, "contest ids")
        table = tuple(prizes) if isinstance(prizes, Iterable) else None
        if table is None or not all(isinstance(prize, Prize) for prize in table):
            raise InvalidArgumentError("prizes must be a list of Prize")
        await self._in_parts(len(ids), lambda rows: self.store_contests(match, ids[rows], table))

    @abstractmethod
    async def get_contest(self, contest_id: int) -> Contest: ...

    @abstractmethod
    async def list_contests(self, match: str, limit: int = 100, *, after: int | None = None) -> list[Contest]:
        """A match's contests by id, from the first whose id is above `after`."""

    async def put_teams(self, match: str, teams: Iterable[Team] | TeamColumns) -> None:
        """Stores teams. One that exists gets the new line-up, in all its contests."""
        arrays = team_arrays(teams)
        await self._in_parts(len(arrays.team_ids), lambda rows: self.store_teams(match, arrays.part(rows)))

    async def enter(self, match: str, entries: Iterable[tuple[int, int]] | ArrayLike) -> None:
        """Enters teams in contests. Each entry is `(contest_id, team_id)`, and both must exist."""
        pairs = entry_array(entries)
        await self._in_parts(len(pairs), lambda rows: self.store_entries(match, pairs[rows], withdraw=False))

    async def withdraw(self, match: str, entries: Iterable[tuple[int, int]] | ArrayLike) -> None:
        """Takes teams out of contests, if they are in them."""
        pairs = entry_array(entries)
        await self._in_parts(len(pairs), lambda rows: self.store_entries(match, pairs[rows], withdraw=True))

    @abstractmethod
    async def freeze(self, match: str, *, on_progress: OnProgress = None) -> Match:
        """Ends changes to contests, teams and entries now, and returns once the standings can be read."""

    @abstractmethod
    async def post_points(
        self, match: str, version: int, points: Iterable[Number], *, wait: bool = True
    ) -> PointsReceipt:
        """Stores each athlete's total. With `wait`, returns once this version or a newer one is served."""

    @abstractmethod
    async def leaderboard(
        self, contest_id: int, limit: int = 10, *, cursor: str | None = None, from_rank: int | None = None
    ) -> ContestLeaderboard:
        """A page from the top, from row `from_rank`, or from a cursor, which stays on its version."""

    @abstractmethod
    async def rank(self, contest_id: int, team_id: int, *, around: int | None = None) -> TeamRank | None:
        """A team's standing, or None if it is not in the contest. `around=k` adds 2k + 1 neighbours."""

    @abstractmethod
    async def team(
        self, match: str, team_id: int, limit: int = 1_000, *, cursor: str | None = None
    ) -> TeamContests | None:
        """A team's line-up, score and rank in each of its contests, or None if there is no such team."""

    @abstractmethod
    async def settle(
        self, match: str, *, version: int | None = None, on_progress: OnProgress = None
    ) -> Settlement:
        """Writes the final ranks and prizes for the newest points, which must be `version` if it is given."""

    async def results(self, match: str, limit: int = 1_000, *, offset: int = 0) -> list[Placing]:
        """The final rows of all contests, by contest, rank and team id."""
        return placings(await self.result_rows(match, limit, offset))

    # Not public API: the array forms that the calls above and the servers are built on.

    @abstractmethod
    async def store_contests(self, match: str, contest_ids: Ints, prizes: tuple[Prize, ...]) -> None: ...

    @abstractmethod
    async def store_teams(self, match: str, teams: TeamArrays) -> None: ...

    @abstractmethod
    async def store_entries(self, match: str, entries: Ints, *, withdraw: bool) -> None: ...

    @abstractmethod
    async def result_rows(self, match: str, limit: int, offset: int) -> Ints:
        """Rows of `RESULT_COLUMNS`."""

    async def _in_parts(self, count: int, store: Callable[[slice], Awaitable[None]]) -> None:
        # An empty list is sent too, so that an unknown match is reported.
        for at in range(0, count or 1, MAX_WRITE_ROWS):
            try:
                await self.send_part(partial(store, slice(at, at + MAX_WRITE_ROWS)), later_part=at > 0)
            except ShardboardError as error:
                if not at:
                    raise
                raise type(error)(f"{error}; the first {at:,} of {count:,} rows were stored") from None

    async def send_part(self, send: Callable[[], Awaitable[None]], *, later_part: bool) -> None:
        """A client waits if the parts before have used up its key's rate."""
        await send()
