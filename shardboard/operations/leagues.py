"""The operation that reads a player's league."""

from abc import ABC
from typing import Annotated

from shardboard.operations.arguments import PLAYER, PlayerId, WithMetadata, WithProfiles, about
from shardboard.operations.declaration import Route, operation
from shardboard.view_types import League

_ABSENT = "player", "player {player_id!r} is in no league of board {board!r} in that window"


class LeagueOperations(ABC):
    @operation("read", "GetLeague", Route("GET", f"{PLAYER}/league", not_found=_ABSENT))
    async def league(
        self,
        board: str,
        player_id: PlayerId,
        *,
        window: Annotated[
            str | None, about("Such as `weekly:2026-W41`. The current one if left out.")
        ] = None,
        profiles: WithProfiles = False,
        metadata: WithMetadata = False,
    ) -> League | None:
        """A player's division and group, with the group's standings. It is None if they are in no league."""
