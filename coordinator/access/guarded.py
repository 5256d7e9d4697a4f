"""The operations as one API key may use them. Each is abstract in `Operations`, so none can be forgotten."""

from collections.abc import AsyncGenerator, Iterable, Mapping
from contextlib import aclosing
from typing import Any

from msgspec.structs import replace

from coordinator.access.keyring import Keyring
from coordinator.access.keys import ApiKey, Scope
from coordinator.base.actor import ACTOR
from coordinator.contests.guarded import GuardedContests
from shardboard.columns import ALL_TIME, EventColumns, ResultColumns, StandingColumns, View
from shardboard.errors import PermissionDeniedError
from shardboard.limits import MAX_BATCH
from shardboard.operations import Operations
from shardboard.player_types import Action, History
from shardboard.types import (
    Board,
    BoardStatus,
    Bounds,
    Entry,
    Finding,
    Mode,
    Number,
    Page,
    Profile,
    Rebalance,
    ScoreStanding,
    Standing,
    Status,
    Verification,
)
from shardboard.view_types import Distribution, Friends, Segment, Window


class Guarded(Operations):
    """The key is looked up for each operation, so revoking it also stops a stream that is open."""

    def __init__(self, operations: Operations, keyring: Keyring, digest: str) -> None:
        self._operations = operations
        self._keyring = keyring
        self._digest = digest

    def _permit(self, scope: Scope | None, board: str | None) -> ApiKey:
        """No `scope` is any scope. No `board` is the whole deployment."""
        key = self._keyring.key(self._digest)
        if scope and scope not in key.scopes:
            raise PermissionDeniedError(f"the key {key.name!r} lacks the scope {scope}")
        if key.boards is not None and board not in key.boards:
            raise PermissionDeniedError(f"the key {key.name!r} is only for the boards it names")
        return key

    def _admit(self, scope: Scope | None, board: str | None, items: int = 1, most: int = MAX_BATCH) -> ApiKey:
        key = self._permit(scope, board)
        self._keyring.charge(key, min(max(items, 1), most))
        if scope == "admin":
            ACTOR.set(key.name)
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

    async def rank(self, board: str, player_id: str, **options: Any) -> Standing | None:
        operations = self._with("read", board, 1 + 2 * (options.get("around") or 0))
        return await operations.rank(board, player_id, **options)

    async def rank_columns(
        self, board: str, player_ids: list[str], mode: Mode, view: View = ALL_TIME
    ) -> StandingColumns:
        return await self._with("read", board, len(player_ids)).rank_columns(board, player_ids, mode, view)

    async def rank_for_score(self, board: str, score: Number, **options: Any) -> ScoreStanding:
        return await self._with("read", board).rank_for_score(board, score, **options)

    async def score_for_rank(
        self, board: str, rank: int | None = None, **options: Any
    ) -> ScoreStanding | None:
        return await self._with("read", board).score_for_rank(board, rank, **options)

    async def friends(self, board: str, player_ids: Iterable[str], **options: Any) -> Friends:
        ids = list(player_ids)
        return await self._with("read", board, len(ids)).friends(board, ids, **options)

    async def watch(self, board: str, limit: int = 10, **options: Any) -> AsyncGenerator[Page, None]:
        async with aclosing(self._with("read", board, limit).watch(board, limit, **options)) as pages:
            async for page in pages:
                self._permit("read", board)
                yield page

    async def distribution(self, board: str, buckets: int = 40, **options: Any) -> Distribution:
        return await self._with("read", board, buckets).distribution(board, buckets, **options)

    async def list_windows(self, board: str) -> list[Window]:
        return await self._with("read", board).list_windows(board)

    async def list_segments(self, board: str, **options: Any) -> list[Segment]:
        return await self._with("read", board, options.get("limit", 1_000)).list_segments(board, **options)

    async def get_profiles(self, board: str, player_ids: Iterable[str]) -> dict[str, Profile]:
        ids = list(player_ids)
        return await self._with("read", board, len(ids)).get_profiles(board, ids)

    async def set_profiles(self, board: str, profiles: Mapping[str, Profile]) -> None:
        await self._with("write", board, len(profiles)).set_profiles(board, profiles)

    async def submit_columns(self, board: str, events: EventColumns) -> ResultColumns:
        if events.backfill and "admin" not in self._keyring.key(self._digest).scopes:
            raise PermissionDeniedError("a backfill changes final standings, so it needs the scope admin")
        operations = self._with("admin" if events.backfill else "write", board, len(events.player_ids))
        return await operations.submit_columns(board, events)

    async def remove(self, board: str, player_id: str) -> bool:
        return await self._with("write", board).remove(board, player_id)

    async def create_board(self, name: str, **options: Any) -> Board:
        return await self._with("admin", name).create_board(name, **options)

    async def delete_board(self, board: str) -> Board:
        return await self._with("admin", board).delete_board(board)

    def export(self, board: str, **options: Any) -> AsyncGenerator[list[Entry], None]:
        return self._with("admin", board).export(board, **options)

    async def verify(self, board: str, **options: Any) -> Verification:
        return await self._with("admin", board).verify(board, **options)

    async def rebuild(self, board: str, **options: Any) -> Board:
        return await self._with("admin", board).rebuild(board, **options)

    async def reshard(self, board: str, **options: Any) -> Board:
        return await self._with("admin", board).reshard(board, **options)

    async def rebalance(self, board: str, **options: Any) -> Rebalance:
        return await self._with("admin", board).rebalance(board, **options)

    async def start_season(self, board: str, name: str) -> Board:
        return await self._with("admin", board).start_season(board, name)

    async def set_bounds(self, board: str, bounds: Bounds) -> Board:
        return await self._with("admin", board).set_bounds(board, bounds)

    async def ban(self, board: str, player_id: str, **options: Any) -> bool:
        return await self._with("admin", board).ban(board, player_id, **options)

    async def unban(self, board: str, player_id: str, **options: Any) -> bool:
        return await self._with("admin", board).unban(board, player_id, **options)

    async def correct(self, board: str, player_id: str, score: Number, **options: Any) -> bool:
        return await self._with("admin", board).correct(board, player_id, score, **options)

    async def erase(self, board: str, player_id: str, **options: Any) -> bool:
        return await self._with("admin", board).erase(board, player_id, **options)

    async def history(self, board: str, player_id: str, limit: int = 100) -> History:
        return await self._with("admin", board).history(board, player_id, limit)

    async def list_actions(self, board: str, **options: Any) -> list[Action]:
        return await self._with("admin", board).list_actions(board, **options)

    async def status(self) -> Status:
        return await self._with("admin", None).status()

    async def doctor(self) -> list[Finding]:
        return await self._with("admin", None).doctor()
