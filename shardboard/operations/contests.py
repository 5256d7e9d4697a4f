"""The operations of `contests`.

The methods that are not declared travel as packed arrays, so the servers write out their RPCs and routes.
"""

from abc import ABC
from collections.abc import Awaitable, Callable, Iterable, Mapping
from datetime import datetime
from functools import partial
from typing import Annotated, TypeAlias

from msgspec import Meta
from numpy.typing import ArrayLike

from shardboard.contests.columns import (
    Ints,
    TeamArrays,
    changes_text,
    entry_array,
    id_array,
    placings,
    points_text,
    team_arrays,
)
from shardboard.contests.limits import MAX_ATHLETES, MAX_WRITE_ROWS
from shardboard.contests.types import (
    Contest,
    ContestLeaderboard,
    Match,
    OwnerStandings,
    Placing,
    PointsReceipt,
    Prize,
    PrizeChanges,
    Refunds,
    Settlement,
    Team,
    TeamColumns,
    TeamContests,
    TeamRank,
)
from shardboard.errors import InvalidArgumentError, ShardboardError
from shardboard.operations.arguments import Limit
from shardboard.operations.declaration import Checked, Envelope, OnProgress, Route, operation
from shardboard.operations.players import CHANGED, Reason
from shardboard.player_types import Action
from shardboard.types import Number

MATCH = "/v1/matches/{match}"
CONTEST = "/v1/contests/{contest_id}"
_NOT_ENTERED = "team", "team {team_id} is not in contest {contest_id}"
_NO_TEAM = "team", "match {match!r} has no team {team_id}"

Points: TypeAlias = Annotated[Iterable[Number], Checked(points_text), Meta(max_length=MAX_ATHLETES)]
SomePoints: TypeAlias = Annotated[Mapping[int, Number], Checked(changes_text)]
ContestIds: TypeAlias = Annotated[Iterable[int], Checked(lambda ids: id_array(ids, "contest ids").tolist())]


