"""Tiers and a board's rewards, as the command line takes and shows them."""

import re
from typing import Annotated, TypeAlias

import typer

from coordinator.cli.common import UsageError
from shardboard.reward_types import SettledTier
from shardboard.types import RewardRule, Tier

Rewards: TypeAlias = Annotated[
    list[str] | None,
    typer.Option(
        "--reward",
        metavar="WINDOW[+SECONDS]=TIERS",
        help="Settle each window of a kind, so many seconds after it closes: "
        "`weekly+3600=gold=3,silver=10%`. Repeatable.",
        rich_help_panel="Windows",
    ),
]

_TIER = re.compile(r"(.+)=(?:([0-9]{1,18})|([0-9.]+)%)", re.DOTALL)
_RULE = re.compile(r"([^=+]+)(?:\+([0-9]{1,18}))?=(.+)", re.DOTALL)


def parse_tier(text: str) -> Tier:
    if not (match := _TIER.fullmatch(text)):
        raise UsageError(
            f"A tier is a name and its last rank or percent, such as gold=3 or silver=10%, not {text!r}."
        )
    name, rank, percent = match.groups()
    return Tier(name=name, max_rank=None if rank is None else int(rank), max_percent=percent)


def parse_reward(text: str) -> RewardRule:
    if not (match := _RULE.fullmatch(text)):
        raise UsageError(f"--reward takes a rule such as weekly+3600=gold=3,silver=10%, not {text!r}.")
    window, after_s, tiers = match.groups()
    return RewardRule(
        window=window, tiers=tuple(map(parse_tier, tiers.split(","))), settle_after_s=int(after_s or 0)
    )


def limit_text(tier: Tier | SettledTier) -> str:
    return f"{tier.max_percent}%" if tier.max_rank is None else str(tier.max_rank)


def rule_text(rule: RewardRule) -> str:
    """As `--reward` takes it."""
    tiers = ",".join(f"{tier.name}={limit_text(tier)}" for tier in rule.tiers)
    return f"{rule.window}+{rule.settle_after_s}={tiers}"
