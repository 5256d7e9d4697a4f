"""The RPCs of boards that are written out: events, packed calls, the top and streams."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import partial
from operator import attrgetter
from typing import Any

from google.protobuf.message import Message

from coordinator.api.calls import check_batch_size
from coordinator.api.events import submit_each, submit_one
from coordinator.api.grpc.pages import EncodedPages
from coordinator.api.grpc.streams import Call, Handler, answer_by_group, answer_in_order
from coordinator.api.tasks import fail_at_shutdown, race
from shardboard.columns import BatchFlags
from shardboard.errors import InvalidArgumentError, ShardboardError
from shardboard.events import Row, id_errors
from shardboard.limits import MAX_AROUND
from shardboard.operations import Operations
from shardboard.segments import segments_text
from shardboard.types import Standing, SubmitResult
from shardboard.v1 import leaderboards_pb2 as pb
from shardboard.v1 import packed_pb2, types_pb2, views_pb2
from shardboard.wire import packed
from shardboard.wire.codec import message_converter
from shardboard.wire.rpcs import rpc_of
from shardboard.wire.scalars import read_event_time

# Keeps a chunk of the longest ids under the 4 MiB that gRPC clients accept by default.
_EXPORT_ENTRIES = 5_000
_EXPORT_ENTRIES_WITH_METADATA = 2_500

_RANK, _TOP, _WATCH, _EXPORT = map(
    rpc_of, (Operations.rank, Operations.top, Operations.watch, Operations.export)
)
_PAGES = EncodedPages()
_write_result: Any = message_converter(SubmitResult, types_pb2.SubmitResult.DESCRIPTOR).write


async def submit(call: Call, request: pb.SubmitRequest) -> types_pb2.SubmitResult:
    result = await submit_one(call.operations, request.board, _row(request.event, request.standing))
    return types_pb2.SubmitResult(**_write_result(result))


async def submit_batch(call: Call, request: pb.SubmitBatchRequest) -> pb.SubmitBatchResponse:
    flags = BatchFlags(request.backfill, request.if_absent, request.lagged)
    read = partial(_row, standing=True) if request.standing else _row
    results = await submit_each(call.operations, request.board, request.events, read, flags)
    return pb.SubmitBatchResponse(results=map(_submit_outcome, results))


async def submit_stream(call: Call, requests: AsyncIterator[pb.SubmitRequest]) -> None:
    async def submit_group(group: list[pb.SubmitRequest]) -> list[pb.SubmitOutcome]:
        results = await submit_each(
            call.operations, group[0].board, group, lambda r: _row(r.event, r.standing)
        )
        return list(map(_submit_outcome, results))

    answer = partial(
        answer_by_group,
        key=attrgetter("board"),
        answer=submit_group,
        outcome=pb.SubmitOutcome,
        operation="submit_stream",
    )
    await answer_in_order(call, requests, answer)


async def submit_packed(
    call: Call, request: packed_pb2.SubmitPackedRequest
) -> packed_pb2.SubmitPackedResponse:
    check_batch_size(len(request.player_ids))
    return packed.write_results(
        await call.operations.submit_columns(request.board, packed.read_events(request))
    )


async def rank_stream(call: Call, requests: AsyncIterator[pb.RankRequest]) -> None:
    async def rank_group(group: list[pb.RankRequest]) -> list[pb.RankOutcome]:
        if _is_alone(first := group[0]):
            return [_rank_outcome(await call.operations.rank(**_RANK.arguments.read(first)))]
        ids = [request.player_id for request in group]
        errors = id_errors(ids)
        valid = [player_id for at, player_id in enumerate(ids) if at not in errors]
        columns = await call.operations.rank_columns(first.board, valid, *packed.read_mode_and_view(first))
        rows = iter(columns.rows(valid))
        return [_rank_outcome(errors[at] if at in errors else next(rows)) for at in range(len(ids))]

    answer = partial(
        answer_by_group,
        key=_rank_group_key,
        answer=rank_group,
        outcome=pb.RankOutcome,
        operation="rank_stream",
    )
    await answer_in_order(call, requests, answer, _rank_weight)


async def rank_packed(call: Call, request: packed_pb2.RankPackedRequest) -> packed_pb2.RankPackedResponse:
    check_batch_size(len(request.player_ids))
    mode, view = packed.read_mode_and_view(request)
    return packed.write_standings(
        await call.operations.rank_columns(request.board, request.player_ids[:], mode, view)
    )


async def top(call: Call, request: pb.TopRequest) -> Message | bytes:
    page = await call.operations.top(**_TOP.arguments.read(request))
    if request.cursor or request.HasField("from_rank") or request.profiles or request.metadata:
        # The page was made for this call alone.
        return _TOP.write_response(page)  # type: ignore[no-any-return]
    return _PAGES.encode(page)


async def export(call: Call, request: pb.ExportRequest) -> None:
    step = _EXPORT_ENTRIES_WITH_METADATA if request.metadata else _EXPORT_ENTRIES
    async with aclosing(call.operations.export(**_EXPORT.arguments.read(request))) as chunks:
        async for chunk in chunks:
            for at in range(0, len(chunk), step):
                await call.write(_EXPORT.write_response(chunk[at : at + step]))


async def watch_top(call: Call, request: views_pb2.WatchTopRequest) -> None:
    async def write_pages() -> None:
        async with aclosing(call.operations.watch(**_WATCH.arguments.read(request))) as pages:
            async for page in pages:
                await call.write(_PAGES.encode(page))

    await race(write_pages(), fail_at_shutdown(call.draining))


HANDLERS: dict[str, Handler] = {
    "Submit": submit,
    "SubmitBatch": submit_batch,
    "SubmitStream": submit_stream,
    "SubmitPacked": submit_packed,
    "RankStream": rank_stream,
    "RankPacked": rank_packed,
    "Top": top,
    "Export": export,
    "WatchTop": watch_top,
}


def _row(event: types_pb2.Event, standing: bool = False) -> Row:
    kind = event.WhichOneof("amount")
    if kind is None and not event.segments:
        raise InvalidArgumentError("an event needs either a delta or a value")
    if kind and not getattr(event, kind):  # In a row, an empty amount would mean a move.
        raise InvalidArgumentError(f"{kind} must not be empty")
    return (
        event.player_id,
        getattr(event, kind) if kind else "",
        kind == "delta",
        event.event_id,
        read_event_time(event.time).isoformat() if event.HasField("time") else "",
        str(event.subscore) if event.HasField("subscore") else "",
        segments_text(event.segments) if event.segments else "",
        str(event.version) if event.HasField("version") else "",
        event.metadata,
        standing,
    )


def _is_alone(request: pb.RankRequest) -> bool:
    """Neighbours, profiles and metadata are read for one request at a time."""
    return request.HasField("around") or request.profiles or request.metadata


def _rank_group_key(request: pb.RankRequest) -> tuple[object, ...]:
    if _is_alone(request):
        return (id(request),)
    return request.board, request.mode, request.window, request.segment


def _rank_weight(request: pb.RankRequest) -> int:
    return 1 + min(abs(request.around), MAX_AROUND) // 8


def _submit_outcome(result: SubmitResult | ShardboardError) -> pb.SubmitOutcome:
    if isinstance(result, ShardboardError):
        return pb.SubmitOutcome(error=packed.write_error(result))
    return pb.SubmitOutcome(result=_write_result(result))


def _rank_outcome(standing: Standing | ShardboardError | None) -> pb.RankOutcome:
    if isinstance(standing, ShardboardError):
        return pb.RankOutcome(error=packed.write_error(standing))
    return pb.RankOutcome(**_RANK.result.write(standing))
