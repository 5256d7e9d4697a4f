"""The routes that create, inspect and maintain boards."""

from msgspec.structs import asdict

from coordinator.api import http_answers as answers
from coordinator.api import http_shapes as shapes
from coordinator.api.http_binding import Handlers, route
from coordinator.api.http_input import Strict, number
from coordinator.model.numbers import parse_time
from shardboard.types import Board, BoardStatus, Rebalance, Status


class BoardRoutes(Handlers):
    @route("admin")
    async def create_board(self, body: shapes.BoardBody) -> Board:
        """Create a board"""
        fields = asdict(body)
        fields["max_score"] = number(body.max_score, "max_score")
        fields["epoch"] = None if body.epoch is None else parse_time(body.epoch, "epoch")
        fields["bounds"] = body.bounds and body.bounds.bounds()
        return await self._operations.create_board(**{k: v for k, v in fields.items() if v is not None})

    @route(None)
    async def get_board(self, board: str) -> Board:
        """Get a board's settings"""
        return await self._operations.get_board(board)

    @route(None)
    async def list_boards(self) -> answers.BoardList:
        """List the boards"""
        return {"boards": await self._operations.list_boards()}

    @route("admin")
    async def delete_board(self, board: str) -> Board:
        """Delete a board with its scores"""
        return await self._operations.delete_board(board)

    @route("admin")
    async def start_season(self, board: str, body: shapes.SeasonBody) -> Board:
        """Close the current season and open the next"""
        return await self._operations.start_season(board, body.name)

    @route(None)
    async def get_board_status(self, board: str) -> BoardStatus:
        """Get a board's shards and the jobs in progress"""
        return await self._operations.board_status(board)

    @route("admin")
    async def get_status(self) -> Status:
        """Get the version, the ledger's kind and the Redis nodes"""
        return await self._operations.status()

    @route("admin")
    async def doctor(self) -> answers.FindingList:
        """List what is wrong with the Redis nodes and the shards"""
        return {"findings": await self._operations.doctor()}

    @route("admin")
    async def verify(self, board: str, body: Strict) -> answers.Verification:
        """Compare Redis with the ledger"""
        v = await self._operations.verify(board)
        return {"ok": v.ok, "checked": v.checked, "differences": v.differences, "examples": v.examples}

    @route("admin")
    async def rebuild(self, board: str, body: shapes.RebuildBody) -> Board:
        """Build the shards again from the ledger"""
        return await self._operations.rebuild(board, **asdict(body))

    @route("admin")
    async def reshard(self, board: str, body: shapes.ReshardBody) -> Board:
        """Change the layout or the number of shards"""
        return await self._operations.reshard(board, **asdict(body))

    @route("admin")
    async def rebalance(self, board: str, body: shapes.RebalanceBody) -> Rebalance:
        """Even out the bands of a range board"""
        return await self._operations.rebalance(board, **asdict(body))
