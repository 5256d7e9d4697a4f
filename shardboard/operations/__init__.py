"""Declares every operation once: its signature, scope, rate cost, RPC and route. Not public API.

The clients, the check of API keys, both servers and the OpenAPI document are built from these declarations.
"""

from abc import abstractmethod
from typing import TYPE_CHECKING

from shardboard.operations.boards import BoardOperations
from shardboard.operations.declaration import OnProgress
from shardboard.operations.leagues import LeagueOperations
from shardboard.operations.players import ModerationOperations
from shardboard.operations.rewards import RewardOperations
from shardboard.operations.several_boards import SeveralBoardsOperations

if TYPE_CHECKING:  # Contests need numpy, which is slow to load.
    from shardboard.operations.contests import ContestOperations

__all__ = ["OnProgress", "Operations"]


class Operations(
    LeagueOperations, RewardOperations, SeveralBoardsOperations, ModerationOperations, BoardOperations
):
    """What `AsyncClient` and the in-process `Coordinator` both offer.

    A read's `window` is daily, weekly, monthly, season, rolling or a schedule's name for the current one, or
    a full name such as daily:2026-10-10; None is all-time. Its `segment` is a name such as region=eu.
    """

    @property
    @abstractmethod
    def contests(self) -> "ContestOperations":
        """Fantasy matches and their contests."""
