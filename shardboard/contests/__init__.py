"""The types of fantasy contests. The operations are on `client.contests`."""

from shardboard.contests.types import (
    Contest,
    ContestLeaderboard,
    ContestRank,
    Match,
    Placing,
    PointsReceipt,
    Prize,
    Settlement,
    Team,
    TeamColumns,
    TeamContests,
    TeamRank,
)

__all__ = [
    "Contest",
    "ContestLeaderboard",
    "ContestRank",
    "Match",
    "Placing",
    "PointsReceipt",
    "Prize",
    "Settlement",
    "Team",
    "TeamColumns",
    "TeamContests",
    "TeamRank",
]
