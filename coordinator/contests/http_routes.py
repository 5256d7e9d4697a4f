"""The routes under /v1/matches and /v1/contests."""

import re
from collections.abc import Awaitable, Callable
from datetime import datetime

from msgspec import Raw
from msgspec.structs import asdict
from starlette.requests import Request

from coordinator.api.http_input import Shape, Strict, decode, number, read_body, read_path, read_query
from coordinator.contests import http_shapes as shapes
from coordinator.model.numbers import parse_time
from shardboard.contests.types import (
    Contest,
    ContestLeaderboard,
    Match,
    PointsReceipt,
    Settlement,
    TeamContests,
    TeamRank,
)
from shardboard.errors import InvalidArgumentError, NotFoundError
from shardboard.operations import Operations


class ContestRoutes:
    """Handlers are named as their gRPC calls are, and the name is their label in the metrics."""

    def __init__(self, operations: Operations) -> None:
        self._contests = operations.contests

    async def create_match(self, request: Request) -> Match:
        body = await _body(request, shapes.MatchBody)
        return await self._contests.create_match(
            body.name,
            athletes=body.athletes,
            team_size=body.team_size,
            captain_multiplier=_number(body.captain_multiplier, "captain_multiplier"),
            vice_multiplier=_number(body.vice_multiplier, "vice_multiplier"),
            deadline=_deadline(body.deadline),
        )

    async def get_match(self, request: Request) -> Match:
        read_query(request, Strict)
        return await self._contests.get_match(_match(request))

    async def list_matches(self, request: Request) -> shapes.MatchList:
        read_query(request, Strict)
        return shapes.MatchList(await self._contests.list_matches())

    async def delete_match(self, request: Request) -> Match:
        read_query(request, Strict)
        return await self._contests.delete_match(_match(request))

    async def set_deadline(self, request: Request) -> Match:
        body = await _body(request, shapes.DeadlineBody)
        return await self._contests.set_deadline(_match(request), _deadline(body.deadline))

    async def create_contests(self, request: Request) -> shapes.Stored:
        body = await _body(request, shapes.ContestsBody)
        await self._contests.create_contests(_match(request), body.contest_ids, prizes=body.prizes)
        return shapes.Stored()

    async def get_contest(self, request: Request) -> Contest:
        read_query(request, Strict)
        return await self._contests.get_contest(_id(request, "contest_id"))

    async def list_contests(self, request: Request) -> shapes.ContestList:
        query = read_query(request, shapes.ContestsQuery)
        return shapes.ContestList(await self._contests.list_contests(_match(request), **asdict(query)))

    async def put_teams(self, request: Request) -> shapes.Stored:
        await self._contests.put_teams(_match(request), (await _body(request, shapes.TeamsBody)).teams)
        return shapes.Stored()

    async def enter(self, request: Request) -> shapes.Stored:
        await self._contests.enter(_match(request), await _entries(request))
        return shapes.Stored()

    async def withdraw(self, request: Request) -> shapes.Stored:
        await self._contests.withdraw(_match(request), await _entries(request))
        return shapes.Stored()

    async def freeze_match(self, request: Request) -> Match:
        await _body(request, Strict)
        return await self._contests.freeze(_match(request))

    async def post_points(self, request: Request) -> PointsReceipt:
        body = await _body(request, shapes.PointsBody)
        points = [_number(raw, "each of points") for raw in body.points]
        return await self._contests.post_points(_match(request), body.version, points, wait=body.wait)

    async def get_contest_leaderboard(self, request: Request) -> ContestLeaderboard:
        query = read_query(request, shapes.LeaderboardQuery)
        return await self._contests.leaderboard(_id(request, "contest_id"), **asdict(query))

    async def get_team_rank(self, request: Request) -> TeamRank:
        contest_id, team_id = _id(request, "contest_id"), _id(request, "team_id")
        rank = await self._contests.rank(
            contest_id, team_id, **asdict(read_query(request, shapes.TeamRankQuery))
        )
        if rank is None:
            raise NotFoundError(f"team {team_id} is not in contest {contest_id}", missing="team")
        return rank

    async def get_team(self, request: Request) -> TeamContests:
        match, team_id = _match(request), _id(request, "team_id")
        team = await self._contests.team(match, team_id, **asdict(read_query(request, shapes.TeamQuery)))
        if team is None:
            raise NotFoundError(f"match {match!r} has no team {team_id}", missing="team")
        return team

    async def settle_match(self, request: Request) -> Settlement:
        body = await _body(request, shapes.SettleBody)
        return await self._contests.settle(_match(request), version=body.version)

    async def list_results(self, request: Request) -> shapes.ResultList:
        query = read_query(request, shapes.ResultsQuery)
        return shapes.ResultList(await self._contests.results(_match(request), **asdict(query)))


# Paths are tried in order, so the busiest come first.
CONTEST_TABLE: dict[str, dict[str, Callable[[ContestRoutes, Request], Awaitable[object]]]] = {
    "/v1/contests/{contest_id}/teams/{team_id}/rank": {"GET": ContestRoutes.get_team_rank},
    "/v1/contests/{contest_id}/leaderboard": {"GET": ContestRoutes.get_contest_leaderboard},
    "/v1/matches/{match}/teams/{team_id}": {"GET": ContestRoutes.get_team},
    "/v1/matches/{match}/teams": {"POST": ContestRoutes.put_teams},
    "/v1/matches/{match}/entries": {"POST": ContestRoutes.enter},
    "/v1/matches/{match}/withdrawals": {"POST": ContestRoutes.withdraw},
    "/v1/matches/{match}/contests": {
        "GET": ContestRoutes.list_contests,
        "POST": ContestRoutes.create_contests,
    },
    "/v1/contests/{contest_id}": {"GET": ContestRoutes.get_contest},
    "/v1/matches/{match}/points": {"POST": ContestRoutes.post_points},
    "/v1/matches/{match}/deadline": {"POST": ContestRoutes.set_deadline},
    "/v1/matches/{match}/freeze": {"POST": ContestRoutes.freeze_match},
    "/v1/matches/{match}/settle": {"POST": ContestRoutes.settle_match},
    "/v1/matches/{match}/results": {"GET": ContestRoutes.list_results},
    "/v1/matches/{match}": {"GET": ContestRoutes.get_match, "DELETE": ContestRoutes.delete_match},
    "/v1/matches": {"GET": ContestRoutes.list_matches, "POST": ContestRoutes.create_match},
}


async def _body(request: Request, shape: type[Shape]) -> Shape:
    """A stray `?version=7` must not pass unnoticed."""
    read_query(request, Strict)
    return decode(read_body(request), shape)


async def _entries(request: Request) -> list[tuple[int, int]]:
    return [(entry.contest_id, entry.team_id) for entry in (await _body(request, shapes.EntriesBody)).entries]


def _match(request: Request) -> str:
    return read_path(request, "match")


def _id(request: Request, name: str) -> int:
    if not re.fullmatch(r"[0-9]{1,19}", text := read_path(request, name)):
        raise InvalidArgumentError(f"{name} in the path must be a whole number, not {text!r:.40}")
    return int(text)


def _number(raw: Raw, what: str) -> str:
    if (text := number(raw, what)) is None:
        raise InvalidArgumentError(f"{what} must be a JSON number, not null")
    return text


def _deadline(text: str | None) -> datetime | None:
    return None if text is None else parse_time(text, "deadline")
