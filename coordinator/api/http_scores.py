"""The routes that write scores and read standings."""

from typing import Annotated, Any

from msgspec.structs import asdict

from coordinator.api import http_answers as answers
from coordinator.api import http_shapes as shapes
from coordinator.api.calls import check_batch_size
from coordinator.api.events import submit_each, submit_one
from coordinator.api.http_binding import Handlers, route
from coordinator.api.http_input import decode
from coordinator.api.http_output import (
    error_object,
    friend_object,
    page_object,
    ranked_object,
    standing_object,
)
from coordinator.api.http_shapes import read_event
from coordinator.api.http_streams import EntryLines, PageEvents
from shardboard.errors import InvalidArgumentError, NotFoundError, ShardboardError
from shardboard.types import SubmitResult
from shardboard.view_types import Distribution


class ScoreRoutes(Handlers):
    @route("write")
    async def submit(
        self, board: str, body: Annotated[bytes, shapes.EventBody | shapes.BatchBody]
    ) -> SubmitResult | answers.SubmitResults:
        """Record an event, or a batch of them"""
        if decode(body, shapes.MaybeBatchBody).events == shapes.NULL:
            return await submit_one(self._operations, board, read_event(body))
        batch = decode(body, shapes.BatchBody)
        results = await submit_each(
            self._operations, board, batch.events, read_event, backfill=batch.backfill
        )
        return {
            "results": [
                error_object(r.code, str(r)) if isinstance(r, ShardboardError) else r for r in results
            ]
        }

    @route("write")
    async def remove(self, board: str, player_id: str) -> answers.Removed:
        """Take a player out of all-time and the open windows"""
        return {"removed": await self._operations.remove(board, player_id)}

    @route("read")
    async def top(self, board: str, query: shapes.TopQuery) -> answers.Page:
        """Get a page of the standings"""
        return page_object(await self._operations.top(board, **asdict(query)))

    @route("read")
    async def watch_top(self, board: str, query: shapes.WatchQuery) -> PageEvents:
        """Get the top now, and again whenever it changes"""
        return await PageEvents.open(self._operations.watch(board, **asdict(query)))

    @route("read")
    async def rank(self, board: str, player_id: str, query: shapes.PlayerQuery) -> answers.Standing:
        """Get a player's standing"""
        standing = await self._operations.rank(board, player_id, **asdict(query))
        if standing is None:
            raise NotFoundError(f"player {player_id!r} is not on board {board!r}", missing="player")
        return standing_object(standing)

    @route("read")
    async def ranks(
        self, board: str, query: shapes.LookupQuery, body: shapes.LookupBody
    ) -> answers.Standings:
        """Get the standings of many players"""
        standings = await self._operations.ranks(board, **_lookup(query, body))
        return {"standings": [None if s is None else standing_object(s) for s in standings]}

    @route("read")
    async def rank_friends(
        self, board: str, query: shapes.LookupQuery, body: shapes.LookupBody
    ) -> answers.Friends:
        """Rank some players among themselves"""
        friends = await self._operations.friends(board, **_lookup(query, body))
        return {"entries": list(map(friend_object, friends.entries)), "absent": friends.absent}

    @route("read")
    async def rank_for_score(self, board: str, query: shapes.RankForScoreQuery) -> answers.ScoreStanding:
        """Find where a score would stand"""
        return ranked_object(await self._operations.rank_for_score(board, **asdict(query)))

    @route("read")
    async def score_for_rank(self, board: str, query: shapes.ScoreForRankQuery) -> answers.ScoreStanding:
        """Find the score that reaches a rank or a top percentage"""
        standing = await self._operations.score_for_rank(board, **asdict(query))
        if standing is None:
            raise NotFoundError(f"board {board!r} has too few players for that rank", missing="rank")
        return ranked_object(standing)

    @route("read")
    async def get_distribution(self, board: str, query: shapes.DistributionQuery) -> Distribution:
        """Count the players by range of scores"""
        return await self._operations.distribution(board, **asdict(query))

    @route("read")
    async def list_windows(self, board: str) -> answers.WindowList:
        """List the windows, by kind and newest first"""
        return {"windows": await self._operations.list_windows(board)}

    @route("read")
    async def list_segments(self, board: str, query: shapes.SegmentsQuery) -> answers.SegmentList:
        """List the segments that have players, by name"""
        return {"segments": await self._operations.list_segments(board, **asdict(query))}

    @route("admin")
    async def export(self, board: str, query: shapes.ViewQuery) -> EntryLines:
        """Export the whole standings as of one instant"""
        return await EntryLines.open(self._operations.export(board, **asdict(query)))


def _lookup(query: shapes.LookupQuery, body: shapes.LookupBody) -> dict[str, Any]:
    check_batch_size(len(body.player_ids))
    in_query, in_body = ({k: v for k, v in asdict(part).items() if v is not None} for part in (query, body))
    if twice := sorted(in_query.keys() & in_body.keys()):
        raise InvalidArgumentError(f"give {twice[0]} in the query or in the body, not in both")
    return in_query | in_body
