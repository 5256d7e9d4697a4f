"""Converts between batch columns and the packed messages, with no Python step per item. Not public API."""

import struct
from collections.abc import Mapping
from typing import Any

from shardboard.columns import EventColumns, ResultColumns, StandingColumns, View
from shardboard.errors import InvalidArgumentError, ShardboardError, error_from_code
from shardboard.types import Mode
from shardboard.v1 import packed_pb2 as pb
from shardboard.v1.types_pb2 import Error
from shardboard.wire.rpcs import MODE

# A whole batch of refusals then fits the 4 MiB that gRPC clients accept by default.
_MAX_REFUSAL_BYTES = 350


def write_events(board: str, events: EventColumns) -> pb.SubmitPackedRequest:
    return pb.SubmitPackedRequest(
        board=board,
        player_ids=events.player_ids,
        amounts=events.amounts,
        is_delta=bytes(events.is_delta),
        event_ids=events.event_ids,
        times=events.times,
        subscores=events.subscores,
        segments=events.segments,
        versions=events.versions,
        metadata=events.metadata,
        standing=bytes(events.standing),
        backfill=events.backfill,
        if_absent=events.if_absent,
        lagged=events.lagged,
    )


def read_events(m: pb.SubmitPackedRequest) -> EventColumns:
    count = len(m.player_ids)
    sparse = m.event_ids, m.times, m.subscores, m.segments, m.versions, m.metadata, m.standing
    if len(m.amounts) != count or len(m.is_delta) != count or not set(map(len, sparse)) <= {0, count}:
        raise InvalidArgumentError(f"every column must have {count} items, as player_ids does")
    return EventColumns(
        player_ids=m.player_ids[:],
        amounts=m.amounts[:],
        is_delta=_read_flags(m.is_delta),
        event_ids=m.event_ids[:],
        times=m.times[:],
        subscores=m.subscores[:],
        segments=m.segments[:],
        versions=m.versions[:],
        metadata=m.metadata[:],
        standing=_read_flags(m.standing),
        backfill=m.backfill,
        if_absent=m.if_absent,
        lagged=m.lagged,
    )


def write_results(results: ResultColumns) -> pb.SubmitPackedResponse:
    return pb.SubmitPackedResponse(
        decimals=results.decimals,
        score_units=_write_ints(results.score_units),
        visible=results.visible,
        duplicates=results.duplicates,
        scoreless=results.scoreless,
        banned=results.banned,
        held=results.held,
        stale=results.stale,
        skipped=results.skipped,
        missed={at: " ".join(windows) for at, windows in results.missed.items()},
        errors=_write_errors(results.errors),
        previous_units=results.previous_units,
        ranked=results.ranked,
        standings=write_standings(results.standings) if results.standings else None,
    )


def read_results(m: pb.SubmitPackedResponse) -> ResultColumns:
    return ResultColumns(
        decimals=m.decimals,
        score_units=_read_ints(m.score_units),
        visible=m.visible,
        duplicates=m.duplicates[:],
        scoreless=m.scoreless[:],
        banned=m.banned[:],
        held=m.held[:],
        stale=m.stale[:],
        skipped=m.skipped[:],
        missed={at: tuple(windows.split()) for at, windows in m.missed.items()},
        errors=_read_errors(m.errors),
        previous_units=dict(m.previous_units),
        ranked=m.ranked[:],
        standings=read_standings(m.standings) if m.ranked else None,
    )


def write_lookups(board: str, player_ids: list[str], mode: Mode, view: View) -> pb.RankPackedRequest:
    if "" in view:  # It would arrive as None.
        raise InvalidArgumentError(f"{view._fields[view.index('')]} must not be empty")
    names: dict[str, Any] = {"window": view.window, "segment": view.segment}
    return pb.RankPackedRequest(board=board, player_ids=player_ids, mode=MODE.write(mode), **names)


def read_mode_and_view(m: Any) -> tuple[Mode, View]:
    return MODE.read(m.mode) if m.mode else "auto", View(m.window or None, m.segment or None)


def write_standings(standings: StandingColumns) -> pb.RankPackedResponse:
    ranks = standings.ranks
    return pb.RankPackedResponse(
        decimals=standings.decimals,
        total=standings.total,
        score_units=_write_ints(standings.score_units),
        ranks=_write_ints(ranks),
        exact=bytes(standings.exact),
        rank_lows=b"" if standings.rank_lows == ranks else _write_ints(standings.rank_lows),
        rank_highs=b"" if standings.rank_highs == ranks else _write_ints(standings.rank_highs),
        subscores=_write_ints(standings.subscores),
        unix_times=_write_ints(standings.unix_times),
        unix_times_ms=_write_ints(standings.unix_times_ms),
        absent=standings.absent,
        errors=_write_errors(standings.errors),
    )


def read_standings(m: pb.RankPackedResponse) -> StandingColumns:
    ranks = _read_ints(m.ranks)
    return StandingColumns(
        decimals=m.decimals,
        total=m.total,
        score_units=_read_ints(m.score_units),
        ranks=ranks,
        exact=_read_flags(m.exact),
        rank_lows=_read_ints(m.rank_lows) or ranks,
        rank_highs=_read_ints(m.rank_highs) or ranks,
        subscores=_read_ints(m.subscores),
        unix_times=_read_ints(m.unix_times),
        unix_times_ms=_read_ints(m.unix_times_ms),
        absent=m.absent[:],
        errors=_read_errors(m.errors),
    )


def write_error(error: ShardboardError) -> Error:
    """The error of one item in a batch. Its message may quote the item, so it is cut short."""
    return Error(code=error.code, message=str(error).encode()[:_MAX_REFUSAL_BYTES].decode(errors="ignore"))


def _write_ints(column: list[int]) -> bytes:
    """Fixed-width bytes take about half the time of a repeated field."""
    return struct.pack(f"<{len(column)}q", *column)


def _read_ints(data: bytes) -> list[int]:
    return list(struct.unpack(f"<{len(data) // 8}q", data))


def _read_flags(data: bytes) -> list[bool]:
    return list(struct.unpack(f"<{len(data)}?", data))


def _write_errors(errors: dict[int, ShardboardError]) -> dict[int, Error]:
    return {at: write_error(error) for at, error in errors.items()}


def _read_errors(errors: Mapping[int, Error]) -> dict[int, ShardboardError]:
    # A protobuf map has no order, and callers report the first error.
    return {at: error_from_code(errors[at].code, errors[at].message) for at in sorted(errors)}
