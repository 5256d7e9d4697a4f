"""The contest operations as one API key may use them. Each is abstract, so none can be forgotten."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from coordinator.access.keys import Scope
from shardboard.contests.columns import Ints, TeamArrays
from shardboard.contests.limits import MAX_WRITE_ROWS
from shardboard.contests.operations import ContestOperations
from shardboard.contests.types import (
    Contest,
    ContestLeaderboard,
    Match,
    PointsReceipt,
    Prize,
    Settlement,
    TeamContests,
    TeamRank,
)
from shardboard.limits import MAX_PAGE
from shardboard.types import Number


class GuardedContests(ContestOperations):
    def __init__(
        self, operations: ContestOperations, admit: Callable[[Scope | None, None, int, int], object]
    ) -> None:
        self._operations = operations
        self._admit = admit

    def _with(self, scope: Scope | None, items: int = 1, most: int = MAX_PAGE) -> ContestOperations:
        """Names no board, so a key for some boards is refused, even if one has the match's name."""
        self._admit(scope, None, items, most)
        return self._operations

    async def get_match(self, match: str) -> Match:
        return await self._with(None).get_match(match)

    async def list_matches(self) -> list[Match]:
        return await self._with(None).list_matches()

    async def get_contest(self, contest_id: int) -> Contest:
        return await self._with("read").get_contest(contest_id)

    async def list_contests(self, match: str, limit: int = 100, **options: Any) -> list[Contest]:
        return await self._with("read", limit).list_contests(match, limit, **options)

    async def leaderboard(self, contest_id: int, limit: int = 10, **options: Any) -> ContestLeaderboard:
        return await self._with("read", limit).leaderboard(contest_id, limit, **options)

    async def rank(self, contest_id: int, team_id: int, *, around: int | None = None) -> TeamRank | None:
        return await self._with("read", 1 + 2 * (around or 0)).rank(contest_id, team_id, around=around)

    async def team(self, match: str, team_id: int, limit: int = 1_000, **options: Any) -> TeamContests | None:
        """Costs one item, since most teams have a few contests, whatever the limit."""
        return await self._with("read").team(match, team_id, limit, **options)

    async def store_contests(self, match: str, contest_ids: Ints, prizes: tuple[Prize, ...]) -> None:
        await self._with("write", len(contest_ids), MAX_WRITE_ROWS).store_contests(match, contest_ids, prizes)

    async def store_teams(self, match: str, teams: TeamArrays) -> None:
        await self._with("write", len(teams.team_ids), MAX_WRITE_ROWS).store_teams(match, teams)

    async def store_entries(self, match: str, entries: Ints, *, withdraw: bool) -> None:
        await self._with("write", len(entries), MAX_WRITE_ROWS).store_entries(
            match, entries, withdraw=withdraw
        )

    async def post_points(
        self, match: str, version: int, points: Iterable[Number], **options: Any
    ) -> PointsReceipt:
        return await self._with("write").post_points(match, version, points, **options)

    async def create_match(self, name: str, **options: Any) -> Match:
        return await self._with("admin").create_match(name, **options)

    async def delete_match(self, match: str) -> Match:
        return await self._with("admin").delete_match(match)

    async def set_deadline(self, match: str, deadline: datetime | None) -> Match:
        return await self._with("admin").set_deadline(match, deadline)

    async def freeze(self, match: str, **options: Any) -> Match:
        return await self._with("admin").freeze(match, **options)

    async def settle(self, match: str, **options: Any) -> Settlement:
        return await self._with("admin").settle(match, **options)

    async def result_rows(self, match: str, limit: int, offset: int) -> Ints:
        """Costs one item, as the export of a board does."""
        return await self._with("admin").result_rows(match, limit, offset)
