"""What callers learn about the settlements of closed windows."""

from datetime import datetime

from msgspec import Struct

from shardboard.types import Number, Score


class SettledTier(Struct, frozen=True, kw_only=True):
    name: str
    max_rank: int | None
    max_percent: Number | None
    players: int


class WindowSettlement(Struct, frozen=True, kw_only=True):
    """A closed window's frozen standings, cut into tiers. Its counts stay as they are after an erasure."""

    window: str
    revision: int
    """From 1. The highest is the one in force."""
    total: int
    tiers: tuple[SettledTier, ...]
    changed: int
    """How many players have another tier than in the revision before. 0 in the first."""
    settled_at: datetime


class SettlementPage(Struct, frozen=True, kw_only=True):
    settlements: tuple[WindowSettlement, ...]
    next_cursor: str | None


class Reward(Struct, frozen=True, gc=False):
    """A player's place in one revision of a settlement. `tier` is null below the last one."""

    player_id: str
    score: Score
    rank: int
    tier: str | None
    revision: int


class RewardPage(Struct, frozen=True, kw_only=True):
    """Rewards in rank order. `next_cursor` stays in this revision, and never expires."""

    window: str
    revision: int
    rewards: tuple[Reward, ...]
    next_cursor: str | None


class TierChange(Struct, frozen=True, gc=False):
    """A tier is null for a player who was below the last one, or not in the standings."""

    player_id: str
    old_tier: str | None
    new_tier: str | None


class TierChangePage(Struct, frozen=True, kw_only=True):
    """Who has another tier in `revision` than in the one before, by player id."""

    window: str
    revision: int
    changes: tuple[TierChange, ...]
    next_cursor: str | None
