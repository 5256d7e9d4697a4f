"""The routes under /v1. Each returns what is to be sent as JSON, or a response of its own."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import TypeAlias

from msgspec.structs import asdict
from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from coordinator.api import http_input as shapes
from coordinator.api.calls import check_batch_size, public_error
from coordinator.api.events import submit_each, submit_one
from coordinator.api.http_input import decode, number, read_body, read_event, read_path, read_query
from coordinator.api.http_output import ENCODER, entry_object, error_object, ranked_object, standing_object
from coordinator.numbers import parse_time
from shardboard.errors import NotFoundError, ShardboardError
from shardboard.operations import Operations
from shardboard.types import Entry


class Routes:
    """Handlers are named as their gRPC calls are, and the name is their label in the metrics."""

    def __init__(self, operations: Operations) -> None:
        self._operations = operations

    async def create_board(self, request: Request) -> object:
        read_query(request, shapes.Strict)
        body = decode(await read_body(request), shapes.BoardBody)
        fields = asdict(body)
        fields["max_score"] = number(body.max_score, "max_score")
        fields["epoch"] = None if body.epoch is None else parse_time(body.epoch, "epoch")
        return await self._operations.create_board(**{k: v for k, v in fields.items() if v is not None})

    async def get_board(self, request: Request) -> object:
        return await self._operations.get_board(_board(request))

    async def list_boards(self, request: Request) -> object:
        read_query(request, shapes.Strict)
        return {"boards": await self._operations.list_boards()}

    async def delete_board(self, request: Request) -> object:
        return await self._operations.delete_board(_board(request))

    async def get_board_status(self, request: Request) -> object:
        return await self._operations.board_status(_board(request))

    async def get_status(self, request: Request) -> object:
        read_query(request, shapes.Strict)
        return await self._operations.status()

    async def doctor(self, request: Request) -> object:
        read_query(request, shapes.Strict)
        return {"findings": await self._operations.doctor()}

    async def submit(self, request: Request) -> object:
        board, body = _board(request), await read_body(request)
        if bytes(decode(body, shapes.MaybeBatchBody).events) == b"null":
            return await submit_one(self._operations, board, read_event(body))
        results = await submit_each(
            self._operations, board, decode(body, shapes.BatchBody).events, read_event
        )
        return {
            "results": [
                error_object(r.code, str(r)) if isinstance(r, ShardboardError) else r for r in results
            ]
        }

    async def remove(self, request: Request) -> object:
        return {"removed": await self._operations.remove(_board(request), read_path(request, "player_id"))}

    async def top(self, request: Request) -> object:
        query = read_query(request, shapes.TopQuery)
        page = await self._operations.top(read_path(request, "board"), **asdict(query))
        return asdict(page) | {"entries": list(map(entry_object, page.entries))}

    async def rank(self, request: Request) -> object:
        board, player_id = read_path(request, "board"), read_path(request, "player_id")
        query = read_query(request, shapes.PlayerQuery)
        standing = await self._operations.rank(board, player_id, mode=query.mode, around=query.around)
        if standing is None:
            raise NotFoundError(f"player {player_id!r} is not on board {board!r}")
        return standing_object(standing)

    async def ranks(self, request: Request) -> object:
        body = decode(await read_body(request), shapes.RanksBody)
        check_batch_size(len(body.player_ids))
        standings = await self._operations.ranks(_board(request), body.player_ids, mode=body.mode or "auto")
        return {"standings": [None if s is None else standing_object(s) for s in standings]}

    async def rank_for_score(self, request: Request) -> object:
        query = read_query(request, shapes.RankForScoreQuery)
        standing = await self._operations.rank_for_score(read_path(request, "board"), **asdict(query))
        return ranked_object(standing)

    async def score_for_rank(self, request: Request) -> object:
        board, query = read_path(request, "board"), read_query(request, shapes.ScoreForRankQuery)
        standing = await self._operations.score_for_rank(board, **asdict(query))
        if standing is None:
            raise NotFoundError(f"board {board!r} has too few players for that rank")
        return ranked_object(standing)

    async def export(self, request: Request) -> object:
        chunks = self._operations.export(_board(request))
        # Read before the status line goes out, so that an unknown board is still a 404.
        return _Export(await anext(chunks, []), chunks)

    async def verify(self, request: Request) -> object:
        decode(await read_body(request), shapes.Strict)
        verification = await self._operations.verify(_board(request))
        return {"ok": verification.ok} | asdict(verification)

    async def rebuild(self, request: Request) -> object:
        body = decode(await read_body(request), shapes.RebuildBody)
        return await self._operations.rebuild(_board(request), **asdict(body))

    async def reshard(self, request: Request) -> object:
        body = decode(await read_body(request), shapes.ReshardBody)
        return await self._operations.reshard(_board(request), **asdict(body))

    async def rebalance(self, request: Request) -> object:
        body = decode(await read_body(request), shapes.RebalanceBody)
        return await self._operations.rebalance(_board(request), **asdict(body))


Handler: TypeAlias = Callable[[Routes, Request], Awaitable[object]]

# Paths are tried in order, so the busiest come first.
TABLE: dict[str, dict[str, Handler]] = {
    "/v1/boards/{board}/scores": {"POST": Routes.submit},
    "/v1/boards/{board}/players/{player_id}": {"GET": Routes.rank, "DELETE": Routes.remove},
    "/v1/boards/{board}/top": {"GET": Routes.top},
    "/v1/boards/{board}/ranks": {"POST": Routes.ranks},
    "/v1/boards/{board}/rank-for-score": {"GET": Routes.rank_for_score},
    "/v1/boards/{board}/score-for-rank": {"GET": Routes.score_for_rank},
    "/v1/boards/{board}/export": {"GET": Routes.export},
    "/v1/boards/{board}/status": {"GET": Routes.get_board_status},
    "/v1/boards/{board}/verify": {"POST": Routes.verify},
    "/v1/boards/{board}/rebuild": {"POST": Routes.rebuild},
    "/v1/boards/{board}/reshard": {"POST": Routes.reshard},
    "/v1/boards/{board}/rebalance": {"POST": Routes.rebalance},
    "/v1/boards/{board}": {"GET": Routes.get_board, "DELETE": Routes.delete_board},
    "/v1/boards": {"GET": Routes.list_boards, "POST": Routes.create_board},
    "/v1/status": {"GET": Routes.get_status},
    "/v1/doctor": {"GET": Routes.doctor},
}


def _board(request: Request) -> str:
    """The board of a route that takes no query. A stray `?dry_run=true` must not pass unnoticed."""
    if request.scope["query_string"]:
        read_query(request, shapes.Strict)
    return read_path(request, "board")


class _Export(StreamingResponse):
    """An entry on each line. A failure after the first ends it with an error line."""

    def __init__(self, first: list[Entry], rest: AsyncGenerator[list[Entry], None]) -> None:
        self._rest = rest
        super().__init__(self._lines(first), media_type="application/x-ndjson")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Releases the ledger's snapshot even if the reader hangs up.
        async with aclosing(self._rest):
            await super().__call__(scope, receive, send)

    async def _lines(self, first: list[Entry]) -> AsyncGenerator[bytes, None]:
        yield ENCODER.encode_lines(map(entry_object, first))
        try:
            async for chunk in self._rest:
                yield ENCODER.encode_lines(map(entry_object, chunk))
        except Exception as caught:
            error = public_error(caught, "export")
            yield ENCODER.encode_lines([error_object(error.code, str(error))])
