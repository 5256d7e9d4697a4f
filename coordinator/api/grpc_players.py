"""The gRPC calls for profiles and moderation."""

from coordinator.api.calls import check_batch_size
from coordinator.api.grpc_views import read_given
from shardboard import wire, wire_views
from shardboard.operations import Operations
from shardboard.v1 import players_pb2 as pb
from shardboard.v1 import types_pb2


class PlayerCalls:
    _operations: Operations

    async def set_profiles(self, request: pb.SetProfilesRequest) -> pb.SetProfilesResponse:
        check_batch_size(len(request.profiles))
        await self._operations.set_profiles(request.board, wire_views.read_profiles(request.profiles))
        return pb.SetProfilesResponse()

    async def get_profiles(self, request: pb.GetProfilesRequest) -> pb.GetProfilesResponse:
        check_batch_size(len(request.player_ids))
        profiles = await self._operations.get_profiles(request.board, request.player_ids)
        return pb.GetProfilesResponse(profiles=wire_views.write_profiles(profiles))

    async def set_bounds(self, request: pb.SetBoundsRequest) -> types_pb2.Board:
        bounds = wire.read_bounds(request.bounds)
        return wire.write_board(await self._operations.set_bounds(request.board, bounds))

    async def ban(self, request: pb.BanRequest) -> pb.BanResponse:
        changed = await self._operations.ban(request.board, request.player_id, reason=request.reason)
        return pb.BanResponse(changed=changed)

    async def unban(self, request: pb.UnbanRequest) -> pb.UnbanResponse:
        changed = await self._operations.unban(request.board, request.player_id, reason=request.reason)
        return pb.UnbanResponse(changed=changed)

    async def correct(self, request: pb.CorrectRequest) -> pb.CorrectResponse:
        changed = await self._operations.correct(
            request.board,
            request.player_id,
            request.score,
            window=request.window or None,
            subscore=wire.optional(request, "subscore"),
            time=wire.read_time(request, "time"),
            reason=request.reason,
        )
        return pb.CorrectResponse(changed=changed)

    async def erase(self, request: pb.EraseRequest) -> pb.EraseResponse:
        changed = await self._operations.erase(request.board, request.player_id, reason=request.reason)
        return pb.EraseResponse(changed=changed)

    async def get_history(self, request: pb.GetHistoryRequest) -> pb.History:
        history = await self._operations.history(
            request.board, request.player_id, **read_given(request, "limit")
        )
        return wire_views.write_history(history)

    async def list_actions(self, request: pb.ListActionsRequest) -> pb.ListActionsResponse:
        options = read_given(request, "player_id", "before", "limit")
        actions = await self._operations.list_actions(request.board, **options)
        return pb.ListActionsResponse(actions=map(wire_views.write_action, actions))
