"""The single calls that are timed: each one's request, and the check of its answers."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import Message

from bench.calls.wrk import EVENT_ID, PLAYER
from bench.checks import Claims, WrongAnswerError
from bench.population import Population, indexes_of
from bench.subject import DELTA
from shardboard import Entry, Standing, SubmitResult
from shardboard.operations import Operations
from shardboard.v1 import leaderboards_pb2 as pb
from shardboard.v1 import types_pb2
from shardboard.wire.codec import message_converter
from shardboard.wire.rpcs import rpc_of

SERVICE = "shardboard.v1.Leaderboards"
GRPC_HEADERS = ("content-type: application/grpc", "te: trailers")

_TOP_ROWS = 100
_FRAME_HEAD_BYTES = 5


class Kind(NamedTuple):
    is_grpc: bool
    request: Callable[[str], bytes]
    """Makes the HTTP/1.1 request for a board."""
    check: Callable[[Population, list[bytes]], None]


def grpc_frame(message: Message) -> bytes:
    data = message.SerializeToString()
    return b"\0" + len(data).to_bytes(_FRAME_HEAD_BYTES - 1, "big") + data


def _request(path: str, body: bytes = b"", *headers: str) -> bytes:
    start = f"{'POST' if body else 'GET'} {path} HTTP/1.1"
    lines = [start, "host: 127.0.0.1", *headers, *([f"content-length: {len(body)}"] if body else [])]
    return "\r\n".join([*lines, "", ""]).encode() + body


def _http_submit(board: str) -> bytes:
    event = json.dumps({"player_id": PLAYER, "delta": DELTA, "event_id": EVENT_ID})
    return _request(f"/v1/boards/{board}/scores", event.encode(), "content-type: application/json")


def _grpc_rank(board: str) -> bytes:
    return _request(
        f"/{SERVICE}/Rank", grpc_frame(pb.RankRequest(board=board, player_id=PLAYER)), *GRPC_HEADERS
    )


def _grpc_submit(board: str) -> bytes:
    event = types_pb2.Event(player_id=PLAYER, delta=str(DELTA), event_id=EVENT_ID)
    return _request(
        f"/{SERVICE}/Submit", grpc_frame(pb.SubmitRequest(board=board, event=event)), *GRPC_HEADERS
    )


def _from_json(struct: Any, fields: dict[str, Any]) -> Any:
    return struct(**{name: fields[name] for name in struct.__struct_fields__ if name in fields})


def _check_standings(population: Population, standings: list[Standing | None]) -> None:
    claims = Claims(population)
    claims.standings([each.player_id if each else "a player" for each in standings], standings, exact=False)
    claims.verify()


def _check_http_ranks(population: Population, bodies: list[bytes]) -> None:
    _check_standings(population, [_from_json(Standing, json.loads(body)) for body in bodies])


def _check_grpc_ranks(population: Population, bodies: list[bytes]) -> None:
    replies = (pb.RankResponse.FromString(body[_FRAME_HEAD_BYTES:]) for body in bodies)
    _check_standings(population, list(map(rpc_of(Operations.rank).result.read, replies)))


def _check_tops(population: Population, bodies: list[bytes]) -> None:
    claims = Claims(population)
    for body in set(bodies):
        claims.listing([_from_json(Entry, entry) for entry in json.loads(body)["entries"]], 1, _TOP_ROWS)
    claims.verify()


def _check_results(population: Population, results: list[SubmitResult]) -> None:
    """wrk does not say which players it drew, so a score is known only to have gained whole deltas."""
    loaded = population.scores(indexes_of([result.player_id for result in results]))
    for result, gained in zip(results, np.array([result.score for result in results]) - loaded, strict=True):
        if result.duplicate or not result.visible or gained <= 0 or gained % DELTA:
            raise WrongAnswerError(f"a new event was not applied and shown: {result}")


def _check_http_submits(population: Population, bodies: list[bytes]) -> None:
    _check_results(population, [_from_json(SubmitResult, json.loads(body)) for body in bodies])


def _check_grpc_submits(population: Population, bodies: list[bytes]) -> None:
    read = message_converter(SubmitResult, types_pb2.SubmitResult.DESCRIPTOR).read
    _check_results(
        population, [read(types_pb2.SubmitResult.FromString(b[_FRAME_HEAD_BYTES:])) for b in bodies]
    )


# The reads come first, because they are checked against the board as it was loaded.
KINDS = {
    "http-rank": Kind(False, lambda b: _request(f"/v1/boards/{b}/players/{PLAYER}"), _check_http_ranks),
    "http-top": Kind(False, lambda b: _request(f"/v1/boards/{b}/top?limit={_TOP_ROWS}"), _check_tops),
    "grpc-rank": Kind(True, _grpc_rank, _check_grpc_ranks),
    "http-submit": Kind(False, _http_submit, _check_http_submits),
    "grpc-submit": Kind(True, _grpc_submit, _check_grpc_submits),
}
