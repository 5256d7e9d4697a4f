"""The operations as one API key may use them, by the scope and the cost that each declares."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from math import ceil
from typing import Any

from msgspec.structs import replace

from coordinator.api.access.keyring import Keyring
from coordinator.api.access.keys import ApiKey
from coordinator.base.actor import ACTOR
from shardboard.columns import EventColumns, ResultColumns
from shardboard.errors import PermissionDeniedError
from shardboard.events import Row
from shardboard.operations import Operations
from shardboard.operations.contests import ContestOperations
from shardboard.operations.declaration import Arguments, Operation, Scope, declaration_of, fill_in
from shardboard.operations.several_boards import checked_views
from shardboard.types import Board, BoardStatus, Mode, Page, Standing, SubmitResult
from shardboard.view_types import BoardView

_DEPOSIT_S = 0.05
"""Small enough not to hold up a key's other calls. Yet only about 20 large listings can start at once."""


class _Guard:
    """The key is looked up for each operation, so revoking it also stops a stream that is open."""

    def __init__(self, operations: Any, keyring: Keyring, digest: str) -> None:
        self._operations = operations
        self._keyring = keyring
        self._digest = digest

    def _permit(self, scope: Scope | None, board: str | None) -> ApiKey:
        """With no `scope` any key will do. With no `board` the key must be for all boards."""
        key = self._keyring.key(self._digest)
        if scope and scope not in key.scopes:
            raise PermissionDeniedError(f"the key {key.name!r} lacks the scope {scope}")
        if key.boards is not None and board not in key.boards:
            raise PermissionDeniedError(f"the key {key.name!r} is only for the boards it names")
        return key

    def _admit(self, operation: Operation, arguments: Arguments) -> ApiKey:
        named = arguments.get(operation.board_argument)
        for board in (named or [None]) if isinstance(named, dict) else [named]:
            key = self._permit(operation.scope, board)
        self._keyring.charge(key, _advance(operation, arguments, key))
        if operation.scope in ("admin", "consume"):
            ACTOR.set(key.name)
        return key


def _advance(operation: Operation, arguments: Arguments, key: ApiKey) -> int:
    """The items that a call is charged before it runs. For a listing, that is only a deposit."""
    items = min(max(operation.cost(**arguments) if operation.cost else 1, 1), operation.max_cost)
    return min(items, ceil(key.rate_per_s * _DEPOSIT_S)) if operation.returned and key.rate_per_s else items


def _guarded_method(operation: Operation) -> Callable[..., Any]:
    name, bind, returned = operation.name, operation.signature.bind, operation.returned

    def method(self: _Guard, /, *args: Any, **kwargs: Any) -> Any:
        self._admit(operation, bind(args, kwargs))
        return getattr(self._operations, name)(*args, **kwargs)

    if returned is None:
        return method

    async def listing(self: _Guard, /, *args: Any, **kwargs: Any) -> Any:
        key = self._admit(operation, arguments := bind(args, kwargs))
        result = await getattr(self._operations, name)(*args, **kwargs)
        if key.rate_per_s:
            self._keyring.adjust(key, max(returned(result), 1) - _advance(operation, arguments, key))
        return result

    return listing


@fill_in(_guarded_method)
class GuardedContests(_Guard, ContestOperations):
    """These name no board, so a key for some boards is refused, even if one has the match's name."""

    def _admit(self, operation: Operation, arguments: Arguments) -> ApiKey:
        key = super()._admit(operation, arguments)
        ACTOR.set(key.name)  # Setting a contest's limits is recorded, though it needs only the scope write.
        return key


_BOARD_STATUS = declaration_of(Operations.board_status)
_WATCH = declaration_of(Operations.watch)
_SUBMIT = declaration_of(Operations.submit_columns)
_BACKFILL = _SUBMIT._replace(scope="admin")
_LAGGED = _SUBMIT._replace(scope="consume")


@fill_in(_guarded_method)
class Guarded(_Guard, Operations):
    """Only the operations with a rule of their own are written out."""

    _operations: Operations

    @property
    def contests(self) -> GuardedContests:
        return GuardedContests(self._operations.contests, self._keyring, self._digest)

    async def list_boards(self) -> list[Board]:
        """A key sees only its own boards."""
        key = self._keyring.key(self._digest)
        self._keyring.charge(key, 1)
        return [b for b in await self._operations.list_boards() if key.boards is None or b.name in key.boards]

    async def board_status(self, board: str) -> BoardStatus:
        """Only an admin learns where Redis is."""
        key = self._admit(_BOARD_STATUS, {"board": board})
        status = await self._operations.board_status(board)
        if "admin" in key.scopes:
            return status
        return replace(status, shards=tuple(replace(shard, node="") for shard in status.shards))

    async def rank_on_boards(
        self, player_id: str, views: Sequence[BoardView], *, mode: Mode = "auto"
    ) -> list[Standing | None]:
        """It is charged as a whole. View by view, a call with more views than the rate could never pass."""
        for view in checked_views(views):
            self._permit("read", view.board)
        self._keyring.charge(self._keyring.key(self._digest), len(views) or 1)
        return await self._operations.rank_on_boards(player_id, views, mode=mode)

    async def watch(self, board: str, limit: int = 10, **options: Any) -> AsyncGenerator[Page, None]:
        """The key is checked again for each page."""
        self._admit(_WATCH, {"board": board, "limit": limit})
        async with aclosing(self._operations.watch(board, limit, **options)) as pages:
            async for page in pages:
                self._permit(_WATCH.scope, board)
                yield page

    async def submit_columns(self, board: str, events: EventColumns) -> ResultColumns:
        if events.backfill and "admin" not in self._keyring.key(self._digest).scopes:
            raise PermissionDeniedError("a backfill changes final standings, so it needs the scope admin")
        operation = _BACKFILL if events.backfill else _SUBMIT
        if events.lagged:  # An admin could send the same events as a backfill.
            operation = _BACKFILL if "admin" in self._keyring.key(self._digest).scopes else _LAGGED
        self._admit(operation, {"board": board, "events": events})
        return await self._operations.submit_columns(board, events)

    async def _submit_row(self, board: str, row: Row) -> SubmitResult:
        """Charged as `submit_columns` would be, and passed on as it is, so that it can join others."""
        *_, with_standing = row
        self._keyring.charge(self._permit(_SUBMIT.scope, board), 1 + with_standing)
        return await self._operations._submit_row(board, row)
