"""`Coordinator`'s operations on the settlements of closed windows."""

import asyncio
from collections.abc import Callable, Iterable
from typing import TypeVar

from coordinator.base import clock
from coordinator.commit import audit, settlements
from coordinator.ledger import LeaseRecord, Session
from coordinator.model.rules import check_count
from coordinator.model.settlements import SettlementKey, SettlementRecord
from coordinator.model.state import existing
from coordinator.model.tiers import tier_limits
from coordinator.reads.rewards import Paging, SettlementReader, full_name
from coordinator.service.registry import OpenBoard
from coordinator.service.running import Running
from coordinator.upkeep.settler import lease_name
from shardboard import limits
from shardboard.errors import UnavailableError
from shardboard.events import check_id, check_text
from shardboard.operations import OnProgress
from shardboard.reward_types import Reward, RewardPage, SettlementPage, TierChangePage, WindowSettlement
from shardboard.types import Progress, Tier

T = TypeVar("T")

_POLL_S = 0.1


class RewardService(Running):
    async def settle(
        self,
        board: str,
        window: str,
        tiers: Iterable[Tier],
        *,
        supersedes: int | None = None,
        reason: str = "",
        on_progress: OnProgress = None,
    ) -> WindowSettlement:
        _check_names(window, None)
        if supersedes is not None:
            check_count("supersedes", supersedes, 1, limits.MAX_REVISION - 1)
        checked_tiers, entry = tier_limits(tiers), audit.entry("settle", reason)

        async def settle(b: OpenBoard) -> WindowSettlement:
            def request(session: Session) -> SettlementRecord:
                state = existing(session.board_record(board_id))
                asked = settlements.Request(
                    full_name(session, state, window), checked_tiers, supersedes or 0, entry
                )
                return settlements.request(session, state, asked, clock.now())

            board_id = b.projection.state.id
            record = await self._context.ledger.write(request, board_id)
            return (record if record.outcome else await self._until_made(record.key, on_progress)).describe()

        return await self._boards.use(board, settle)

    async def _until_made(self, key: SettlementKey, on_progress: OnProgress) -> SettlementRecord:
        """Any coordinator may do the work, so this only prompts it and watches the ledger."""

        def look(session: Session) -> tuple[SettlementRecord | None, list[LeaseRecord]]:
            existing(session.board(key.board))
            return session.settlements.get(key), session.leases(key.board)

        while True:
            self._started.settler.start(key)
            await asyncio.sleep(_POLL_S)
            record, leases = await self._context.ledger.read(look)
            if not (record and record.tiers):
                raise UnavailableError("the ledger was restored to before this call: settle again")
            if record.outcome:
                return record
            for lease in leases:
                if on_progress and lease.name == lease_name(key) and lease.total:
                    on_progress(Progress(job=lease.job, done=lease.done, total=lease.total))

    async def list_settlements(
        self, board: str, *, window: str | None = None, cursor: str | None = None, limit: int = 100
    ) -> SettlementPage:
        if window is not None:
            _check_names(window, None)
        paging = _paging(cursor, limit)
        return await self._read_settled(board, lambda reader: reader.settlements(window, paging))

    async def reward(
        self, board: str, player_id: str, window: str, *, revision: int | None = None
    ) -> Reward | None:
        check_id(player_id)
        _check_names(window, revision)
        return await self._read_settled(board, lambda reader: reader.reward(player_id, window, revision))

    async def list_rewards(
        self,
        board: str,
        window: str,
        *,
        tier: str | None = None,
        revision: int | None = None,
        cursor: str | None = None,
        limit: int = 100,
    ) -> RewardPage:
        _check_names(window, revision)
        if tier is not None:
            check_text(tier, "tier", 1, limits.MAX_TIER_NAME_BYTES)
        paging = _paging(cursor, limit)
        return await self._read_settled(board, lambda reader: reader.rewards(window, revision, tier, paging))

    async def list_tier_changes(
        self,
        board: str,
        window: str,
        *,
        revision: int | None = None,
        cursor: str | None = None,
        limit: int = 100,
    ) -> TierChangePage:
        _check_names(window, revision)
        paging = _paging(cursor, limit)
        return await self._read_settled(board, lambda reader: reader.changes(window, revision, paging))

    async def _read_settled(self, board: str, read: Callable[[SettlementReader], T]) -> T:
        return await self._in_ledger(
            board, lambda s, board_id: read(SettlementReader(s, existing(s.board(board_id))))
        )


def _check_names(window: str, revision: int | None) -> None:
    check_text(window, "window", 1, limits.MAX_ID_BYTES)
    if revision is not None:
        check_count("revision", revision, 1, limits.MAX_REVISION)


def _paging(cursor: str | None, limit: int) -> Paging:
    check_count("limit", limit, 1, limits.MAX_PAGE)
    return Paging(cursor, limit)
