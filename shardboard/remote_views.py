"""`ViewOperations` as gRPC calls. Not public API."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from time import monotonic

from shardboard import wire, wire_views
from shardboard.errors import UnavailableError
from shardboard.events import checked_ids
from shardboard.remote_calls import RemoteCalls, build_request, named, view_fields
from shardboard.types import Board, Mode, Page
from shardboard.v1 import views_pb2 as pb
from shardboard.view_operations import ViewOperations
from shardboard.view_types import Distribution, Friends, Segment, Window

_SLOW_READER_S = 0.2  # under the coordinator's interval, so a quicker reader never falls behind
_RECONNECT_PAUSE_S = 0.2


class RemoteViews(RemoteCalls, ViewOperations):
    async def friends(
        self,
        board: str,
        player_ids: Iterable[str],
        *,
        mode: Mode = "auto",
        window: str | None = None,
        segment: str | None = None,
        profiles: bool = False,
    ) -> Friends:
        request = build_request(
            pb.RankFriendsRequest,
            board=board,
            player_ids=checked_ids(player_ids),
            mode=wire.MODES.number(mode),
            profiles=profiles,
            **view_fields(window, segment),
        )
        return wire_views.read_friends(await self._call("RankFriends", request))

    async def watch(
        self,
        board: str,
        limit: int = 10,
        *,
        window: str | None = None,
        segment: str | None = None,
        profiles: bool = False,
    ) -> AsyncGenerator[Page, None]:
        request = build_request(
            pb.WatchTopRequest, board=board, limit=limit, profiles=profiles, **view_fields(window, segment)
        )
        shown, failing_since = None, None
        while True:
            try:
                async with aclosing(self._transport.stream("WatchTop", request, self._timeout_s)) as messages:
                    async for message in messages:
                        page, arrived, failing_since = wire.read_page(message), monotonic(), None
                        if shown != (shown := (page.window, page.entries)):
                            yield page
                        if monotonic() - arrived > _SLOW_READER_S:
                            break  # a new stream starts at the latest, and drops what the connection buffered
            except UnavailableError:
                failing_since = failing_since or monotonic()
                if shown is None or monotonic() - failing_since > self._timeout_s:
                    raise
                await self._transport.sleep(_RECONNECT_PAUSE_S)

    async def distribution(
        self, board: str, buckets: int = 40, *, window: str | None = None, segment: str | None = None
    ) -> Distribution:
        request = build_request(
            pb.GetDistributionRequest, board=board, buckets=buckets, **view_fields(window, segment)
        )
        return wire_views.read_distribution(await self._call("GetDistribution", request))

    async def list_windows(self, board: str) -> list[Window]:
        response = await self._call("ListWindows", build_request(pb.ListWindowsRequest, board=board))
        return list(map(wire_views.read_window, response.windows))

    async def list_segments(
        self, board: str, *, window: str | None = None, after: str = "", limit: int = 1_000
    ) -> list[Segment]:
        request = build_request(
            pb.ListSegmentsRequest, board=board, window=named(window, "window"), after=after, limit=limit
        )
        response = await self._call("ListSegments", request)
        return [Segment(name=segment.name, players=segment.players) for segment in response.segments]

    async def start_season(self, board: str, name: str) -> Board:
        request = build_request(pb.StartSeasonRequest, board=board, name=name)
        return wire.read_board(await self._call("StartSeason", request))
