"""The asyncio client."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from os import PathLike
from typing import Any, Self, TypeAlias

from shardboard.client.batching import Batcher, OrderedWriter, Results
from shardboard.client.calls import DEFAULT_TIMEOUT_S
from shardboard.client.endpoint import Endpoint
from shardboard.client.remote import RemoteOperations
from shardboard.client.transport import AsyncTransport
from shardboard.columns import ALL_TIME, BatchFlags, View
from shardboard.errors import InvalidArgumentError, ShardboardError
from shardboard.events import Row, check_id
from shardboard.types import Mode, Standing, SubmitResult
from shardboard.wire.rpcs import MODE

_Key: TypeAlias = tuple[str, Mode | None, View, float]
"""What the calls of one batch share: board, mode (None for writes), view and timeout."""

_MAX_IDLE_BATCHERS = 256


class AsyncClient(RemoteOperations):
    """A coordinator's operations over gRPC. Concurrent `submit` and `rank` calls travel in batches.

    `address` defaults to SHARDBOARD_ADDRESS, then to 127.0.0.1:7400; `grpcs://` before it turns on TLS.
    `api_key` and `ca_file` default to SHARDBOARD_API_KEY and SHARDBOARD_CA_FILE. `timeout_s` bounds each
    call with its retries. Several `connections` spread the calls over the workers of one address.
    A client belongs to the event loop of its first call.
    """

    _transport: AsyncTransport

    def __init__(
        self,
        address: str | None = None,
        *,
        api_key: str | None = None,
        ca_file: str | PathLike[str] | None = None,
        timeout_s: float = DEFAULT_TIMEOUT_S,
        connections: int = 1,
    ) -> None:
        super().__init__(AsyncTransport(Endpoint(address, api_key, ca_file), connections), timeout_s)
        self._batchers: dict[_Key, Batcher[Any, Any]] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Closes the connections. Calls still in progress fail."""
        await self._transport.aclose()
        while self._batchers:
            await self._batchers.popitem()[1].aclose()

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
        metadata: bool = False,
    ) -> Standing | None:
        if around is not None or profiles or metadata:
            return await super().rank(
                board,
                player_id,
                mode=mode,
                around=around,
                window=window,
                segment=segment,
                profiles=profiles,
                metadata=metadata,
            )
        check_id(player_id)
        view = ALL_TIME if window is None and segment is None else View(window, segment)
        return await self._reader(board, mode, view).submit(player_id)

    async def _submit_row(self, board: str, row: Row) -> SubmitResult:
        (result,) = await self._writer(board).submit([row])
        if isinstance(result, ShardboardError):
            raise result
        return result

    async def _submit_part(self, board: str, rows: list[Row], flags: BatchFlags) -> Results:
        if any(flags):
            return await super()._submit_part(board, rows, flags)
        # Lists queue with single events, so that neither overtakes the other.
        return await self._writer(board).submit(rows, len(rows))

    def _reader(self, board: str, mode: Mode, view: View) -> Batcher[str, Standing | None]:
        key = (board, mode or "auto", view, self._timeout_s)
        try:
            return self._batchers[key]
        except (KeyError, TypeError):
            MODE.write(mode)
            if not all(isinstance(name, str | None) for name in view):
                raise InvalidArgumentError("window and segment must be text") from None
        return self._add_batcher(key, partial(self._rank_batch, board, mode, view))

    def _writer(self, board: str) -> Batcher[list[Row], Results]:
        key = (board, None, ALL_TIME, self._timeout_s)
        try:
            return self._batchers[key]
        except (KeyError, TypeError):
            writer = OrderedWriter(partial(self.submit_columns, board))
        return self._add_batcher(key, writer.write)

    def _add_batcher(
        self, key: _Key, run: Callable[[list[Any]], Awaitable[Sequence[Any]]]
    ) -> Batcher[Any, Any]:
        if not isinstance(key[0], str):
            raise InvalidArgumentError(f"board must be text, not {type(key[0]).__name__}")
        if len(self._batchers) % _MAX_IDLE_BATCHERS == 0:
            for idle in [other for other, batcher in self._batchers.items() if batcher.idle]:
                del self._batchers[idle]
        batcher = self._batchers[key] = Batcher(run, self._timeout_s, self._transport.timeout_error)
        return batcher

    async def _rank_batch(
        self, board: str, mode: Mode, view: View, player_ids: list[str]
    ) -> list[Standing | ShardboardError | None]:
        return (await self.rank_columns(board, player_ids, mode, view)).rows(player_ids)
