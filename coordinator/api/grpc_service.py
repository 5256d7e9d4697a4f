"""The calls of `shardboard.v1.Leaderboards`, each a method under its name in snake case."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from functools import partial
from operator import attrgetter
from typing import Any

from coordinator.api.calls import check_batch_size
from coordinator.api.events import submit_each, submit_one
from coordinator.api.grpc_players import PlayerCalls
from coordinator.api.grpc_streams import answer_by_group, answer_in_order, report_job
from coordinator.api.grpc_views import ViewCalls, read_mode, read_view
from shardboard import packed, wire, wire_status
from shardboard.columns import View
from shardboard.errors import InvalidArgumentError, ShardboardError
from shardboard.events import Row, id_errors
from shardboard.limits import MAX_AROUND
from shardboard.segments import segments_text
from shardboard.types import Standing, SubmitResult
from shardboard.v1 import leaderboards_pb2 as pb
from shardboard.v1 import packed_pb2, types_pb2

# Keeps a chunk of the longest ids under the 4 MiB that gRPC clients accept by default.
_EXPORT_ENTRIES = 5_000


class Leaderboards(ViewCalls, PlayerCalls):
    async def create_board(self, request: pb.CreateBoardRequest) -> types_pb2.Board:
        fields: dict[str, Any] = {
            "layout": wire.LAYOUTS.optional(request.layout),
            "shards": wire.optional(request, "shards"),
            "order": wire.ORDERS.optional(request.order),
            "keep": wire.KEEPS.optional(request.keep),
            "ties": wire.TIES.optional(request.ties),
            "subscore_order": wire.ORDERS.optional(request.subscore_order),
            "decimals": request.decimals,
            "max_score": wire.optional(request, "max_score"),
            "epoch": wire.read_time(request, "epoch"),
            "exact_top": wire.optional(request, "exact_top"),
            "windows": list(map(wire.PERIODS.name, request.windows)),
            "timezone": wire.optional(request, "timezone"),
            "grace_s": wire.optional(request, "grace_s"),
            "rolling_days": wire.optional(request, "rolling_days"),
            "season": wire.optional(request, "season"),
            "bounds": wire.read_bounds(request.bounds),
        }
        given = {name: value for name, value in fields.items() if value is not None}
        return wire.write_board(await self._operations.create_board(request.name, **given))

    async def get_board(self, request: pb.GetBoardRequest) -> types_pb2.Board:
        return wire.write_board(await self._operations.get_board(request.board))

    async def list_boards(self, _: pb.ListBoardsRequest) -> pb.ListBoardsResponse:
        return pb.ListBoardsResponse(boards=map(wire.write_board, await self._operations.list_boards()))

    async def delete_board(self, request: pb.DeleteBoardRequest) -> types_pb2.Board:
        return wire.write_board(await self._operations.delete_board(request.board))

    async def get_board_status(self, request: pb.GetBoardStatusRequest) -> types_pb2.BoardStatus:
        return wire_status.write_board_status(await self._operations.board_status(request.board))

    async def get_status(self, _: pb.GetStatusRequest) -> types_pb2.Status:
        return wire_status.write_status(await self._operations.status())

    async def doctor(self, _: pb.DoctorRequest) -> pb.DoctorResponse:
        return pb.DoctorResponse(findings=map(wire_status.write_finding, await self._operations.doctor()))

    async def submit(self, request: pb.SubmitRequest) -> types_pb2.SubmitResult:
        return wire.write_result(await submit_one(self._operations, request.board, _row(request.event)))

    async def submit_batch(self, request: pb.SubmitBatchRequest) -> pb.SubmitBatchResponse:
        results = await submit_each(
            self._operations, request.board, request.events, _row, backfill=request.backfill
        )
        return pb.SubmitBatchResponse(results=map(_submit_outcome, results))

    def submit_stream(
        self, requests: AsyncIterator[pb.SubmitRequest]
    ) -> AsyncGenerator[pb.SubmitOutcome, None]:
        answer = partial(
            answer_by_group,
            key=attrgetter("board"),
            answer=self._submit_group,
            outcome=pb.SubmitOutcome,
            operation="submit_stream",
        )
        return answer_in_order(requests, answer, self._draining)

    async def submit_packed(self, request: packed_pb2.SubmitPackedRequest) -> packed_pb2.SubmitPackedResponse:
        check_batch_size(len(request.player_ids))
        events = packed.read_events(request)
        return packed.write_results(await self._operations.submit_columns(request.board, events))

    async def remove(self, request: pb.RemoveRequest) -> pb.RemoveResponse:
        return pb.RemoveResponse(removed=await self._operations.remove(request.board, request.player_id))

    async def top(self, request: pb.TopRequest) -> types_pb2.Page:
        page = await self._operations.top(
            request.board,
            request.limit if request.HasField("limit") else 10,
            cursor=request.cursor or None,
            from_rank=wire.optional(request, "from_rank"),
            fresh=request.fresh,
            profiles=request.profiles,
            **read_view(request),
        )
        return wire.write_page(page)

    async def rank(self, request: pb.RankRequest) -> pb.RankResponse:
        return _rank_response(await self._rank(request))

    async def ranks(self, request: pb.RanksRequest) -> pb.RanksResponse:
        check_batch_size(len(request.player_ids))
        standings = await self._operations.ranks(
            request.board,
            request.player_ids,
            mode=read_mode(request.mode),
            profiles=request.profiles,
            **read_view(request),
        )
        return pb.RanksResponse(results=map(_rank_response, standings))

    def rank_stream(self, requests: AsyncIterator[pb.RankRequest]) -> AsyncGenerator[pb.RankOutcome, None]:
        answer = partial(
            answer_by_group,
            key=_rank_group_key,
            answer=self._rank_group,
            outcome=pb.RankOutcome,
            operation="rank_stream",
        )
        return answer_in_order(requests, answer, self._draining, _rank_weight)

    async def rank_packed(self, request: packed_pb2.RankPackedRequest) -> packed_pb2.RankPackedResponse:
        check_batch_size(len(request.player_ids))
        ids, mode = request.player_ids[:], read_mode(request.mode)
        view = View(**read_view(request))
        return packed.write_standings(await self._operations.rank_columns(request.board, ids, mode, view))

    async def rank_for_score(self, request: pb.RankForScoreRequest) -> types_pb2.ScoreStanding:
        found = await self._operations.rank_for_score(
            request.board, request.score, mode=read_mode(request.mode), **read_view(request)
        )
        return wire.write_score_standing(found)

    async def score_for_rank(self, request: pb.ScoreForRankRequest) -> pb.ScoreForRankResponse:
        found = await self._operations.score_for_rank(
            request.board,
            wire.optional(request, "rank"),
            top_percent=wire.optional(request, "top_percent"),
            mode=read_mode(request.mode),
            **read_view(request),
        )
        return pb.ScoreForRankResponse(standing=None if found is None else wire.write_score_standing(found))

    async def export(self, request: pb.ExportRequest) -> AsyncGenerator[pb.ExportResponse, None]:
        async with aclosing(self._operations.export(request.board, **read_view(request))) as chunks:
            async for chunk in chunks:
                for at in range(0, len(chunk), _EXPORT_ENTRIES):
                    yield pb.ExportResponse(entries=wire.write_entries(chunk[at : at + _EXPORT_ENTRIES]))

    def verify(self, request: pb.VerifyRequest) -> AsyncGenerator[pb.VerifyResponse, None]:
        job = partial(self._operations.verify, request.board)
        return report_job(job, pb.VerifyResponse, wire_status.write_verification)

    def rebuild(self, request: pb.RebuildRequest) -> AsyncGenerator[pb.RebuildResponse, None]:
        job = partial(self._operations.rebuild, request.board, in_place=request.in_place)
        return report_job(job, pb.RebuildResponse, wire.write_board)

    def reshard(self, request: pb.ReshardRequest) -> AsyncGenerator[pb.ReshardResponse, None]:
        layout, shards = wire.LAYOUTS.optional(request.layout), wire.optional(request, "shards")
        job = partial(self._operations.reshard, request.board, layout=layout, shards=shards)
        return report_job(job, pb.ReshardResponse, wire.write_board)

    def rebalance(self, request: pb.RebalanceRequest) -> AsyncGenerator[pb.RebalanceResponse, None]:
        job = partial(self._operations.rebalance, request.board, dry_run=request.dry_run)
        return report_job(job, pb.RebalanceResponse, wire_status.write_rebalance)

    async def _rank(self, request: pb.RankRequest) -> Standing | None:
        mode, around = read_mode(request.mode), wire.optional(request, "around")
        return await self._operations.rank(
            request.board,
            request.player_id,
            mode=mode,
            around=around,
            profiles=request.profiles,
            **read_view(request),
        )

    async def _submit_group(self, requests: list[pb.SubmitRequest]) -> list[pb.SubmitOutcome]:
        events = [request.event for request in requests]
        results = await submit_each(self._operations, requests[0].board, events, _row)
        return list(map(_submit_outcome, results))

    async def _rank_group(self, requests: list[pb.RankRequest]) -> list[pb.RankOutcome]:
        first = requests[0]
        if _is_alone(first):
            return [_rank_outcome(await self._rank(first))]
        ids = [request.player_id for request in requests]
        errors = id_errors(ids)
        valid = [player_id for at, player_id in enumerate(ids) if at not in errors]
        mode, view = read_mode(first.mode), View(**read_view(first))
        rows = iter((await self._operations.rank_columns(first.board, valid, mode, view)).rows(valid))
        return [_rank_outcome(errors[at] if at in errors else next(rows)) for at in range(len(ids))]


def _row(event: types_pb2.Event) -> Row:
    kind = event.WhichOneof("amount")
    if kind is None and not event.segments:
        raise InvalidArgumentError("an event needs either a delta or a value")
    if kind and not getattr(event, kind):  # in a row, that would be a move
        raise InvalidArgumentError(f"{kind} must not be empty")
    time = wire.read_time(event, "time")
    return (
        event.player_id,
        getattr(event, kind) if kind else "",
        kind == "delta",
        event.event_id,
        "" if time is None else time.isoformat(),
        str(event.subscore) if event.HasField("subscore") else "",
        segments_text(event.segments) if event.segments else "",
    )


def _is_alone(request: pb.RankRequest) -> bool:
    """Neighbours and profiles are read for one request at a time."""
    return request.HasField("around") or request.profiles


def _rank_group_key(request: pb.RankRequest) -> tuple[object, ...]:
    if _is_alone(request):
        return (id(request),)
    return request.board, request.mode, request.window, request.segment


def _rank_weight(request: pb.RankRequest) -> int:
    return 1 + min(abs(request.around), MAX_AROUND) // 8


def _submit_outcome(result: SubmitResult | ShardboardError) -> pb.SubmitOutcome:
    if isinstance(result, ShardboardError):
        return pb.SubmitOutcome(error=packed.write_refusal(result))
    return pb.SubmitOutcome(result=wire.write_result(result))


def _rank_response(standing: Standing | None) -> pb.RankResponse:
    return pb.RankResponse(standing=None if standing is None else wire.write_standing(standing))


def _rank_outcome(standing: Standing | ShardboardError | None) -> pb.RankOutcome:
    if isinstance(standing, ShardboardError):
        return pb.RankOutcome(error=wire.write_error(standing))
    return pb.RankOutcome(standing=None if standing is None else wire.write_standing(standing))
