"""The RPCs of contests that are written out, because they are packed or long."""

import asyncio

from coordinator.api.calls import check_batch_size
from coordinator.api.grpc.streams import Call, Handler
from shardboard.contests.columns import Ints, entry_array
from shardboard.contests.limits import MAX_PRIZE_BANDS, MAX_TEAM_SIZE, MAX_WRITE_ROWS
from shardboard.contests.types import Prize, Team
from shardboard.errors import InvalidArgumentError
from shardboard.operations.contests import ContestOperations
from shardboard.v1 import contests_pb2 as pb
from shardboard.wire.codec import message_converter
from shardboard.wire.packed_contests import read_rows, read_teams
from shardboard.wire.rpcs import rpc_of

_LIST_CONTESTS = rpc_of(ContestOperations.list_contests)
_read_prize = message_converter(Prize, pb.Prize.DESCRIPTOR).read
_read_team = message_converter(Team, pb.Team.DESCRIPTOR).read


async def create_contests(call: Call, request: pb.CreateContestsRequest) -> pb.Stored:
    _check_size(len(request.contest_ids))
    prizes = map(_read_prize, request.prizes[: MAX_PRIZE_BANDS + 1])  # One too many is enough to be refused.
    await call.operations.contests.create_contests(
        request.match,
        request.contest_ids[:],
        prizes=prizes,
        capacity=request.capacity if request.HasField("capacity") else None,
        max_entries_per_owner=(
            request.max_entries_per_owner if request.HasField("max_entries_per_owner") else None
        ),
    )
    return pb.Stored()


async def list_contests(call: Call, request: pb.ListContestsRequest) -> pb.ListContestsResponse:
    """With long prize tables this is up to a million messages, so other calls get a turn between contests."""
    response = pb.ListContestsResponse()
    for contest in await call.operations.contests.list_contests(**_LIST_CONTESTS.arguments.read(request)):
        response.MergeFrom(_LIST_CONTESTS.write_response([contest]))
        if contest.prizes:
            await asyncio.sleep(0)
    return response


async def put_teams(call: Call, request: pb.PutTeamsRequest) -> pb.Stored:
    if not request.HasField("packed"):
        check_batch_size(len(request.teams))
        if any(len(team.athletes) > MAX_TEAM_SIZE for team in request.teams):  # Refuse before copying them.
            raise InvalidArgumentError(f"a team has at most {MAX_TEAM_SIZE} athletes")
        await call.operations.contests.put_teams(request.match, map(_read_team, request.teams))
    elif request.teams:
        raise InvalidArgumentError("give teams or packed, not both")
    else:
        teams = read_teams(request.packed)
        _check_size(len(teams.team_ids))
        await call.operations.contests.store_teams(request.match, teams)
    return pb.Stored()


async def enter(call: Call, request: pb.EntriesRequest) -> pb.Stored:
    await call.operations.contests.store_entries(request.match, _entries(request), withdraw=False)
    return pb.Stored()


async def withdraw(call: Call, request: pb.EntriesRequest) -> pb.Stored:
    await call.operations.contests.store_entries(request.match, _entries(request), withdraw=True)
    return pb.Stored()


async def list_results(call: Call, request: pb.ListResultsRequest) -> pb.ListResultsResponse:
    limit = request.limit if request.HasField("limit") else 1_000
    revision = request.revision if request.HasField("revision") else None
    rows = await call.operations.contests.result_rows(request.match, limit, request.offset, revision)
    return pb.ListResultsResponse(rows=rows.tobytes())


HANDLERS: dict[str, Handler] = {
    "CreateContests": create_contests,
    "ListContests": list_contests,
    "PutTeams": put_teams,
    "Enter": enter,
    "Withdraw": withdraw,
    "ListResults": list_results,
}


def _check_size(rows: int) -> None:
    if rows > MAX_WRITE_ROWS:
        raise InvalidArgumentError(f"a write holds at most {MAX_WRITE_ROWS:,} rows, not {rows:,}")


def _entries(request: pb.EntriesRequest) -> Ints:
    if not (packed := request.packed):
        check_batch_size(len(request.entries))
        return entry_array((entry.contest_id, entry.team_id) for entry in request.entries)
    if request.entries:
        raise InvalidArgumentError("give entries or packed, not both")
    entries = read_rows(packed, 2)
    _check_size(len(entries))
    return entry_array(entries)
