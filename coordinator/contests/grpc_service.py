"""The calls of `shardboard.v1.Contests`, each a method under its name in snake case.

A request's fields are named as the operation's arguments are.
"""

import asyncio
from collections.abc import AsyncGenerator
from functools import partial
from typing import Any

from google.protobuf.message import Message

from coordinator.api.calls import check_batch_size
from coordinator.api.grpc_streams import report_job
from shardboard.contests import wire
from shardboard.contests.columns import Ints, entry_array
from shardboard.contests.limits import MAX_PRIZE_BANDS, MAX_TEAM_SIZE, MAX_WRITE_ROWS
from shardboard.contests.types import Prize, Team
from shardboard.errors import InvalidArgumentError
from shardboard.operations import Operations
from shardboard.v1 import contests_pb2 as pb
from shardboard.wire import read_time


class ContestCalls:
    def __init__(self, operations: Operations, draining: asyncio.Event) -> None:
        self._contests = operations.contests

    async def create_match(self, request: pb.CreateMatchRequest) -> pb.Match:
        return wire.write(pb.Match, await self._contests.create_match(**_given(request)))

    async def get_match(self, request: pb.MatchRequest) -> pb.Match:
        return wire.write(pb.Match, await self._contests.get_match(request.match))

    async def list_matches(self, _: pb.ListMatchesRequest) -> pb.ListMatchesResponse:
        return wire.write(pb.ListMatchesResponse, {"matches": await self._contests.list_matches()})

    async def delete_match(self, request: pb.MatchRequest) -> pb.Match:
        return wire.write(pb.Match, await self._contests.delete_match(request.match))

    async def set_deadline(self, request: pb.SetDeadlineRequest) -> pb.Match:
        return wire.write(
            pb.Match, await self._contests.set_deadline(request.match, read_time(request, "deadline"))
        )

    async def create_contests(self, request: pb.CreateContestsRequest) -> pb.Stored:
        _check_size(len(request.contest_ids))
        # One too many is enough to be refused for.
        prizes = [wire.read(Prize, prize) for prize in request.prizes[: MAX_PRIZE_BANDS + 1]]
        await self._contests.create_contests(request.match, request.contest_ids[:], prizes=prizes)
        return pb.Stored()

    async def get_contest(self, request: pb.GetContestRequest) -> pb.Contest:
        return wire.write(pb.Contest, await self._contests.get_contest(request.contest_id))

    async def list_contests(self, request: pb.ListContestsRequest) -> pb.ListContestsResponse:
        contests = await self._contests.list_contests(**_given(request))
        # With long prize tables this is up to a million messages, so the event loop gets a turn after each.
        response = pb.ListContestsResponse()
        for contest in contests:
            response.contests.append(wire.write(pb.Contest, contest))
            if contest.prizes:
                await asyncio.sleep(0)
        return response

    async def put_teams(self, request: pb.PutTeamsRequest) -> pb.Stored:
        if not request.HasField("packed"):
            check_batch_size(len(request.teams))
            if any(len(team.athletes) > MAX_TEAM_SIZE for team in request.teams):  # before they are copied
                raise InvalidArgumentError(f"a team has at most {MAX_TEAM_SIZE} athletes")
            await self._contests.put_teams(request.match, [wire.read(Team, team) for team in request.teams])
        elif request.teams:
            raise InvalidArgumentError("give teams or packed, not both")
        else:
            teams = wire.read_teams(request.packed)
            _check_size(len(teams.team_ids))
            await self._contests.store_teams(request.match, teams)
        return pb.Stored()

    async def enter(self, request: pb.EntriesRequest) -> pb.Stored:
        await self._contests.store_entries(request.match, _entries(request), withdraw=False)
        return pb.Stored()

    async def withdraw(self, request: pb.EntriesRequest) -> pb.Stored:
        await self._contests.store_entries(request.match, _entries(request), withdraw=True)
        return pb.Stored()

    def freeze_match(self, request: pb.MatchRequest) -> AsyncGenerator[pb.FreezeMatchResponse, None]:
        job = partial(self._contests.freeze, request.match)
        return report_job(job, pb.FreezeMatchResponse, partial(wire.write, pb.Match))

    async def post_points(self, request: pb.PostPointsRequest) -> pb.PointsReceipt:
        wait = request.wait or not request.HasField("wait")
        receipt = await self._contests.post_points(request.match, request.version, request.points, wait=wait)
        return wire.write(pb.PointsReceipt, receipt)

    async def get_contest_leaderboard(
        self, request: pb.GetContestLeaderboardRequest
    ) -> pb.ContestLeaderboard:
        return wire.write(pb.ContestLeaderboard, await self._contests.leaderboard(**_given(request)))

    async def get_team_rank(self, request: pb.GetTeamRankRequest) -> pb.GetTeamRankResponse:
        return wire.write(pb.GetTeamRankResponse, {"rank": await self._contests.rank(**_given(request))})

    async def get_team(self, request: pb.GetTeamRequest) -> pb.GetTeamResponse:
        return wire.write(pb.GetTeamResponse, {"team": await self._contests.team(**_given(request))})

    def settle_match(self, request: pb.SettleMatchRequest) -> AsyncGenerator[pb.SettleMatchResponse, None]:
        job = partial(self._contests.settle, **_given(request))
        return report_job(job, pb.SettleMatchResponse, partial(wire.write, pb.Settlement))

    async def list_results(self, request: pb.ListResultsRequest) -> pb.ListResultsResponse:
        limit = request.limit if request.HasField("limit") else 1_000
        rows = await self._contests.result_rows(request.match, limit, request.offset)
        return pb.ListResultsResponse(rows=rows.tobytes())


def _given(request: Message) -> dict[str, Any]:
    return {name: value for name, value in wire.fields(request).items() if value is not None}


def _check_size(rows: int) -> None:
    if rows > MAX_WRITE_ROWS:
        raise InvalidArgumentError(f"a write holds at most {MAX_WRITE_ROWS:,} rows, not {rows:,}")


def _entries(request: pb.EntriesRequest) -> Ints:
    if not (packed := request.packed):
        check_batch_size(len(request.entries))
        return entry_array((entry.contest_id, entry.team_id) for entry in request.entries)
    if request.entries:
        raise InvalidArgumentError("give entries or packed, not both")
    entries = wire.read_rows(packed, 2)
    _check_size(len(entries))
    return entry_array(entries)
