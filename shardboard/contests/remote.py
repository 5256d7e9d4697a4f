"""Each contest operation as a gRPC call. Both clients are built on this. Not public API."""

from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime
from typing import Any

from google.protobuf.message import Message
from msgspec.structs import asdict

from shardboard.contests import wire
from shardboard.contests.columns import RESULT_COLUMNS, Ints, TeamArrays, points_text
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
from shardboard.errors import InvalidArgumentError
from shardboard.events import number_text, time_text
from shardboard.operations import OnProgress
from shardboard.transport import Transport
from shardboard.types import Number
from shardboard.v1 import contests_pb2 as pb


def _request(kind: type[Message], /, **fields: Any) -> Message:
    """The coordinator checks the values; protobuf refuses those it cannot carry."""
    if fields.get("deadline") is not None:
        time_text(fields["deadline"], "deadline")  # protobuf would take a naive time as UTC
    try:
        return kind(**fields)
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(f"an argument has the wrong type or size: {error!s:.200}") from None


def _given(id_: int, what: str) -> int:
    """Protobuf would send None as 0, which is an id."""
    if id_ is None:
        raise InvalidArgumentError(f"{what} must be a whole number, not None")
    return id_


class RemoteContests(ContestOperations):
    def __init__(
        self,
        transport: Transport,
        timeout_s: float,
        paced: Callable[..., Awaitable[None]],
        job: Callable[[str, Message, OnProgress], Awaitable[Any]],
    ) -> None:
        self._transport = transport
        self._timeout_s = timeout_s
        self._paced = paced
        self._job = job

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
        request = _request(
            pb.CreateMatchRequest,
            name=name,
            athletes=athletes,
            team_size=team_size,
            captain_multiplier=number_text(captain_multiplier, "captain_multiplier"),
            vice_multiplier=number_text(vice_multiplier, "vice_multiplier"),
            deadline=deadline,
        )
        return wire.read(Match, await self._call("CreateMatch", request, repeatable=False))

    async def get_match(self, match: str) -> Match:
        return wire.read(Match, await self._call("GetMatch", _request(pb.MatchRequest, match=match)))

    async def list_matches(self) -> list[Match]:
        response = await self._call("ListMatches", pb.ListMatchesRequest())
        return [wire.read(Match, match) for match in response.matches]

    async def delete_match(self, match: str) -> Match:
        request = _request(pb.MatchRequest, match=match)
        return wire.read(Match, await self._call("DeleteMatch", request, repeatable=False))

    async def set_deadline(self, match: str, deadline: datetime | None) -> Match:
        request = _request(pb.SetDeadlineRequest, match=match, deadline=deadline)
        return wire.read(Match, await self._call("SetDeadline", request, writes=True))

    async def get_contest(self, contest_id: int) -> Contest:
        request = _request(pb.GetContestRequest, contest_id=_given(contest_id, "contest_id"))
        return wire.read(Contest, await self._call("GetContest", request))

    async def list_contests(self, match: str, limit: int = 100, *, after: int | None = None) -> list[Contest]:
        request = _request(pb.ListContestsRequest, match=match, limit=limit, after=after)
        response = await self._call("ListContests", request)
        return [wire.read(Contest, contest) for contest in response.contests]

    async def freeze(self, match: str, *, on_progress: OnProgress = None) -> Match:
        request = _request(pb.MatchRequest, match=match)
        return wire.read(Match, await self._job("FreezeMatch", request, on_progress))

    async def post_points(
        self, match: str, version: int, points: Iterable[Number], *, wait: bool = True
    ) -> PointsReceipt:
        request = _request(
            pb.PostPointsRequest, match=match, version=version, points=points_text(points), wait=wait
        )
        return wire.read(PointsReceipt, await self._call("PostPoints", request, writes=True))

    async def leaderboard(
        self, contest_id: int, limit: int = 10, *, cursor: str | None = None, from_rank: int | None = None
    ) -> ContestLeaderboard:
        request = _request(
            pb.GetContestLeaderboardRequest,
            contest_id=_given(contest_id, "contest_id"),
            limit=limit,
            cursor=cursor,
            from_rank=from_rank,
        )
        return wire.read(ContestLeaderboard, await self._call("GetContestLeaderboard", request))

    async def rank(self, contest_id: int, team_id: int, *, around: int | None = None) -> TeamRank | None:
        request = _request(
            pb.GetTeamRankRequest,
            contest_id=_given(contest_id, "contest_id"),
            team_id=_given(team_id, "team_id"),
            around=around,
        )
        response = await self._call("GetTeamRank", request)
        return wire.read(TeamRank, response.rank) if response.HasField("rank") else None

    async def team(
        self, match: str, team_id: int, limit: int = 1_000, *, cursor: str | None = None
    ) -> TeamContests | None:
        request = _request(
            pb.GetTeamRequest, match=match, team_id=_given(team_id, "team_id"), limit=limit, cursor=cursor
        )
        response = await self._call("GetTeam", request)
        return wire.read(TeamContests, response.team) if response.HasField("team") else None

    async def settle(
        self, match: str, *, version: int | None = None, on_progress: OnProgress = None
    ) -> Settlement:
        request = _request(pb.SettleMatchRequest, match=match, version=version)
        return wire.read(Settlement, await self._job("SettleMatch", request, on_progress))

    async def store_contests(self, match: str, contest_ids: Ints, prizes: tuple[Prize, ...]) -> None:
        bands = [_request(pb.Prize, **asdict(prize)) for prize in prizes]
        request = _request(
            pb.CreateContestsRequest, match=match, contest_ids=contest_ids.tolist(), prizes=bands
        )
        await self._call("CreateContests", request, writes=True)

    async def store_teams(self, match: str, teams: TeamArrays) -> None:
        request = _request(pb.PutTeamsRequest, match=match, packed=wire.write_teams(teams))
        await self._call("PutTeams", request, writes=True)

    async def store_entries(self, match: str, entries: Ints, *, withdraw: bool) -> None:
        request = _request(pb.EntriesRequest, match=match, packed=entries.tobytes())
        await self._call("Withdraw" if withdraw else "Enter", request, writes=True)

    async def result_rows(self, match: str, limit: int, offset: int) -> Ints:
        request = _request(pb.ListResultsRequest, match=match, limit=limit, offset=offset)
        return wire.read_rows((await self._call("ListResults", request)).rows, len(RESULT_COLUMNS))

    async def send_part(self, send: Callable[[], Awaitable[None]], *, later_part: bool) -> None:
        await self._paced(send, later_part=later_part)

    async def _call(self, method: str, request: Message, **retries: bool) -> Any:
        return await self._transport.call(method, request, self._timeout_s, **retries)
