"""Which replies fit the 4 MiB that a stock gRPC client accepts, as docs/reference/grpc.md states it."""

import re
from pathlib import Path

import grpc
import pytest

from coordinator.api.grpc.boards import _EXPORT_ENTRIES_WITH_METADATA
from shardboard import Event, Profile
from shardboard.contests.limits import MAX_PRIZE_BANDS, MAX_RECORDS, MAX_RESULT_ROWS
from shardboard.limits import (
    MAX_AROUND,
    MAX_BATCH,
    MAX_BOARD_NAME_CHARS,
    MAX_GROUP_PLAYERS,
    MAX_ID_BYTES,
    MAX_METADATA_BYTES,
    MAX_PAGE,
    MAX_PROFILE_BYTES,
    MAX_REASON_BYTES,
    MAX_WATCHED,
)
from shardboard.v1 import contests_pb2, packed_pb2, players_pb2, review_pb2, types_pb2, views_pb2
from shardboard.v1 import leaderboards_pb2 as pb
from shardboard.v1.leaderboards_pb2_grpc import LeaderboardsStub

STOCK_LIMIT = 4 * 2**20
ID, NAME, SCORE, LARGE = "i" * MAX_ID_BYTES, "n" * MAX_BOARD_NAME_CHARS, "-9007199254.740991", 2**53
TIME = {"seconds": 2**37, "nanos": 999_999_000}
PROFILE = {field: "x" * size for field, size in MAX_PROFILE_BYTES.items()}
MISSED = ["daily:2026-10-10", "weekly:2026-W41", "monthly:2026-10", "rolling", f"season:{NAME}"]
ENTRY = {"player_id": ID, "score": SCORE, "rank": LARGE, "time": TIME}
STANDING = ENTRY | dict.fromkeys(["total", "rank_low", "rank_high"], LARGE)
STANDING |= {"exact": True, "top_percent": 0.1, "label": "Top 0.0000001%"}
RESULT = {"player_id": ID, "score": SCORE, "duplicate": True, "visible": True, "banned": True, "stale": True}
EVENT = {"event_id": ID, "accepted_at": TIME, "delta": SCORE, "time": TIME, "subscore": LARGE}
ACTION = {"number": LARGE, "time": TIME, "action": "rebalance", "actor": NAME, "player_id": ID}
ACTION |= {"detail": "d" * 500, "reason": "r" * MAX_REASON_BYTES}
PRIZE = {"first_rank": MAX_RECORDS["teams"], "last_rank": MAX_RECORDS["teams"], "amount": LARGE}
PLACING = {"contest_id": 2**62, "team_id": 2**62, "score": SCORE, "rank": LARGE, "prize": LARGE}
# Their other fields come to under 200 bytes, which the longer names stand for.
BOARD = {"name": NAME + "n" * 200, "season": NAME, "timezone": "z" * 40}
BOARD["bounds"] = dict.fromkeys(["min_score", "max_score", "min_delta", "max_delta"], SCORE)
MATCH = {"name": NAME + "n" * 200, "settlement": {"checksum": "c" * 64}}
METADATA = {"metadata": "m" * MAX_METADATA_BYTES}
FLAG = {"player_id": ID, "event_id": ID, "reason": "r" * 200, "raised_at": TIME, "delta": SCORE, "held": True}

# For each call, a reply of one item that is as large as an item can be.
LARGEST = {
    "Top": types_pb2.Page(entries=[ENTRY | {"profile": PROFILE}]),
    "Ranks": pb.RanksResponse(results=[{"standing": STANDING | {"profile": PROFILE}}]),
    "GetProfiles": players_pb2.GetProfilesResponse(profiles={ID: types_pb2.Profile(**PROFILE)}),
    "RankFriends": views_pb2.Friends(entries=[{"rank": 5_000, "standing": STANDING | {"profile": PROFILE}}]),
    "SubmitBatch": pb.SubmitBatchResponse(results=[{"result": RESULT | {"missed": MISSED}}]),
    "SubmitToBoards": pb.SubmitBatchResponse(results=[{"result": RESULT | {"missed": MISSED}}]),
    "GetHistory": players_pb2.History(events=[EVENT | {"missed": MISSED, "version": 2**62, "stale": True}]),
    "ListActions": players_pb2.ListActionsResponse(actions=[ACTION]),
    "ListMatchActions": players_pb2.ListActionsResponse(actions=[ACTION]),
    "ListFlags": review_pb2.FlagPage(flags=[FLAG | METADATA]),
    "ListBoards": pb.ListBoardsResponse(boards=[BOARD]),
    "ListMatches": contests_pb2.ListMatchesResponse(matches=[MATCH]),
    "ListContests": contests_pb2.ListContestsResponse(
        contests=[{"contest_id": 2**62, "match": NAME, "prizes": [PRIZE] * MAX_PRIZE_BANDS}]
    ),
}


