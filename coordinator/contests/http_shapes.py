"""The queries, bodies and answers of the contest routes that are not public types already."""

from typing import Annotated

from msgspec import Meta, Raw, Struct

from coordinator.api.http_input import Strict
from shardboard.contests.limits import MAX_ATHLETES, MAX_PRIZE_BANDS
from shardboard.contests.types import Contest, Match, Placing, Prize, Team
from shardboard.limits import MAX_BATCH

_BATCH = Meta(max_length=MAX_BATCH)


class MatchBody(Strict):
    name: str
    athletes: int = 22
    team_size: int = 11
    captain_multiplier: Raw = Raw(b"2")
    vice_multiplier: Raw = Raw(b"1.5")
    deadline: str | None = None


class DeadlineBody(Strict):
    deadline: str | None


class ContestsBody(Strict):
    contest_ids: Annotated[list[int], _BATCH]
    prizes: Annotated[tuple[Prize, ...], Meta(max_length=MAX_PRIZE_BANDS)] = ()


class TeamsBody(Strict):
    teams: Annotated[list[Team], _BATCH]


class ContestEntry(Strict):
    contest_id: int
    team_id: int


class EntriesBody(Strict):
    entries: Annotated[list[ContestEntry], _BATCH]


class PointsBody(Strict):
    version: int
    points: Annotated[list[Raw], Meta(max_length=MAX_ATHLETES)]
    wait: bool = True


class SettleBody(Strict):
    version: int | None = None


class ContestsQuery(Strict):
    limit: int = 100
    after: int | None = None


class LeaderboardQuery(Strict):
    limit: int = 10
    cursor: str | None = None
    from_rank: int | None = None


class TeamRankQuery(Strict):
    around: int | None = None


class TeamQuery(Strict):
    limit: int = 1_000
    cursor: str | None = None


class ResultsQuery(Strict):
    limit: Annotated[int, Meta(le=MAX_BATCH)] = 1_000
    offset: int = 0


class Stored(Struct):
    """The ledger has the write."""


class MatchList(Struct):
    matches: list[Match]


class ContestList(Struct):
    contests: list[Contest]


class ResultList(Struct):
    results: list[Placing]
