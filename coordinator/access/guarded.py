"""The operations as one API key may use them. Each is abstract in `Operations`, so none can be forgotten."""

from collections.abc import AsyncGenerator
from typing import Any

from msgspec.structs import replace

from coordinator.access.keyring import Keyring
from coordinator.access.keys import ApiKey, Scope
from coordinator.contests.guarded import GuardedContests
from shardboard.columns import EventColumns, ResultColumns, StandingColumns
from shardboard.errors import PermissionDeniedError
from shardboard.limits import MAX_BATCH
from shardboard.operations import Operations
from shardboard.types import (
    Board,
    BoardStatus,
    Entry,
    Finding,
    Mode,
    Number,
    Page,
    Rebalance,
    ScoreStanding,
    Standing,
    Status,
    Verification,
)


class Guarded(Operations):
    """The key is looked up for each operation, so revoking it also stops a stream that is open."""

    def __init__(self, operations: Operations, keyring: Keyring, digest: str) -> None:
        self._operations = operations
        self._keyring = keyring
        self._digest = digest

    def _admit(self, scope: Scope | None, board: str | None, items: int = 1, most: int = MAX_BATCH) -> ApiKey:
        """No `scope` is any scope. No `board` is the whole deployment."""
        key = self._keyring.key(self._digest)
        if scope and scope not in key.scopes:
            raise PermissionDeniedError(f"the key {key.name!r} lacks the scope {scope}")
        if key.boards is not None and board not in key.boards:
            raise PermissionDeniedError(f"the key {key.name!r} is only for the boards it names")
        self._keyring.charge(key, min(max(items, 1), most))
        return key

    def _with(self, scope: Scope | None, board: str | None, items: int = 1) -> Operations:
        self._admit(scope, board, items)
        return self._operations

    @property
    def contests(self) -> GuardedContests:
        return GuardedContests(self._operations.contests, self._admit)

    async def list_boards(self) -> list[Board]:
        key = self._keyring.key(self._digest)
        self._keyring.charge(key, 1)
        return [b for b in await self._operations.list_boards() if key.boards is None or b.name in key.boards]

    async def get_board(self, board: str) -> Board:
        return await self._with(None, board).get_board(board)

    async def board_status(self, board: str) -> BoardStatus:
        key = self._admit(None, board)
        status = await self._operations.board_status(board)
        if "admin" in key.scopes:
            return status
        return replace(status, shards=tuple(replace(shard, node="") for shard in status.shards))

    async def top(self, board: str, limit: int = 10, **options: Any) -> Page:
        return await self._with("read", board, limit).top(board, limit, **options)

    async def rank(
        self, board: str, player_id: str, *, mode: Mode = "auto", around: int | None = None
    ) -> Standing | None:
        operations = self._with("read", board, 1 + 2 * (around or 0))
        return await operations.rank(board, player_id, mode=mode, around=around)

    async def rank_columns(self, board: str, player_ids: list[str], mode: Mode) -> StandingColumns:
        return await self._with("read", board, len(player_ids)).rank_columns(board, player_ids, mode)

    async def rank_for_score(self, board: str, score: Number, **options: Any) -> ScoreStanding:
        return await self._with("read", board).rank_for_score(board, score, **options)

    async def score_for_rank(
        self, board: str, rank: int | None = None, **options: Any
    ) -> ScoreStanding | None:
        return await self._with("read", board).score_for_rank(board, rank, **options)

    async def submit_columns(self, board: str, events: EventColumns) -> ResultColumns:
        return await self._with("write", board, len(events.player_ids)).submit_columns(board, events)

    async def remove(self, board: str, player_id: str) -> bool:
        return await self._with("write", board).remove(board, player_id)

    async def create_board(self, name: str, **options: Any) -> Board:
        return await self._with("admin", name).create_board(name, **options)

    async def delete_board(self, board: str) -> Board:
        return await self._with("admin", board).delete_board(board)

    def export(self, board: str) -> AsyncGenerator[list[Entry], None]:
        return self._with("admin", board).export(board)

    async def verify(self, board: str, **options: Any) -> Verification:
        return await self._with("admin", board).verify(board, **options)

    async def rebuild(self, board: str, **options: Any) -> Board:
        return await self._with("admin", board).rebuild(board, **options)

    async def reshard(self, board: str, **options: Any) -> Board:
        return await self._with("admin", board).reshard(board, **options)

    async def rebalance(self, board: str, **options: Any) -> Rebalance:
        return await self._with("admin", board).rebalance(board, **options)

    async def status(self) -> Status:
        return await self._with("admin", None).status()

    async def doctor(self) -> list[Finding]:
        return await self._with("admin", None).doctor()