def fits(reply, items):
    """Two cursors and the other fields that a reply has once come to under 2 KiB."""
    return reply.ByteSize() * items + 2_048 <= STOCK_LIMIT


def test_the_documented_counts_fit():
    page = (Path(__file__).parents[4] / "docs/reference/grpc.md").read_text()
    rows = re.findall(r"^\| (`.+?) \| ([\d,]+) \|", page.partition("## Large replies")[2], re.MULTILINE)
    counts = {
        call: int(n.replace(",", "")) for calls, n in rows for call in re.findall(r"`([A-Z]\w+)`", calls)
    }
    assert {call: fits(LARGEST[call], count) for call, count in counts.items()} == dict.fromkeys(
        LARGEST, True
    )


def test_the_other_replies_fit_at_their_limits():
    assert fits(types_pb2.Page(entries=[ENTRY]), MAX_PAGE)
    assert fits(LARGEST["Top"], max(MAX_WATCHED, 2 * MAX_AROUND + 2))
    assert fits(pb.RanksResponse(results=[{"standing": STANDING}]), MAX_BATCH)
    assert fits(pb.SubmitBatchResponse(results=[{"result": RESULT}]), MAX_BATCH)
    assert fits(
        packed_pb2.SubmitPackedResponse(score_units=bytes(16), missed={999: " ".join(MISSED)}), MAX_BATCH
    )
    assert fits(contests_pb2.ContestLeaderboard(entries=[PLACING]), MAX_PAGE)
    assert fits(contests_pb2.ListResultsResponse(rows=bytes(40 * MAX_RESULT_ROWS)), 1)


def test_replies_with_metadata_or_standings_fit():
    row = STANDING | METADATA | {"profile": PROFILE}
    assert fits(views_pb2.Friends(entries=[{"rank": 5_000, "standing": row}]), 1_500)
    assert max(MAX_WATCHED, 2 * MAX_AROUND + 2, 2 * MAX_GROUP_PLAYERS) <= 1_500
    assert fits(pb.ExportResponse(entries=[ENTRY | METADATA]), _EXPORT_ENTRIES_WITH_METADATA)
    told = RESULT | {"missed": MISSED, "previous_score": SCORE, "standing": STANDING}
    assert fits(pb.SubmitBatchResponse(results=[{"result": told}]), 4_000)


async def test_a_board_of_the_longest_ids_and_profiles(coordinator, server, stub, client):
    ids = [f"{n:0{MAX_ID_BYTES}}" for n in range(MAX_PAGE)]
    await coordinator.create_board("b", shards=2, ties="earliest")
    await coordinator.submit_many("b", [Event(player_id=player, value=-n) for n, player in enumerate(ids)])
    await coordinator.set_profiles("b", dict.fromkeys(ids[:4_000], Profile(**PROFILE)))

    assert len((await stub.Top(pb.TopRequest(board="b", limit=MAX_PAGE))).entries) == MAX_PAGE
    assert len((await stub.Top(pb.TopRequest(board="b", limit=3_000, profiles=True))).entries) == 3_000
    assert len((await stub.Ranks(pb.RanksRequest(board="b", player_ids=ids))).results) == MAX_PAGE
    assert sum([len(chunk.entries) async for chunk in stub.Export(pb.ExportRequest(board="b"))]) == MAX_PAGE

    whole = pb.TopRequest(board="b", limit=MAX_PAGE, profiles=True)
    assert (await stub.Top(whole).code()).name == "RESOURCE_EXHAUSTED"
    async with grpc.aio.insecure_channel(
        server.grpc_address, [("grpc.max_receive_message_length", -1)]
    ) as roomy:
        assert len((await LeaderboardsStub(roomy).Top(whole)).entries) == MAX_PAGE
    assert [entry.player_id for entry in (await client.top("b", MAX_PAGE, profiles=True)).entries] == ids


@pytest.mark.parametrize("form", ["batch", "packed"])
async def test_a_batch_of_refusals_that_quote_their_events_fits(coordinator, stub, form):
    await coordinator.create_board("b", shards=1)
    ids, amounts = ["p"] * MAX_BATCH, ["1"] + ["\U000e0001" * 64] * (MAX_BATCH - 1)
    if form == "batch":
        events = [{"player_id": "p", "value": amount} for amount in amounts]
        results = (await stub.SubmitBatch(pb.SubmitBatchRequest(board="b", events=events))).results
        errors = [result.error for result in results if result.HasField("error")]
    else:
        request = packed_pb2.SubmitPackedRequest(
            board="b", player_ids=ids, amounts=amounts, is_delta=bytes(MAX_BATCH)
        )
        errors = (await stub.SubmitPacked(request)).errors.values()
    assert [error.code for error in errors] == ["INVALID_ARGUMENT"] * (MAX_BATCH - 1)
