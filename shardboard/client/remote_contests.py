"""`ContestOperations` over gRPC. Both clients are built on this."""

from collections.abc import Awaitable, Callable

from msgspec.structs import asdict

from shardboard.client.calls import RemoteCalls, remote_method
from shardboard.contests.columns import RESULT_COLUMNS, Ints, TeamArrays
from shardboard.contests.types import Prize
from shardboard.operations.contests import ContestOperations
from shardboard.operations.declaration import fill_in
from shardboard.v1 import contests_pb2 as pb
from shardboard.wire.packed_contests import read_rows, write_teams
from shardboard.wire.rpcs import build_request


@fill_in(remote_method)
class RemoteContests(RemoteCalls, ContestOperations):
    """Only the packed calls are written out."""

    async def store_contests(
        self,
        match: str,
        contest_ids: Ints,
        prizes: tuple[Prize, ...],
        capacity: int | None = None,
        max_entries_per_owner: int | None = None,
    ) -> None:
        request = build_request(
            pb.CreateContestsRequest,
            match=match,
            contest_ids=contest_ids.tolist(),
            prizes=[build_request(pb.Prize, **asdict(prize)) for prize in prizes],
            capacity=capacity,
            max_entries_per_owner=max_entries_per_owner,
        )
        await self._call("CreateContests", request, writes=True)

    async def store_teams(self, match: str, teams: TeamArrays) -> None:
        request = build_request(pb.PutTeamsRequest, match=match, packed=write_teams(teams))
        await self._call("PutTeams", request, writes=True)

    async def store_entries(self, match: str, entries: Ints, *, withdraw: bool) -> None:
        request = build_request(pb.EntriesRequest, match=match, packed=entries.tobytes())
        await self._call("Withdraw" if withdraw else "Enter", request, writes=True)

    async def result_rows(self, match: str, limit: int, offset: int, revision: int | None = None) -> Ints:
        request = build_request(
            pb.ListResultsRequest, match=match, limit=limit, offset=offset, revision=revision
        )
        return read_rows((await self._call("ListResults", request)).rows, len(RESULT_COLUMNS))

    async def send_part(self, send: Callable[[], Awaitable[None]], *, later_part: bool) -> None:
        await self._paced(send, later_part=later_part)