class ContestOperations(ABC):
    """A write is safe to repeat. It is stored in parts, each of them whole or not at all.

    A part has 250,000 rows, or 10,000 if they are teams with owners, or entries of a match with limits.
    """

    @operation("admin", "CreateMatch", Route("POST", "/v1/matches", "MatchBody"))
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

    @operation(None, "GetMatch", Route("GET", MATCH))
    async def get_match(self, match: str) -> Match:
        """A match's rules, state and versions."""

    @operation(None, "ListMatches", Route("GET", "/v1/matches", envelope=Envelope("MatchList", "matches")))
    async def list_matches(self) -> list[Match]:
        """The matches, by name."""

    @operation("admin", "DeleteMatch", Route("DELETE", MATCH))
    async def delete_match(self, match: str) -> Match:
        """Deletes a match with its teams, contests and results, and returns it as it was."""

    @operation(
        "admin",
        "SetDeadline",
        Route("POST", f"{MATCH}/deadline", "DeadlineBody"),
        repeatable=True,
        writes=True,
    )
    async def set_deadline(self, match: str, deadline: datetime | None) -> Match:
        """Moves or clears the deadline of a match that is still open."""

    async def create_contests(
        self,
        match: str,
        contest_ids: Iterable[int] | ArrayLike,
        *,
        prizes: Iterable[Prize] = (),
        capacity: int | None = None,
        max_entries_per_owner: int | None = None,
    ) -> None:
        """Creates contests that share their prizes and limits. A contest id belongs to one match."""
        ids = id_array(contest_ids, "contest ids")
        table = tuple(prizes) if isinstance(prizes, Iterable) else None
        if table is None or not all(isinstance(prize, Prize) for prize in table):
            raise InvalidArgumentError("prizes must be a list of Prize")
        await self._in_parts(
            len(ids),
            lambda rows: self.store_contests(match, ids[rows], table, capacity, max_entries_per_owner),
        )

    @operation("read", "GetContest", Route("GET", CONTEST))
    async def get_contest(self, contest_id: int) -> Contest:
        """A contest's match, prizes, limits and count of entries."""

    @operation(
        "read",
        "ListContests",
        Route("GET", f"{MATCH}/contests", envelope=Envelope("ContestList", "contests")),
        cost=lambda limit, **_: limit,
        returned=len,
    )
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

    @operation("admin", "FreezeMatch", Route("POST", f"{MATCH}/freeze"))
    async def freeze(self, match: str, *, on_progress: OnProgress = None) -> Match:
        """Ends changes to contests, teams and entries now, and returns once the standings can be read."""

    @operation("admin", "UnfreezeMatch", Route("POST", f"{MATCH}/unfreeze"))
    async def unfreeze(self, match: str, *, deadline: datetime | None = None, reason: Reason = "") -> Match:
        """Opens a frozen match that has no points yet. Its old deadline stays, unless that has passed."""

    @operation(
        "write", "PostPoints", Route("POST", f"{MATCH}/points", "PointsBody"), repeatable=True, writes=True
    )
    async def post_points(
        self, match: str, version: int, points: Points, *, wait: bool = True
    ) -> PointsReceipt:
        """Stores each athlete's total. With `wait`, returns once this version or a newer one is served."""

    @operation("write", "UpdatePoints", Route("PATCH", f"{MATCH}/points"), repeatable=True, writes=True)
    async def update_points(
        self, match: str, version: int, points: SomePoints, *, wait: bool = True
    ) -> PointsReceipt:
        """Stores a version with new totals for some athletes. The others keep their points."""

    @operation(
        "read",
        "GetContestLeaderboard",
        Route("GET", f"{CONTEST}/leaderboard"),
        cost=lambda limit, **_: limit,
        returned=lambda page: len(page.entries),
    )
    async def leaderboard(
        self, contest_id: int, limit: int = 10, *, cursor: str | None = None, from_rank: int | None = None
    ) -> ContestLeaderboard:
        """A page from the top, from row `from_rank`, or from a cursor, which stays on its version."""

    @operation(
        "read",
        "GetTeamRank",
        Route("GET", CONTEST + "/teams/{team_id}/rank", not_found=_NOT_ENTERED),
        cost=lambda around, **_: 1 + 2 * (around or 0),
    )
    async def rank(self, contest_id: int, team_id: int, *, around: int | None = None) -> TeamRank | None:
        """A team's standing in a contest. It is None if not entered. `around=k` adds 2k + 1 neighbours."""

    # It costs one item whatever the limit, since most teams are in a few contests.
    @operation("read", "GetTeam", Route("GET", MATCH + "/teams/{team_id}", not_found=_NO_TEAM))
    async def team(
        self, match: str, team_id: int, limit: int = 1_000, *, cursor: str | None = None
    ) -> TeamContests | None:
        """A team's line-up, score and rank in each of its contests. It is None if there is no such team."""

    @operation(
        "read",
        "GetOwner",
        Route("GET", MATCH + "/owners/{owner_id}"),
        cost=lambda limit, **_: limit,
        returned=lambda page: len(page.entries),
    )
    async def owner(
        self, match: str, owner_id: int, limit: Limit = 100, *, cursor: str | None = None
    ) -> OwnerStandings:
        """The standing of each entry of an owner's teams, all in one version."""

    @operation(
        "admin", "Disqualify", Route("POST", CONTEST + "/teams/{team_id}/disqualify", envelope=CHANGED)
    )
    async def disqualify(self, contest_id: int, team_id: int, *, reason: Reason) -> bool:
        """Takes an entry out of a frozen match, for good. Returns False if it was out already."""

    @operation("admin", "CancelContests", Route("POST", f"{MATCH}/cancellations", envelope=CHANGED))
    async def cancel_contests(self, match: str, contest_ids: ContestIds, *, reason: Reason = "") -> bool:
        """Ends contests with no prizes, for good. Returns False if all were cancelled already."""

    @operation("admin", "CancelMatch", Route("POST", f"{MATCH}/cancel"))
    async def cancel_match(self, match: str, *, reason: Reason = "") -> Match:
        """Ends a match that is not settled with no prizes, for good."""

    @operation("admin", "ListRefunds", Route("GET", f"{MATCH}/refunds"))
    async def refunds(
        self, match: str, limit: Limit = 1_000, *, offset: int = 0, contest_id: int | None = None
    ) -> Refunds:
        """The entries of a match's cancelled contests, in the order of their cancellation."""

    @operation("admin", "SettleMatch", Route("POST", f"{MATCH}/settle", "SettleBody"))
    async def settle(
        self, match: str, *, version: int | None = None, on_progress: OnProgress = None
    ) -> Settlement:
        """Writes the final ranks and prizes for the newest points, which must be `version` if it is given."""

    async def results(
        self, match: str, limit: int = 1_000, *, offset: int = 0, revision: int | None = None
    ) -> list[Placing]:
        """The final rows of all contests, by contest, rank and team id. `revision` may name an old one."""
        return placings(await self.result_rows(match, limit, offset, revision))

    @operation("admin", "ReopenMatch", Route("POST", f"{MATCH}/reopen"))
    async def reopen(self, match: str, *, reason: Reason = "") -> Match:
        """Makes a settled match frozen again, to be corrected and settled as the next revision."""

    @operation(
        "admin",
        "ListMatchSettlements",
        Route("GET", f"{MATCH}/settlements", envelope=Envelope("MatchSettlementList", "settlements")),
    )
    async def list_settlements(self, match: str) -> list[Settlement]:
        """Every revision of a match's settlement, oldest first."""

    @operation("admin", "ListPrizeChanges", Route("GET", f"{MATCH}/prize-changes"))
    async def prize_changes(
        self, match: str, limit: Limit = 1_000, *, offset: int = 0, revision: int | None = None
    ) -> PrizeChanges:
        """The entries whose prize a revision changed. By default that is the current one."""

    @operation(
        "admin",
        "ListMatchActions",
        Route("GET", f"{MATCH}/actions", envelope=Envelope("ActionList", "actions")),
    )
    async def list_actions(
        self, match: str, *, action: str | None = None, before: int | None = None, limit: Limit = 100
    ) -> list[Action]:
        """What has been done to a match, newest first. `before` is an action's number."""

    # Not public API: the array forms that the calls above and the servers are built on.

    @operation("write", cost=lambda contest_ids, **_: len(contest_ids), max_cost=MAX_WRITE_ROWS)
    async def store_contests(
        self,
        match: str,
        contest_ids: Ints,
        prizes: tuple[Prize, ...],
        capacity: int | None = None,
        max_entries_per_owner: int | None = None,
    ) -> None: ...

    @operation("write", cost=lambda teams, **_: len(teams.team_ids), max_cost=MAX_WRITE_ROWS)
    async def store_teams(self, match: str, teams: TeamArrays) -> None: ...

    @operation("write", cost=lambda entries, **_: len(entries), max_cost=MAX_WRITE_ROWS)
    async def store_entries(self, match: str, entries: Ints, *, withdraw: bool) -> None: ...

    @operation("admin")
    async def result_rows(self, match: str, limit: int, offset: int, revision: int | None = None) -> Ints:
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
