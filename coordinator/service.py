"""`Coordinator`: every operation, in this process. The gRPC and HTTP servers are built on it."""

import asyncio
import secrets
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, suppress
from datetime import datetime
from importlib.metadata import version
from time import time
from types import TracebackType
from typing import Self

from msgspec.structs import replace

from coordinator import admin, scores
from coordinator.contests.service import Contests
from coordinator.context import Context
from coordinator.doctor import examine
from coordinator.ledger import Session, open_ledger
from coordinator.pager import BeyondHorizonError
from coordinator.registry import OpenBoard, Registry
from coordinator.rules import check_choice, check_count, check_name, new_rules
from coordinator.settings import Settings
from coordinator.state import BoardState
from coordinator.submissions import check_batch_size, parse_events, removal
from coordinator.urls import check_credentials_are_quoted
from coordinator.verifier import Verifier
from shardboard import limits
from shardboard.coalesce import shared_call
from shardboard.columns import EventColumns, ResultColumns, StandingColumns
from shardboard.errors import (
    AlreadyExistsError,
    FailedPreconditionError,
    InvalidArgumentError,
    ResourceExhaustedError,
    UnavailableError,
)
from shardboard.events import check_id, checked_ids
from shardboard.operations import OnProgress, Operations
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
    Ties,
    Verification,
)
from sharding.capacity import describe_nodes
from sharding.generation import new_generation
from sharding.link import Link

_READY_TIMEOUT_S = 10.0
_MAX_RANK = 2**53
_MAX_EXPORTS = 4
_EXPORT_CHUNK = 5_000


