"""Reward tiers, and a board's rules for settling its windows unasked, as the ledger records them. Pure."""

from collections.abc import Iterable
from decimal import Decimal
from itertools import pairwise
from typing import TypeVar

from msgspec import Struct

from coordinator.model.calendar import ROLLING, Calendar
from coordinator.model.numbers import PERCENT_DECIMALS, WHOLE_SHARE, parse_share
from coordinator.model.rules import check_count
from shardboard import limits
from shardboard.errors import InvalidArgumentError
from shardboard.events import check_text, number_text
from shardboard.types import RewardRule, Score, Tier

T = TypeVar("T")


class TierLimit(Struct, frozen=True, omit_defaults=True):
    name: str
    max_rank: int | None = None
    max_share: int | None = None
    """Out of `WHOLE_SHARE`."""

    def last_rank(self, total: int) -> int:
        return self.max_rank or total * (self.max_share or 0) // WHOLE_SHARE

    @property
    def max_percent(self) -> Score | None:
        if self.max_share is None:
            return None
        percent = Decimal(self.max_share) / 10**PERCENT_DECIMALS
        return int(percent) if percent == int(percent) else percent

    def describe(self) -> Tier:
        return Tier(name=self.name, max_rank=self.max_rank, max_percent=self.max_percent)


class SettlingRule(Struct, frozen=True):
    kind: str
    """A kind of window, such as weekly."""
    tiers: tuple[TierLimit, ...]
    after_s: int

    def describe(self) -> RewardRule:
        tiers = tuple(tier.describe() for tier in self.tiers)
        return RewardRule(window=self.kind, tiers=tiers, settle_after_s=self.after_s)


def tier_limits(tiers: Iterable[Tier]) -> tuple[TierLimit, ...]:
    found = tuple(map(_tier_limit, _listed(tiers, Tier, "tiers", 1, limits.MAX_TIERS)))
    if len({tier.name for tier in found}) < len(found):
        raise InvalidArgumentError("each tier needs a name of its own")
    for field in ("max_rank", "max_share"):
        for better, worse in pairwise(tier for tier in found if getattr(tier, field)):
            if getattr(worse, field) <= getattr(better, field):
                raise InvalidArgumentError(
                    f"tier {worse.name!r} must reach further than {better.name!r}, since tiers go best first"
                )
    return found


def _tier_limit(tier: Tier) -> TierLimit:
    check_text(tier.name, "a tier's name", 1, limits.MAX_TIER_NAME_BYTES)
    if (tier.max_rank is None) == (tier.max_percent is None):
        raise InvalidArgumentError(f"tier {tier.name!r} needs either a max_rank or a max_percent")
    if tier.max_percent is None:
        check_count("max_rank", tier.max_rank, 1, limits.MAX_SCORE_UNITS)
        return TierLimit(tier.name, max_rank=tier.max_rank)
    return TierLimit(
        tier.name, max_share=parse_share(number_text(tier.max_percent, "max_percent"), "max_percent")
    )


def settling_rules(rewards: Iterable[RewardRule]) -> tuple[SettlingRule, ...]:
    rules: dict[str, SettlingRule] = {}
    for rule in _listed(rewards, RewardRule, "rewards", 0, limits.MAX_REWARD_TIERS):
        check_text(rule.window, "the window of a reward", 1, limits.MAX_ID_BYTES)
        check_count("settle_after_s", rule.settle_after_s, 0, limits.MAX_SETTLE_AFTER_S)
        if rule.window in rules:
            raise InvalidArgumentError(f"rewards names the window {rule.window!r} twice")
        rules[rule.window] = SettlingRule(rule.window, tier_limits(rule.tiers), rule.settle_after_s)
    if sum(len(rule.tiers) for rule in rules.values()) > limits.MAX_REWARD_TIERS:  # Every commit stores them.
        raise InvalidArgumentError(f"rewards can have at most {limits.MAX_REWARD_TIERS} tiers in all")
    return tuple(rules.values())


def check_windows_close(rules: Iterable[SettlingRule], calendar: Calendar) -> None:
    """A kind of window that the board no longer has may keep its rule, for the sake of its last windows."""
    every = dict.fromkeys([*calendar.kinds, *calendar.former_periods, *calendar.timelines])
    kinds = [kind for kind in every if kind != ROLLING]
    for rule in rules:
        if rule.kind not in kinds:
            has = f"only {', '.join(kinds)}" if kinds else "none"
            raise InvalidArgumentError(
                f"rewards names {rule.kind!r}, but of windows that close the board would have {has}"
            )


def _listed(given: Iterable[T], kind: type[T], what: str, least: int, most: int) -> list[T]:
    items = list(given) if isinstance(given, Iterable) else [None]
    if not least <= len(items) <= most or not all(isinstance(item, kind) for item in items):
        raise InvalidArgumentError(f"{what} must be a list of {least} to {most} of {kind.__name__}")
    return [item for item in items if isinstance(item, kind)]
