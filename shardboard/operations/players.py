"""The operations on players themselves: profiles and moderation."""

from abc import ABC
from collections.abc import Mapping
from typing import Annotated, TypeAlias

from shardboard.operations.arguments import BOARD, PLAYER, Limit, PlayerIds, Time, WindowName, about
from shardboard.operations.declaration import Checked, Envelope, Route, operation
from shardboard.player_types import Action, FlagPage, History
from shardboard.profiles import checked_profiles
from shardboard.types import Board, Bounds, Number, Profile

DONE = Envelope("Done", description="The ledger has the change.")
_PROFILES = Envelope("Profiles", "profiles", "By player id. Players who have none are left out.")
CHANGED = Envelope("Changed", "changed", "False if there was nothing to do.")

Reason: TypeAlias = Annotated[str, about("Kept with the action.")]


def _action_route(action: str, body_name: str = "ReasonBody") -> Route:
    return Route("POST", f"{PLAYER}/{action}", body_name, CHANGED, null_is_default=True)


class ProfileOperations(ABC):
    @operation(
        "write",
        "SetProfiles",
        Route("POST", f"{BOARD}/profiles", "ProfilesBody", DONE),
        cost=lambda profiles, **_: len(profiles),
        repeatable=True,
    )
    async def set_profiles(
        self, board: str, profiles: Annotated[Mapping[str, Profile], Checked(checked_profiles)]
    ) -> None:
        """Replaces the profiles of up to 10,000 players, by player id. An empty one deletes."""

    @operation(
        "read",
        "GetProfiles",
        Route("POST", f"{BOARD}/profiles/lookup", "PlayerIdsBody", _PROFILES),
        cost=lambda player_ids, **_: len(player_ids),
        repeatable=True,
    )
    async def get_profiles(self, board: str, player_ids: PlayerIds) -> dict[str, Profile]:
        """The profiles of those players who have one."""


class ModerationOperations(ABC):
    @operation("admin", "SetBounds", Route("PUT", f"{BOARD}/bounds", whole_body="bounds"))
    async def set_bounds(self, board: str, bounds: Bounds) -> Board:
        """Replaces the board's bounds. Scores that it has already are left alone."""

    @operation("admin", "Ban", _action_route("ban"))
    async def ban(self, board: str, player_id: str, *, reason: Reason = "") -> bool:
        """Hides a player from every view. It closes their flags, and is False if they were banned already."""

    @operation("admin", "Unban", _action_route("unban"))
    async def unban(self, board: str, player_id: str, *, reason: Reason = "") -> bool:
        """Shows a player again, with the events that came meanwhile. Returns whether they were banned."""

    @operation("admin", "ListFlags", Route("GET", f"{BOARD}/flags"))
    async def list_flags(
        self,
        board: str,
        *,
        player_id: Annotated[str | None, about("Only the flags of this player.")] = None,
        limit: Limit = 100,
        cursor: Annotated[str | None, about("The `next_cursor` of the page before.")] = None,
    ) -> FlagPage:
        """The flagged events that await review, oldest first."""

    @operation("admin", "ClearFlags", _action_route("clear-flags"))
    async def clear_flags(self, board: str, player_id: str, *, reason: Reason = "") -> bool:
        """Accepts a player's flagged events, and ends their hold. Returns whether they had any flag."""

    @operation("admin", "Correct", _action_route("correct", "CorrectionBody"))
    async def correct(
        self,
        board: str,
        player_id: str,
        score: Number,
        *,
        window: WindowName = None,
        subscore: Annotated[int | None, about("With no tie-breaker given, the player keeps theirs.")] = None,
        time: Time = None,
        reason: Reason = "",
    ) -> bool:
        """Sets a score in one window, whatever `keep` and the bounds say. Returns whether anything changed.

        On a `best` board, correcting all-time also takes back every better score in the player's windows.
        """

    @operation("admin", "Erase", _action_route("erase"))
    async def erase(self, board: str, player_id: str, *, reason: Reason = "") -> bool:
        """Deletes a player's scores, profile, events and ban. Returns whether there was anything."""

    @operation("admin", "GetHistory", Route("GET", f"{PLAYER}/history"))
    async def history(self, board: str, player_id: str, limit: Limit = 100) -> History:
        """A player's score, ban, segments and latest retained events."""

    @operation(
        "admin", "ListActions", Route("GET", f"{BOARD}/actions", envelope=Envelope("ActionList", "actions"))
    )
    async def list_actions(
        self,
        board: str,
        *,
        player_id: Annotated[str | None, about("Only the actions about this player.")] = None,
        before: Annotated[int | None, about("Only the actions with a lower number.")] = None,
        limit: Limit = 100,
    ) -> list[Action]:
        """What admins have done to a board, newest first. `before` is an action's number."""
