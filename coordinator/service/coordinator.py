"""`Coordinator`: every operation, in this process. The gRPC and HTTP servers are built on it."""

import asyncio
import logging
from collections.abc import Awaitable
from contextlib import AsyncExitStack
from functools import partial
from importlib.metadata import version
from types import TracebackType
from typing import Self

from coordinator.base.settings import Settings
from coordinator.base.tasks import supervisor
from coordinator.base.urls import check_credentials_are_quoted
from coordinator.commit import audit, single_events
from coordinator.commit.submissions import parse_events, removal
from coordinator.contests.holdings import Holdings
from coordinator.context import Context
from coordinator.ledger import open_ledger
from coordinator.reads.feeds import Feeds
from coordinator.service import admin, jobs
from coordinator.service.changes import ChangeService
from coordinator.service.contests import Contests
from coordinator.service.creation import CreationService, check_shape
from coordinator.service.leagues import LeagueService
from coordinator.service.players import PlayerService
from coordinator.service.reads import Reads
from coordinator.service.registry import OpenBoard, Registry
from coordinator.service.rewards import RewardService
from coordinator.service.running import Parts
from coordinator.service.several_boards import SeveralBoardsService
from coordinator.service.single_ranks import SingleRanks, can_join
from coordinator.service.views import ViewService
from coordinator.service.windows import WindowService
from coordinator.upkeep.doctor import examine
from coordinator.upkeep.settler import Settler
from coordinator.upkeep.webhooks import Webhooks
from shardboard.coalesce import shared_call
from shardboard.columns import EventColumns, ResultColumns, View
from shardboard.errors import (
    InvalidArgumentError,
    UnavailableError,
)
from shardboard.events import Row
from shardboard.operations import OnProgress
from shardboard.types import (
    Board,
    BoardStatus,
    Finding,
    Layout,
    Mode,
    Rebalance,
    Standing,
    Status,
    SubmitResult,
    Verification,
)
from sharding.capacity import describe_nodes
from sharding.link import Link, RedisUnfitError

log = logging.getLogger(__name__)

_READY_TIMEOUT_S = 10.0


