"""`PlayerOperations` as gRPC calls. Not public API."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from shardboard import wire, wire_views
from shardboard.events import checked_ids, number_text, time_text
from shardboard.player_operations import PlayerOperations
from shardboard.player_types import Action, History
from shardboard.profiles import check_profiles
from shardboard.remote_calls import RemoteCalls, build_request, named
from shardboard.types import Board, Bounds, Number, Profile
from shardboard.v1 import players_pb2 as pb


class RemotePlayers(RemoteCalls, PlayerOperations):
    async def set_profiles(self, board: str, profiles: Mapping[str, Profile]) -> None:
        check_profiles(profiles)
        request = build_request(
            pb.SetProfilesRequest, board=board, profiles=wire_views.write_profiles(profiles)
        )
        await self._call("SetProfiles", request)

    async def get_profiles(self, board: str, player_ids: Iterable[str]) -> dict[str, Profile]:
        request = build_request(pb.GetProfilesRequest, board=board, player_ids=checked_ids(player_ids))
        return wire_views.read_profiles((await self._call("GetProfiles", request)).profiles)

    async def set_bounds(self, board: str, bounds: Bounds) -> Board:
        request = build_request(
            pb.SetBoundsRequest, board=board, bounds=build_request(wire.write_bounds, bounds)
        )
        return wire.read_board(await self._call_once("SetBounds", request))

    async def ban(self, board: str, player_id: str, *, reason: str = "") -> bool:
        request = build_request(pb.BanRequest, board=board, player_id=player_id, reason=reason)
        return bool((await self._call_once("Ban", request)).changed)

    async def unban(self, board: str, player_id: str, *, reason: str = "") -> bool:
        request = build_request(pb.UnbanRequest, board=board, player_id=player_id, reason=reason)
        return bool((await self._call_once("Unban", request)).changed)

    async def correct(
        self,
        board: str,
        player_id: str,
        score: Number,
        *,
        window: str | None = None,
        subscore: int | None = None,
        time: datetime | None = None,
        reason: str = "",
    ) -> bool:
        if time is not None:
            time_text(time)  # protobuf would take a naive time as UTC
        request = build_request(
            pb.CorrectRequest,
            board=board,
            player_id=player_id,
            score=number_text(score, "score"),
            window=named(window, "window"),
            subscore=subscore,
            time=wire.write_time(time),
            reason=reason,
        )
        return bool((await self._call_once("Correct", request)).changed)

    async def erase(self, board: str, player_id: str, *, reason: str = "") -> bool:
        request = build_request(pb.EraseRequest, board=board, player_id=player_id, reason=reason)
        return bool((await self._call_once("Erase", request)).changed)

    async def history(self, board: str, player_id: str, limit: int = 100) -> History:
        request = build_request(pb.GetHistoryRequest, board=board, player_id=player_id, limit=limit)
        return wire_views.read_history(await self._call("GetHistory", request))

    async def list_actions(
        self, board: str, *, player_id: str | None = None, before: int | None = None, limit: int = 100
    ) -> list[Action]:
        request = build_request(
            pb.ListActionsRequest, board=board, player_id=player_id, before=before, limit=limit
        )
        return list(map(wire_views.read_action, (await self._call("ListActions", request)).actions))
