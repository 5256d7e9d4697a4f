"""The operations that settle closed windows, and read who won what."""

from abc import ABC
from collections.abc import Iterable
from typing import Annotated, TypeAlias

from shardboard.operations.arguments import BOARD, PLAYER, Limit, PlayerId, about
from shardboard.operations.declaration import OnProgress, Route, operation
from shardboard.operations.players import Reason
from shardboard.reward_types import Reward, RewardPage, SettlementPage, TierChangePage, WindowSettlement
from shardboard.types import Tier

_ABSENT = "player", "player {player_id!r} is not in the settlement of {window}"

ClosedWindow: TypeAlias = Annotated[str, about("A closed window, such as `weekly:2026-W41`.")]
Revision: TypeAlias = Annotated[int | None, about("The latest if left out.")]
Cursor: TypeAlias = Annotated[str | None, about("The `next_cursor` of the page before.")]


class RewardOperations(ABC):
    @operation("admin", "SettleWindow", Route("POST", f"{BOARD}/settlements", null_is_default=True))
    async def settle(
        self,
        board: str,
        window: ClosedWindow,
        tiers: Annotated[Iterable[Tier], about("Best first.")],
        *,
        supersedes: Annotated[int | None, about("The revision to replace with a new one.")] = None,
        reason: Reason = "",
        on_progress: OnProgress = None,
    ) -> WindowSettlement:
        """Freezes a closed window's standings, and cuts them into tiers.

        It is safe to repeat: the same tiers give the same settlement. The work goes on if the caller leaves.
        """

    @operation(
        "read",
        "ListSettlements",
        Route("GET", f"{BOARD}/settlements"),
        cost=lambda limit, **_: limit,
        returned=lambda page: len(page.settlements),
    )
    async def list_settlements(
        self,
        board: str,
        *,
        window: Annotated[str | None, about("Only the revisions of this window.")] = None,
        cursor: Cursor = None,
        limit: Limit = 100,
    ) -> SettlementPage:
        """A board's settlements with all their revisions, newest first."""

    @operation("read", "GetReward", Route("GET", f"{PLAYER}/reward", not_found=_ABSENT))
    async def reward(
        self, board: str, player_id: PlayerId, window: ClosedWindow, *, revision: Revision = None
    ) -> Reward | None:
        """A player's rank, score and tier in a settlement. It is None if they are not in its standings."""

    @operation(
        "read",
        "ListRewards",
        Route("GET", f"{BOARD}/rewards"),
        cost=lambda limit, **_: limit,
        returned=lambda page: len(page.rewards),
    )
    async def list_rewards(
        self,
        board: str,
        window: ClosedWindow,
        *,
        tier: Annotated[str | None, about("Every tier if left out.")] = None,
        revision: Revision = None,
        cursor: Cursor = None,
        limit: Limit = 100,
    ) -> RewardPage:
        """The players in a tier of a settlement, best first. A stored cursor resumes a payout at any time."""

    @operation(
        "read",
        "ListTierChanges",
        Route("GET", f"{BOARD}/tier-changes"),
        cost=lambda limit, **_: limit,
        returned=lambda page: len(page.changes),
    )
    async def list_tier_changes(
        self,
        board: str,
        window: ClosedWindow,
        *,
        revision: Revision = None,
        cursor: Cursor = None,
        limit: Limit = 100,
    ) -> TierChangePage:
        """The players whose tier differs between a revision of a settlement and the one before."""
