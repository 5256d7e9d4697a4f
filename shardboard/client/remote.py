"""`Operations` over gRPC. Both clients are built on this."""

import copy
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Self

from shardboard.client.calls import RemoteCalls, checked_timeout, remote_method
from shardboard.columns import ALL_TIME, LIVE, BatchFlags, EventColumns, ResultColumns, StandingColumns, View
from shardboard.errors import ShardboardError, UnavailableError
from shardboard.events import Row
from shardboard.limits import MAX_BATCH
from shardboard.operations import Operations
from shardboard.operations.declaration import declaration_of, fill_in
from shardboard.types import Entry, Mode, Page, Standing, SubmitResult
from shardboard.view_types import BoardView
from shardboard.wire import packed
from shardboard.wire.rpcs import build_request, rpc_of

if TYPE_CHECKING:
    from shardboard.client.remote_contests import RemoteContests

_SLOW_READER_S = 0.2  # The coordinator sends pages less often, so a quicker reader never falls behind.
_RECONNECT_PAUSE_S = 0.2
_rank_on_boards = remote_method(declaration_of(Operations.rank_on_boards))


@fill_in(remote_method)
class RemoteOperations(RemoteCalls, Operations):
    """Only the streams, the packed calls and a composed call with an RPC of its own are written out."""

    @property
    def address(self) -> str:
        return self._transport.address

    def with_timeout(self, timeout_s: float) -> Self:
        """This client with another deadline. The two share their connections, and close together."""
        view = copy.copy(self)
        view._timeout_s = checked_timeout(timeout_s)
        return view

    @property
    def contests(self) -> "RemoteContests":
        from shardboard.client.remote_contests import RemoteContests  # numpy is slow to load.

        return RemoteContests(self._transport, self._timeout_s)

    async def export(
        self, board: str, *, window: str | None = None, segment: str | None = None, metadata: bool = False
    ) -> AsyncGenerator[list[Entry], None]:
        rpc = rpc_of(Operations.export)
        request = rpc.write_request(
            {"board": board, "window": window, "segment": segment, "metadata": metadata}
        )
        async with aclosing(self._transport.stream(rpc.name, request, self._timeout_s)) as responses:
            async for response in responses:
                yield rpc.result.read(response)

    async def watch(
        self,
        board: str,
        limit: int = 10,
        *,
        window: str | None = None,
        segment: str | None = None,
        profiles: bool = False,
        metadata: bool = False,
    ) -> AsyncGenerator[Page, None]:
        rpc = rpc_of(Operations.watch)
        options = {"window": window, "segment": segment, "profiles": profiles, "metadata": metadata}
        request = rpc.write_request({"board": board, "limit": limit, **options})
        shown, failing_since = None, None
        while True:
            try:
                async with aclosing(self._transport.stream(rpc.name, request, self._timeout_s)) as messages:
                    async for message in messages:
                        page, arrived, failing_since = rpc.result.read(message), monotonic(), None
                        if shown != (shown := (page.window, page.entries)):
                            yield page
                        if monotonic() - arrived > _SLOW_READER_S:
                            break  # A new stream starts at the latest page, and drops the buffered ones.
            except UnavailableError:
                failing_since = failing_since or monotonic()
                if shown is None or monotonic() - failing_since > self._timeout_s:
                    raise
                await self._transport.sleep(_RECONNECT_PAUSE_S)

    async def rank_on_boards(
        self, player_id: str, views: Sequence[BoardView], *, mode: Mode = "auto"
    ) -> list[Standing | None]:
        """It is one call, and the coordinator makes the lookups."""
        standings: list[Standing | None] = await _rank_on_boards(self, player_id, views, mode=mode)
        return standings

    async def submit_columns(self, board: str, events: EventColumns) -> ResultColumns:
        request = build_request(packed.write_events, board, events)
        return packed.read_results(await self._call("SubmitPacked", request, writes=True))

    async def rank_columns(
        self, board: str, player_ids: list[str], mode: Mode, view: View = ALL_TIME
    ) -> StandingColumns:
        request = build_request(packed.write_lookups, board, player_ids, mode, view)
        return packed.read_standings(await self._call("RankPacked", request))

    async def _rank_rows(self, board: str, ids: list[str], mode: Mode, view: View) -> list[Standing | None]:
        standings: list[Standing | None] = []
        # An empty list is sent too, so that an unknown board is reported.
        for at in range(0, len(ids) or 1, MAX_BATCH):
            send = partial(super()._rank_rows, board, ids[at : at + MAX_BATCH], mode, view)
            standings += await self._paced(send, later_part=at > 0)
        return standings

    async def _submit_rows(
        self, board: str, rows: list[Row], flags: BatchFlags = LIVE
    ) -> list[SubmitResult | ShardboardError]:
        results: list[SubmitResult | ShardboardError] = []
        for at in range(0, len(rows) or 1, MAX_BATCH):
            send = partial(self._submit_part, board, rows[at : at + MAX_BATCH], flags)
            try:
                results += await self._paced(send, later_part=at > 0)
            except ShardboardError as error:
                if not results:
                    raise
                return results + [error] * (len(rows) - at)  # Raising would hide that some are recorded.
        return results

    async def _submit_part(
        self, board: str, rows: list[Row], flags: BatchFlags
    ) -> list[SubmitResult | ShardboardError]:
        return await super()._submit_rows(board, rows, flags)