class Coordinator(
    Reads,
    ViewService,
    WindowService,
    PlayerService,
    SeveralBoardsService,
    ChangeService,
    CreationService,
    RewardService,
    LeagueService,
):
    """Use it as `async with Coordinator(Settings(...)) as coordinator`. Any number can share a ledger."""

    def __init__(self, settings: Settings | None = None) -> None:
        self._settings = settings or Settings()
        self._exits = AsyncExitStack()
        self._contests = Contests(lambda: self._started)
        self._single_ranks = SingleRanks(self)
        self._readiness_checks = shared_call(self._check_stores)
        self._unready_because: str | None = None

    async def __aenter__(self) -> Self:
        check_credentials_are_quoted("redis_url", self._settings.redis_url)
        settings = self._settings
        # The parts are closed in reverse order, so each stops before anything that it uses.
        async with AsyncExitStack() as exits:
            tasks = await exits.enter_async_context(supervisor())
            reconnects = tasks.child()
            link = Link(settings.redis_url, settings.redis_timeout_s, partial(reconnects.start, "reconnect"))
            ledger = await open_ledger(settings.ledger_url)
            context = Context(settings, ledger, link, tasks)
            boards, feeds = Registry(context), Feeds(tasks.child(), settings.max_calls)
            holdings = Holdings(context)
            for part in (ledger, link, reconnects, boards, holdings, feeds, self._readiness_checks):
                exits.push_async_callback(part.aclose)
            settler = Settler(context)
            for worker in (settler, Webhooks(context)):
                exits.push_async_callback(worker.aclose)
            holdings.purge_deleted()
            holdings.drop_unneeded_fields()
            self._parts = Parts(context, boards, feeds, holdings, settler)
            self._exits = exits.pop_all()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._parts = None
        await self._exits.aclose()

    @property
    def contests(self) -> Contests:
        return self._contests

    async def check_ready(self) -> None:
        """Raises `UnavailableError` unless the ledger answers, and Redis answers and can run the scripts."""
        await self._readiness_checks.submit(None)

    async def _check_stores(self) -> None:
        """Callers need no key, so they share one check and learn no address."""
        ledger, link = self._context.ledger, self._context.link
        checks = {
            "the ledger": lambda: ledger.read(lambda session: session.board(0)),
            "Redis": link.check_usable,
        }
        for store, check in checks.items():
            try:
                async with asyncio.timeout(_READY_TIMEOUT_S):
                    await check()
            except (UnavailableError, TimeoutError) as fault:
                problem = fault.problem if isinstance(fault, RedisUnfitError) else "does not answer"
                reason = f"{store} {problem}"
                if reason != self._unready_because:
                    log.warning("not ready", extra={"reason": reason, "cause": str(fault) or "timed out"})
                self._unready_because = reason
                raise UnavailableError(reason) from None
        if self._unready_because:
            log.info("ready again")
        self._unready_because = None

    async def status(self) -> Status:
        return Status(
            version=version("shardboard"),
            ledger=self._context.ledger.kind,
            boards=len(await self.list_boards()),
            nodes=tuple(await describe_nodes(self._context.link)),
        )

    async def doctor(self) -> list[Finding]:
        return await examine(self._context)

    async def get_board(self, board: str) -> Board:
        return (await self._boards.use(board, lambda b: b.projection.refresh())).describe()

    async def list_boards(self) -> list[Board]:
        states = await self._context.ledger.read(lambda session: session.boards())
        boards = (state.describe() for state in states if not (state.deleted or state.view))
        return sorted(boards, key=lambda board: board.name)

    async def delete_board(self, board: str) -> Board:
        return await self._boards.use(board, lambda b: admin.delete(b, audit.entry("delete")))

    async def board_status(self, board: str) -> BoardStatus:
        return await self._boards.use(board, lambda b: admin.board_status(self._context, b))

    async def submit_columns(self, board: str, events: EventColumns) -> ResultColumns:
        result = await self._boards.use(board, lambda b: b.writer.submit(parse_events(b.rules, events)))
        if events.standing:
            await self._add_standings(board, events, result)
        return result

    async def _submit_row(self, board: str, row: Row) -> SubmitResult:
        alone = super()._submit_row

        def submit(b: OpenBoard) -> Awaitable[SubmitResult]:
            return b.writer.submit_single(row) if single_events.can_join(b.rules, row) else alone(board, row)

        return await self._boards.use(board, submit)

    async def _rank_rows(self, board: str, ids: list[str], mode: Mode, view: View) -> list[Standing | None]:
        if len(ids) == 1 and can_join(board, mode, view):
            return [await self._single_ranks.rank(board, ids[0], mode, view)]
        return await super()._rank_rows(board, ids, mode, view)

    async def remove(self, board: str, player_id: str) -> bool:
        result = await self._boards.use(board, lambda b: b.writer.submit(removal(player_id)))
        return not result.scoreless

    async def verify(self, board: str, *, on_progress: OnProgress = None) -> Verification:
        return await self._boards.use(
            board, lambda b: jobs.verify(self._context, self._boards, b, on_progress)
        )

    async def rebuild(self, board: str, *, in_place: bool = False, on_progress: OnProgress = None) -> Board:
        async def rebuild(b: OpenBoard) -> Board:
            await admin.record(b, audit.entry("rebuild"), "in place" if in_place else "")
            return await jobs.rebuild(self._context, self._boards, b, on_progress, in_place=in_place)

        return await self._boards.use(board, rebuild)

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

        async def reshard(b: OpenBoard) -> Board:
            now = (await b.projection.refresh()).active
            wanted = now.layout if layout is None else layout, now.shards if shards is None else shards
            check_shape(*wanted)
            await admin.record(b, audit.entry("reshard"), "{} with {} shards".format(*wanted))
            return await jobs.reshard(self._context, self._boards, b, wanted, on_progress)

        return await self._boards.use(board, reshard)

    async def rebalance(
        self, board: str, *, dry_run: bool = False, on_progress: OnProgress = None
    ) -> Rebalance:
        async def rebalance(b: OpenBoard) -> Rebalance:
            if not dry_run and (await b.projection.refresh()).active.layout == "range":
                await admin.record(b, audit.entry("rebalance"))
            return await admin.rebalance(self._context, b, dry_run=dry_run, on_progress=on_progress)

        return await self._boards.use(board, rebalance)
