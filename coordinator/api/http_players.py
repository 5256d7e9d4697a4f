"""The routes for profiles and moderation."""

from msgspec.structs import asdict

from coordinator.api import http_answers as answers
from coordinator.api import http_shapes as shapes
from coordinator.api.calls import check_batch_size
from coordinator.api.http_binding import Handlers, route
from coordinator.api.http_input import number
from coordinator.model.numbers import parse_time
from shardboard.errors import InvalidArgumentError, NotFoundError
from shardboard.player_types import History
from shardboard.types import Board, Profile


class ProfileRoutes(Handlers):
    @route("read")
    async def get_profile(self, board: str, player_id: str) -> Profile:
        """Get a player's profile"""
        profiles = await self._operations.get_profiles(board, [player_id])
        if player_id not in profiles:
            raise NotFoundError(f"player {player_id!r} has no profile on board {board!r}", missing="profile")
        return profiles[player_id]

    @route("write")
    async def set_profile(self, board: str, player_id: str, body: Profile) -> Profile:
        """Replace a player's profile"""
        await self._operations.set_profiles(board, {player_id: body})
        return body

    @route("write")
    async def delete_profile(self, board: str, player_id: str) -> answers.Done:
        """Delete a player's profile, if they have one"""
        await self._operations.set_profiles(board, {player_id: Profile()})
        return {}

    @route("read")
    async def get_profiles(self, board: str, body: shapes.PlayerIdsBody) -> answers.Profiles:
        """Get the profiles of many players"""
        check_batch_size(len(body.player_ids))
        return {"profiles": await self._operations.get_profiles(board, body.player_ids)}

    @route("write")
    async def set_profiles(self, board: str, body: shapes.ProfilesBody) -> answers.Done:
        """Replace the profiles of many players"""
        check_batch_size(len(body.profiles))
        await self._operations.set_profiles(board, body.profiles)
        return {}


class ModerationRoutes(Handlers):
    @route("admin")
    async def set_bounds(self, board: str, body: shapes.BoundsBody) -> Board:
        """Replace a board's plausibility bounds"""
        return await self._operations.set_bounds(board, body.bounds())

    @route("admin")
    async def ban(self, board: str, player_id: str, body: shapes.ReasonBody) -> answers.Changed:
        """Hide a player from every view"""
        return {"changed": await self._operations.ban(board, player_id, reason=body.reason or "")}

    @route("admin")
    async def unban(self, board: str, player_id: str, body: shapes.ReasonBody) -> answers.Changed:
        """Show a banned player again"""
        return {"changed": await self._operations.unban(board, player_id, reason=body.reason or "")}

    @route("admin")
    async def correct(self, board: str, player_id: str, body: shapes.CorrectionBody) -> answers.Changed:
        """Set a player's score, whatever `keep` and the bounds say"""
        if (score := number(body.score, "score")) is None:
            raise InvalidArgumentError("score must be a JSON number, not null")
        changed = await self._operations.correct(
            board,
            player_id,
            score,
            window=body.window,
            subscore=body.subscore,
            time=None if body.time is None else parse_time(body.time),
            reason=body.reason or "",
        )
        return {"changed": changed}

    @route("admin")
    async def erase(self, board: str, player_id: str, body: shapes.ReasonBody) -> answers.Changed:
        """Delete a player's scores, profile, events and ban"""
        return {"changed": await self._operations.erase(board, player_id, reason=body.reason or "")}

    @route("admin")
    async def get_history(self, board: str, player_id: str, query: shapes.HistoryQuery) -> History:
        """Get a player's score, ban, segments and latest retained events"""
        return await self._operations.history(board, player_id, query.limit)

    @route("admin")
    async def list_actions(self, board: str, query: shapes.ActionsQuery) -> answers.ActionList:
        """List what admins have done to a board, newest first"""
        return {"actions": await self._operations.list_actions(board, **asdict(query))}
