"""The gRPC calls for windows, segments, friends and the live top."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from coordinator.api.calls import check_batch_size
from coordinator.api.draining import until_drained
from shardboard import wire, wire_views
from shardboard.operations import Operations
from shardboard.types import Mode
from shardboard.v1 import types_pb2
from shardboard.v1 import views_pb2 as pb


def read_mode(number: int) -> Mode:
    return wire.MODES.optional(number) or "auto"


def read_view(request: Any) -> dict[str, Any]:
    return {"window": request.window or None, "segment": request.segment or None}


def read_given(request: Any, *fields: str) -> dict[str, Any]:
    """Those that are unset keep the operation's defaults."""
    return {field: getattr(request, field) for field in fields if request.HasField(field)}


class ViewCalls:
    def __init__(self, operations: Operations, draining: asyncio.Event) -> None:
        self._operations = operations
        self._draining = draining

    async def rank_friends(self, request: pb.RankFriendsRequest) -> pb.Friends:
        check_batch_size(len(request.player_ids))
        friends = await self._operations.friends(
            request.board,
            request.player_ids,
            mode=read_mode(request.mode),
            profiles=request.profiles,
            **read_view(request),
        )
        return wire_views.write_friends(friends)

    async def watch_top(self, request: pb.WatchTopRequest) -> AsyncGenerator[types_pb2.Page, None]:
        options = read_given(request, "limit") | read_view(request)
        watching = self._operations.watch(request.board, profiles=request.profiles, **options)
        async with aclosing(until_drained(watching, self._draining)) as pages:
            async for page in pages:
                yield wire.write_page(page)

    async def get_distribution(self, request: pb.GetDistributionRequest) -> pb.Distribution:
        options = read_given(request, "buckets") | read_view(request)
        return wire_views.write_distribution(await self._operations.distribution(request.board, **options))

    async def list_windows(self, request: pb.ListWindowsRequest) -> pb.ListWindowsResponse:
        windows = await self._operations.list_windows(request.board)
        return pb.ListWindowsResponse(windows=map(wire_views.write_window, windows))

    async def list_segments(self, request: pb.ListSegmentsRequest) -> pb.ListSegmentsResponse:
        segments = await self._operations.list_segments(
            request.board, window=request.window or None, after=request.after, **read_given(request, "limit")
        )
        return pb.ListSegmentsResponse(
            segments=(pb.Segment(name=s.name, players=s.players) for s in segments)
        )

    async def start_season(self, request: pb.StartSeasonRequest) -> types_pb2.Board:
        return wire.write_board(await self._operations.start_season(request.board, request.name))
