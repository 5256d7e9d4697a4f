"""Each operation as a gRPC call. Both clients are built on this. Not public API."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from shardboard import packed, wire, wire_status
from shardboard.columns import ALL_TIME, EventColumns, ResultColumns, StandingColumns, View
from shardboard.errors import ShardboardError
from shardboard.events import Row, check_id, checked_periods, number_text, time_text
from shardboard.limits import MAX_BATCH
from shardboard.operations import OnProgress, Operations
from shardboard.remote_calls import build_request, named, view_fields
from shardboard.remote_players import RemotePlayers
from shardboard.remote_views import RemoteViews
from shardboard.types import (
    Board,
    BoardStatus,
    Bounds,
    Entry,
    Finding,
    Keep,
    Layout,
    Mode,
    Number,
    Order,
    Page,
    Period,
    Rebalance,
    ScoreStanding,
    Standing,
    Status,
    SubmitResult,
    Ties,
    Verification,
)
from shardboard.v1 import leaderboards_pb2 as pb
from shardboard.v1.packed_pb2 import RankPackedRequest

if TYPE_CHECKING:
    from shardboard.contests.remote import RemoteContests


class RemoteOperations(RemoteViews, RemotePlayers, Operations):
    @property
    def contests(self) -> "RemoteContests":
        from shardboard.contests.remote import RemoteContests  # numpy is slow to load

        return RemoteContests(self._transport, self._timeout_s, self._paced, self._job)

    async def create_board(
        self,
        name: str,
        *,
        layout: Layout = "hash",
        shards: int = 16,
        order: Order = "desc",
        keep: Keep = "latest",
        ties: Ties = "shared",
        subscore_order: Order | None = None,
        decimals: int = 0,
        max_score: Number | None = None,
        epoch: datetime | None = None,
        exact_top: int = 100_000,
        windows: Iterable[Period] = (),
        timezone: str = "UTC",
        grace_s: int = 300,
        rolling_days: int | None = None,
        season: str | None = None,
        bounds: Bounds | None = None,
    ) -> Board:
        if epoch is not None:
            time_text(epoch, "epoch")  # protobuf would take a naive time as UTC
        request = build_request(
            pb.CreateBoardRequest,
            name=name,
            layout=wire.LAYOUTS.number(layout),
            shards=shards,
            order=wire.ORDERS.number(order),
            keep=wire.KEEPS.number(keep),
            ties=wire.TIES.number(ties),
            subscore_order=wire.ORDERS.number(subscore_order),
            decimals=decimals,
            max_score=None if max_score is None else number_text(max_score, "max_score"),
            epoch=wire.write_time(epoch),
            exact_top=exact_top,
            windows=list(map(wire.PERIODS.number, checked_periods(windows))),
            timezone=timezone,
            grace_s=grace_s,
            rolling_days=rolling_days,
            season=season,
            bounds=None if bounds is None else build_request(wire.write_bounds, bounds),
        )
        return wire.read_board(await self._call_once("CreateBoard", request))

    async def get_board(self, board: str) -> Board:
        return wire.read_board(await self._call("GetBoard", build_request(pb.GetBoardRequest, board=board)))

    async def list_boards(self) -> list[Board]:
        response = await self._call("ListBoards", pb.ListBoardsRequest())
        return list(map(wire.read_board, response.boards))

    async def delete_board(self, board: str) -> Board:
        request = build_request(pb.DeleteBoardRequest, board=board)
        return wire.read_board(await self._call_once("DeleteBoard", request))

    async def board_status(self, board: str) -> BoardStatus:
        request = build_request(pb.GetBoardStatusRequest, board=board)
        return wire_status.read_board_status(await self._call("GetBoardStatus", request))

    async def status(self) -> Status:
        return wire_status.read_status(await self._call("GetStatus", pb.GetStatusRequest()))

    async def doctor(self) -> list[Finding]:
        return list(map(wire_status.read_finding, (await self._call("Doctor", pb.DoctorRequest())).findings))

    async def remove(self, board: str, player_id: str) -> bool:
        check_id(player_id)
        request = build_request(pb.RemoveRequest, board=board, player_id=player_id)
        return bool((await self._call_once("Remove", request)).removed)

    async def top(
        self,
        board: str,
        limit: int = 10,
        *,
        cursor: str | None = None,
        from_rank: int | None = None,
        fresh: bool = False,
        window: str | None = None,
        segment: str | None = None,
        profiles: bool = False,
    ) -> Page:
        request = build_request(
            pb.TopRequest,
            board=board,
            limit=limit,
            cursor=named(cursor, "cursor"),
            from_rank=from_rank,
            fresh=fresh,
            profiles=profiles,
            **view_fields(window, segment),
        )
        return wire.read_page(await self._call("Top", request))

    async def rank(
        self,
        board: str,
        player_id: str,
        *,
        mode: Mode = "auto",
        around: int | None = None,
        window: str | None = None,
        segment: str | None = None,
        profiles: bool = False,
    ) -> Standing | None:
        check_id(player_id)
        request = build_request(
            pb.RankRequest,
            board=board,
            player_id=player_id,
            mode=wire.MODES.number(mode),
            around=around,
            profiles=profiles,
            **view_fields(window, segment),
        )
        response = await self._call("Rank", request)
        return wire.read_standing(response.standing) if response.HasField("standing") else None

    async def _rank_rows(self, board: str, ids: list[str], mode: Mode, view: View) -> list[Standing | None]:
        standings: list[Standing | None] = []
        # An empty list is sent too, so that an unknown board is reported.
        for at in range(0, len(ids) or 1, MAX_BATCH):
            send = partial(super()._rank_rows, board, ids[at : at + MAX_BATCH], mode, view)
            standings += await self._paced(send, later_part=at > 0)
        return standings

    async def rank_for_score(
        self,
        board: str,
        score: Number,
        *,
        mode: Mode = "auto",
        window: str | None = None,
        segment: str | None = None,
    ) -> ScoreStanding:
        text = number_text(score, "score")
        request = build_request(
            pb.RankForScoreRequest,
            board=board,
            score=text,
            mode=wire.MODES.number(mode),
            **view_fields(window, segment),
        )
        return wire.read_score_standing(await self._call("RankForScore", request))

    async def score_for_rank(
        self,
        board: str,
        rank: int | None = None,
        *,
        top_percent: Number | None = None,
        mode: Mode = "auto",
        window: str | None = None,
        segment: str | None = None,
    ) -> ScoreStanding | None:
        request = build_request(
            pb.ScoreForRankRequest,
            board=board,
            rank=rank,
            top_percent=None if top_percent is None else number_text(top_percent, "top_percent"),
            mode=wire.MODES.number(mode),
            **view_fields(window, segment),
        )
        response = await self._call("ScoreForRank", request)
        return wire.read_score_standing(response.standing) if response.HasField("standing") else None

    async def export(
        self, board: str, *, window: str | None = None, segment: str | None = None
    ) -> AsyncGenerator[list[Entry], None]:
        request = build_request(pb.ExportRequest, board=board, **view_fields(window, segment))
        async with aclosing(self._transport.stream("Export", request, self._timeout_s)) as responses:
            async for response in responses:
                yield wire.read_entries(response.entries)

    async def verify(self, board: str, *, on_progress: OnProgress = None) -> Verification:
        request = build_request(pb.VerifyRequest, board=board)
        return wire_status.read_verification(await self._job("Verify", request, on_progress))

    async def rebuild(self, board: str, *, in_place: bool = False, on_progress: OnProgress = None) -> Board:
        request = build_request(pb.RebuildRequest, board=board, in_place=in_place)
        return wire.read_board(await self._job("Rebuild", request, on_progress))

    async def reshard(
        self,
        board: str,
        *,
        layout: Layout | None = None,
        shards: int | None = None,
        on_progress: OnProgress = None,
    ) -> Board:
        request = build_request(
            pb.ReshardRequest, board=board, layout=wire.LAYOUTS.number(layout), shards=shards
        )
        return wire.read_board(await self._job("Reshard", request, on_progress))

    async def rebalance(
        self, board: str, *, dry_run: bool = False, on_progress: OnProgress = None
    ) -> Rebalance:
        request = build_request(pb.RebalanceRequest, board=board, dry_run=dry_run)
        return wire_status.read_rebalance(await self._job("Rebalance", request, on_progress))

    async def submit_columns(self, board: str, events: EventColumns) -> ResultColumns:
        request = build_request(packed.write_events, board, events)
        return packed.read_results(
            await self._transport.call("SubmitPacked", request, self._timeout_s, writes=True)
        )

    async def rank_columns(
        self, board: str, player_ids: list[str], mode: Mode, view: View = ALL_TIME
    ) -> StandingColumns:
        request = build_request(
            RankPackedRequest,
            board=board,
            player_ids=player_ids,
            mode=wire.MODES.number(mode),
            **view_fields(*view),
        )
        return packed.read_standings(await self._call("RankPacked", request))

    async def _submit_rows(
        self, board: str, rows: list[Row], *, backfill: bool = False
    ) -> list[SubmitResult | ShardboardError]:
        results: list[SubmitResult | ShardboardError] = []
        for at in range(0, len(rows) or 1, MAX_BATCH):
            send = partial(self._submit_part, board, rows[at : at + MAX_BATCH], backfill)
            try:
                results += await self._paced(send, later_part=at > 0)
            except ShardboardError as error:
                if not results:
                    raise
                return results + [error] * (len(rows) - at)  # raising would hide that some are recorded
        return results

    async def _submit_part(
        self, board: str, rows: list[Row], backfill: bool
    ) -> list[SubmitResult | ShardboardError]:
        return await super()._submit_rows(board, rows, backfill=backfill)