class Coordinator(Operations):
    """Use it as `async with Coordinator(Settings(...)) as coordinator`. Any number can share a ledger."""

    def __init__(self, settings: Settings | None = None) -> None:
        self._settings = settings or Settings()
        self._exits = AsyncExitStack()
        self._parts: tuple[Context, Registry] | None = None
        self._contests = Contests(self._settings, lambda: self._context.ledger)
        self._exports = 0
        self._readiness_checks = shared_call(self._check_stores)

    async def __aenter__(self) -> Self:
        check_credentials_are_quoted("redis_url", self._settings.redis_url)
        link = Link(self._settings.redis_url, self._settings.redis_timeout_s)
        context = Context(self._settings, await open_ledger(self._settings.ledger_url), link)
        self._parts = context, Registry(context)
        for part in (context.ledger, link, self._boards, self._contests, self._readiness_checks):
            self._exits.push_async_callback(part.aclose)
        self._contests.start()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._parts = None
        await self._exits.aclose()

    @property
    def _started(self) -> tuple[Context, Registry]:
        if self._parts is None:
            raise FailedPreconditionError("the coordinator is not running: use it in `async with`")
        return self._parts

    @property
    def _context(self) -> Context:
        return self._started[0]

    @property
    def _boards(self) -> Registry:
        return self._started[1]

    @property
    def contests(self) -> Contests:
        return self._contests

    async def check_ready(self) -> None:
        """Raises `UnavailableError` unless both the ledger and Redis answer."""
        await self._readiness_checks.submit(None)

    async def _check_stores(self) -> None:
        """Callers need no key, so they share one check and learn no address."""
        _, ledger, link = self._context
        checks = {"the ledger": lambda: ledger.read(lambda session: session.board(0)), "Redis": link.discover}
        for store, check in checks.items():
            try:
                async with asyncio.timeout(_READY_TIMEOUT_S):
                    await check()
            except (UnavailableError, TimeoutError):
                raise UnavailableError(f"{store} does not answer") from None

    async def status(self) -> Status:
        return Status(
            version=version("shardboard"),
            ledger=self._context.ledger.kind,
            boards=len(await self.list_boards()),
            nodes=tuple(await describe_nodes(self._context.link)),
        )

    async def doctor(self) -> list[Finding]:
        return await examine(self._context)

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
        check_name(name)
        _check_shape(layout, shards)
        rules = new_rules(
            order=order,
            keep=keep,
            ties=ties,
            subscore_order=subscore_order,
            decimals=decimals,
            max_score=max_score,
            epoch=epoch,
            exact_top=exact_top,
            now=int(time()),
        )
        active = new_generation(layout, shards, exact_top, await self._context.link.slots_by_primary())

        def insert(session: Session) -> BoardState:
            board_id = session.reserve_board(name)
            if board_id is None:
                raise AlreadyExistsError(f"there is a board named {name!r} already")
            secret, heads = secrets.token_bytes(16), (0,) * shards
            state = BoardState(
                id=board_id, name=name, rules=rules, cursor_secret=secret, active=active, heads=heads
            )
            session.save_board(state)
            return state

        state = await self._context.ledger.write(insert)
        # Its upkeep builds the empty shards. With Redis away the board exists all the same.
        with suppress(UnavailableError):
            await self._boards.use(name, lambda b: b.projection.read(lambda layout: layout.ready_states()))
        return state.describe()

    async def get_board(self, board: str) -> Board:
        return (await self._state(board)).describe()

    async def _state(self, board: str) -> BoardState:
        return await self._boards.use(board, lambda b: b.projection.refresh())

    async def list_boards(self) -> list[Board]:
        states = await self._context.ledger.read(lambda session: session.boards())
        return sorted((state.describe() for state in states if not state.deleted), key=lambda b: b.name)

    async def delete_board(self, board: str) -> Board:
        return await self._boards.use(board, admin.delete)

    async def board_status(self, board: str) -> BoardStatus:
        return await self._boards.use(board, lambda b: admin.board_status(self._context, b))

    async def submit_columns(self, board: str, events: EventColumns) -> ResultColumns:
        return await self._boards.use(board, lambda b: b.writer.submit(parse_events(b.rules, events)))

    async def remove(self, board: str, player_id: str) -> bool:
        result = await self._boards.use(board, lambda b: b.writer.submit(removal(player_id)))
        return not result.scoreless

    async def top(
        self,
        board: str,
        limit: int = 10,
        *,
        cursor: str | None = None,
        from_rank: int | None = None,
        fresh: bool = False,
    ) -> Page:
        check_count("limit", limit, 1, limits.MAX_PAGE)
        if cursor is not None and from_rank is not None:
            raise InvalidArgumentError("give a cursor or from_rank, not both")
        if cursor is not None:
            return await self._boards.use(board, lambda b: b.pager.from_cursor(cursor, limit))
        if from_rank is not None:
            check_count("from_rank", from_rank, 1, _MAX_RANK)
            return await self._boards.use(board, lambda b: b.pager.from_rank(from_rank, limit))
        return await self._boards.use(board, lambda b: b.pager.top(limit, fresh=fresh))

    async def rank(
        self, board: str, player_id: str, *, mode: Mode = "auto", around: int | None = None
    ) -> Standing | None:
        check_id(player_id)
        check_choice("mode", mode, Mode)
        if around is None:
            return (await self.ranks(board, [player_id], mode=mode))[0]
        check_count("around", around, 0, limits.MAX_AROUND)
        try:
            return await self._boards.use(board, lambda b: b.pager.around(player_id, around))
        except BeyondHorizonError:
            standing = await self.rank(board, player_id, mode="exact")
            return standing and replace(standing, exact=False, neighbours=())

    async def rank_columns(self, board: str, player_ids: list[str], mode: Mode) -> StandingColumns:
        check_choice("mode", mode, Mode)
        check_batch_size(len(player_ids))
        players = checked_ids(player_ids)
        return await self._boards.use(board, lambda b: b.ranker.rank_players(players, mode))

    async def rank_for_score(self, board: str, score: Number, *, mode: Mode = "auto") -> ScoreStanding:
        check_choice("mode", mode, Mode)
        return await self._boards.use(board, lambda b: scores.rank_for_score(b, score, mode))

    async def score_for_rank(
        self, board: str, rank: int | None = None, *, top_percent: Number | None = None, mode: Mode = "auto"
    ) -> ScoreStanding | None:
        check_choice("mode", mode, Mode)
        if (rank is None) == (top_percent is None):
            raise InvalidArgumentError("give either a rank or a top_percent")

        async def ask(b: OpenBoard) -> ScoreStanding | None:
            wanted = rank if top_percent is None else await scores.rank_at_percent(b, top_percent)
            check_count("rank", wanted, 1, _MAX_RANK)
            return await scores.score_for_rank(b, wanted or 0, mode)

        return await self._boards.use(board, ask)

    async def export(self, board: str) -> AsyncGenerator[list[Entry], None]:
        state = await self._state(board)
        if self._exports >= _MAX_EXPORTS:
            raise ResourceExhaustedError(f"{_MAX_EXPORTS} exports are running already")
        self._exports += 1
        try:
            async with self._context.ledger.sorted_copy(state.id) as standings:
                row, rank, last_key = 0, 0, None
                while points := await standings.next_points(_EXPORT_CHUNK):
                    ranks = []
                    for key, _ in points:
                        row += 1
                        if key != last_key:
                            rank, last_key = row, key
                        ranks.append(rank)
                    yield state.rules.entries(points, ranks)
        finally:
            self._exports -= 1

    async def verify(self, board: str, *, on_progress: OnProgress = None) -> Verification:
        return await self._boards.use(board, lambda b: Verifier(self._context, b.projection).run(on_progress))

    async def rebuild(self, board: str, *, in_place: bool = False, on_progress: OnProgress = None) -> Board:
        if in_place:
            return await self._boards.use(
                board, lambda b: admin.rebuild_in_place(self._context, b, on_progress)
            )
        now = await self.get_board(board)
        return await self._regenerate(board, now.layout, now.shards, on_progress)

    async def reshard(
        self,
        board: str,
        *,
        layout: Layout | None = None,
        shards: int | None = None,
        on_progress: OnProgress = None,
    ) -> Board:
        if layout is None and shards is None:
            raise InvalidArgumentError("give a layout, a number of shards, or both")
        state = await self._state(board)
        now = state.active.layout, state.active.shards
        wanted = now[0] if layout is None else layout, now[1] if shards is None else shards
        _check_shape(*wanted)
        if wanted == now and not state.building:
            return state.describe()
        return await self._regenerate(board, *wanted, on_progress)

    async def _regenerate(self, board: str, layout: Layout, shards: int, on_progress: OnProgress) -> Board:
        return await self._boards.use(
            board, lambda b: admin.regenerate(self._context, b, layout, shards, on_progress)
        )

    async def rebalance(
        self, board: str, *, dry_run: bool = False, on_progress: OnProgress = None
    ) -> Rebalance:
        return await self._boards.use(
            board, lambda b: admin.rebalance(self._context, b, dry_run=dry_run, on_progress=on_progress)
        )


def _check_shape(layout: Layout, shards: int) -> None:
    check_choice("layout", layout, Layout)
    check_count("shards", shards, 1, limits.MAX_SHARDS)
