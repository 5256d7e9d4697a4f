"""Each operation as a gRPC call. Both clients are built on this. Not public API."""

import copy
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import aclosing, suppress
from datetime import datetime
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar

from google.protobuf.message import Message

from shardboard import packed, wire
from shardboard.columns import EventColumns, ResultColumns, StandingColumns
from shardboard.errors import InvalidArgumentError, ResourceExhaustedError, ShardboardError
from shardboard.events import Row, check_id, checked_ids, number_text, rows_to_columns, time_text
from shardboard.limits import MAX_BATCH
from shardboard.operations import OnProgress, Operations
from shardboard.transport import Transport
from shardboard.types import (
    Board,
    BoardStatus,
    Entry,
    Finding,
    Keep,
    Layout,
    Mode,
    Number,
    Order,
    Page,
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

DEFAULT_TIMEOUT_S = 10.0
_MAX_TIMEOUT_S = 365 * 86_400
_PACE_S = 0.2

T = TypeVar("T")
Fields = ParamSpec("Fields")
Request = TypeVar("Request", bound=Message)


def _request(make: Callable[Fields, Request], /, *args: Fields.args, **fields: Fields.kwargs) -> Request:
    """Builds a request. The coordinator checks the values; protobuf refuses those it cannot carry."""
    try:
        return make(*args, **fields)
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(f"an argument has the wrong type or size: {error!s:.200}") from None


def _checked_timeout(timeout_s: float) -> float:
    if not isinstance(timeout_s, int | float) or not 0 < timeout_s <= _MAX_TIMEOUT_S:
        raise InvalidArgumentError("timeout_s must be above 0 and at most a year")
    return timeout_s


class RemoteOperations(Operations):
    def __init__(self, transport: Transport, timeout_s: float) -> None:
        self._transport = transport
        self._timeout_s = _checked_timeout(timeout_s)

    @property
    def address(self) -> str:
        return self._transport.address

    @property
    def contests(self) -> "RemoteContests":
        from shardboard.contests.remote import RemoteContests  # numpy is slow to load

        return RemoteContests(self._transport, self._timeout_s, self._paced, self._job)

    def with_timeout(self, timeout_s: float) -> Self:
        """This client with another deadline. The two share their connections, and close together."""
        view = copy.copy(self)
        view._timeout_s = _checked_timeout(timeout_s)
        return view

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
    ) -> Board:
        if epoch is not None:
            time_text(epoch, "epoch")  # protobuf would take a naive time as UTC
        request = _request(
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
        )
        return wire.read_board(await self._call_once("CreateBoard", request))

    async def get_board(self, board: str) -> Board:
        return wire.read_board(await self._call("GetBoard", _request(pb.GetBoardRequest, board=board)))

    async def list_boards(self) -> list[Board]:
        response = await self._call("ListBoards", pb.ListBoardsRequest())
        return list(map(wire.read_board, response.boards))

    async def delete_board(self, board: str) -> Board:
        request = _request(pb.DeleteBoardRequest, board=board)
        return wire.read_board(await self._call_once("DeleteBoard", request))

    async def board_status(self, board: str) -> BoardStatus:
        request = _request(pb.GetBoardStatusRequest, board=board)
        return wire.read_board_status(await self._call("GetBoardStatus", request))

    async def status(self) -> Status:
        return wire.read_status(await self._call("GetStatus", pb.GetStatusRequest()))

    async def doctor(self) -> list[Finding]:
        return list(map(wire.read_finding, (await self._call("Doctor", pb.DoctorRequest())).findings))

    async def remove(self, board: str, player_id: str) -> bool:
        check_id(player_id)
        request = _request(pb.RemoveRequest, board=board, player_id=player_id)
        return bool((await self._call_once("Remove", request)).removed)

    async def top(
        self,
        board: str,
        limit: int = 10,
        *,
        cursor: str | None = None,
        from_rank: int | None = None,
        fresh: bool = False,
    ) -> Page:
        if cursor == "":  # on the wire it would mean the top
            raise InvalidArgumentError("cursor must not be empty")
        request = _request(
            pb.TopRequest, board=board, limit=limit, cursor=cursor or "", from_rank=from_rank, fresh=fresh
        )
        return wire.read_page(await self._call("Top", request))

    async def rank(
        self, board: str, player_id: str, *, mode: Mode = "auto", around: int | None = None
    ) -> Standing | None:
        check_id(player_id)
        request = _request(
            pb.RankRequest, board=board, player_id=player_id, mode=wire.MODES.number(mode), around=around
        )
        response = await self._call("Rank", request)
        return wire.read_standing(response.standing) if response.HasField("standing") else None

    async def ranks(
        self, board: str, player_ids: Iterable[str], *, mode: Mode = "auto"
    ) -> list[Standing | None]:
        ids = checked_ids(player_ids)
        standings: list[Any] = []
        # An empty list is sent too, so that an unknown board is reported.
        for at in range(0, len(ids) or 1, MAX_BATCH):
            part = ids[at : at + MAX_BATCH]
            columns = await self._paced(partial(self.rank_columns, board, part, mode), later_part=at > 0)
            for error in columns.errors.values():
                raise error
            standings += columns.rows(part)
        return standings

    async def rank_for_score(self, board: str, score: Number, *, mode: Mode = "auto") -> ScoreStanding:
        text = number_text(score, "score")
        request = _request(pb.RankForScoreRequest, board=board, score=text, mode=wire.MODES.number(mode))
        return wire.read_score_standing(await self._call("RankForScore", request))

    async def score_for_rank(
        self, board: str, rank: int | None = None, *, top_percent: Number | None = None, mode: Mode = "auto"
    ) -> ScoreStanding | None:
        request = _request(
            pb.ScoreForRankRequest,
            board=board,
            rank=rank,
            top_percent=None if top_percent is None else number_text(top_percent, "top_percent"),
            mode=wire.MODES.number(mode),
        )
        response = await self._call("ScoreForRank", request)
        return wire.read_score_standing(response.standing) if response.HasField("standing") else None

    async def export(self, board: str) -> AsyncGenerator[list[Entry], None]:
        request = _request(pb.ExportRequest, board=board)
        async with aclosing(self._transport.stream("Export", request, self._timeout_s)) as responses:
            async for response in responses:
                yield wire.read_entries(response.entries)

    async def verify(self, board: str, *, on_progress: OnProgress = None) -> Verification:
        request = _request(pb.VerifyRequest, board=board)
        return wire.read_verification(await self._job("Verify", request, on_progress))

    async def rebuild(self, board: str, *, in_place: bool = False, on_progress: OnProgress = None) -> Board:
        request = _request(pb.RebuildRequest, board=board, in_place=in_place)
        return wire.read_board(await self._job("Rebuild", request, on_progress))

    async def reshard(
        self,
        board: str,
        *,
        layout: Layout | None = None,
        shards: int | None = None,
        on_progress: OnProgress = None,
    ) -> Board:
        request = _request(pb.ReshardRequest, board=board, layout=wire.LAYOUTS.number(layout), shards=shards)
        return wire.read_board(await self._job("Reshard", request, on_progress))

    async def rebalance(
        self, board: str, *, dry_run: bool = False, on_progress: OnProgress = None
    ) -> Rebalance:
        request = _request(pb.RebalanceRequest, board=board, dry_run=dry_run)
        return wire.read_rebalance(await self._job("Rebalance", request, on_progress))

    async def submit_columns(self, board: str, events: EventColumns) -> ResultColumns:
        request = _request(packed.write_events, board, events)
        return packed.read_results(
            await self._transport.call("SubmitPacked", request, self._timeout_s, writes=True)
        )

    async def rank_columns(self, board: str, player_ids: list[str], mode: Mode) -> StandingColumns:
        request = _request(
            RankPackedRequest, board=board, player_ids=player_ids, mode=wire.MODES.number(mode)
        )
        return packed.read_standings(await self._call("RankPacked", request))

    async def _submit_rows(self, board: str, rows: list[Row]) -> list[SubmitResult | ShardboardError]:
        results: list[SubmitResult | ShardboardError] = []
        for at in range(0, len(rows) or 1, MAX_BATCH):
            send = partial(self._submit_part, board, rows[at : at + MAX_BATCH])
            try:
                results += await self._paced(send, later_part=at > 0)
            except ShardboardError as error:
                if not results:
                    raise
                return results + [error] * (len(rows) - at)  # raising would hide that some are recorded
        return results

    async def _paced(self, send: Callable[[], Awaitable[T]], *, later_part: bool) -> T:
        """A long list's own earlier parts may have used up the key's rate, so later ones wait for it."""
        deadline = monotonic() + self._timeout_s
        while later_part and monotonic() + _PACE_S < deadline:
            with suppress(ResourceExhaustedError):
                return await send()
            await self._transport.sleep(_PACE_S)
        return await send()

    async def _submit_part(self, board: str, rows: list[Row]) -> list[SubmitResult | ShardboardError]:
        events = rows_to_columns(rows)
        return (await self.submit_columns(board, events)).rows(events.player_ids)

    async def _call(self, method: str, request: Message) -> Any:
        return await self._transport.call(method, request, self._timeout_s)

    async def _call_once(self, method: str, request: Message) -> Any:
        """For calls with no event id: a repeat would misreport, or undo what another caller did since."""
        return await self._transport.call(method, request, self._timeout_s, repeatable=False)

    async def _job(self, method: str, request: Message, on_progress: OnProgress) -> Any:
        result = None
        async with aclosing(self._transport.stream(method, request, self._timeout_s)) as updates:
            async for update in updates:
                if update.HasField("result"):
                    result = update.result
                elif on_progress and update.HasField("progress"):
                    on_progress(wire.read_progress(update.progress))
        if result is None:
            raise ShardboardError(f"the coordinator at {self.address} ended the job with no result")
        return result
