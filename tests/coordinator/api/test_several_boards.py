"""A write to several boards and a read of several, through every surface."""

import asyncio
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import grpc
import msgspec
import pytest

from coordinator.api.access import keyring
from coordinator.commit.writer import Writer
from shardboard import (
    AlreadyExistsError,
    AsyncClient,
    BoardView,
    Bounds,
    Client,
    Event,
    InvalidArgumentError,
    NotFoundError,
    OutOfRangeError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnavailableError,
)
from shardboard.v1 import leaderboards_pb2 as pb
from tests.support.http import bearer, body, refusal
from tests.support.keys import add_key
from tests.support.server import calls_answered


def event(player="ann", event_id="m1", **fields):
    return Event(player_id=player, event_id=event_id, **fields)


MATCH = {
    "laps": [event(value=Decimal("61.25"))],
    "kills": [event(delta=7, segments={"region": "eu"}), event("bob", delta=9)],
}


@pytest.fixture(autouse=True)
async def boards(coordinator):
    await coordinator.create_board(
        "kills", shards=2, windows=["monthly"], season="one", bounds=Bounds(max_delta=50)
    )
    await coordinator.create_board("laps", shards=2, order="asc", decimals=2, bounds=Bounds(max_score=100))


async def players(coordinator):
    return {board.name: board.players for board in await coordinator.list_boards()}


def scores(results):
    return {board: [getattr(each, "score", type(each)) for each in its] for board, its in results.items()}


async def test_a_match_counts_once_on_each_board_however_often_it_is_sent(server, client, http):
    first = await client.submit_to_boards(MATCH)
    assert scores(first) == {"kills": [7, 9], "laps": [Decimal("61.25")]}
    assert all(each.visible and not each.duplicate for its in first.values() for each in its)

    with Client(server.grpc_address, timeout_s=60) as blocking:
        again = await asyncio.to_thread(blocking.submit_to_boards, MATCH)
    assert scores(again) == scores(first)
    assert all(each.duplicate for its in again.values() for each in its)

    sent = msgspec.json.Encoder(decimal_format="number").encode({"boards": MATCH})
    answer = body(await http.post("/v1/scores", content=sent, headers={"content-type": "application/json"}))
    assert [(each["score"], each["duplicate"]) for its in answer["boards"].values() for each in its] == [
        (Decimal("61.25"), True),
        (7, True),
        (9, True),
    ]


@pytest.mark.parametrize(
    ("board", "bad", "error", "cause"),
    [
        ("nowhere", event(delta=1), NotFoundError, "nowhere"),
        ("laps", event("cy", None, value=1), InvalidArgumentError, r"\['laps'\]\[1\]: it needs an event_id"),
        ("laps", event(value=2), InvalidArgumentError, "same player and event_id"),
        ("laps", event("cy", value="1.234"), InvalidArgumentError, r"\['laps'\]\[1\]"),
        ("laps", event("cy", value=101), OutOfRangeError, "max_score"),
        ("laps", event("cy", value=1, subscore=1), InvalidArgumentError, "subscore"),
        ("laps", event("cy"), InvalidArgumentError, "either a delta or a value"),
        ("laps", event("cy", delta=1, value=1), InvalidArgumentError, "either a delta or a value"),
        ("laps", event("", value=1), InvalidArgumentError, "player_id"),
        ("kills", event("cy", delta=51), OutOfRangeError, r"\['kills'\]\[2\]: delta 51"),
        ("kills", event("cy", delta=1, time=datetime.now(UTC) + timedelta(9)), OutOfRangeError, "24 hours"),
    ],
)
async def test_what_can_be_checked_first_leaves_every_board_unchanged(
    coordinator, client, board, bad, error, cause
):
    with pytest.raises(error, match=cause):
        await client.submit_to_boards(MATCH | {board: [*MATCH.get(board, []), bad]})
    assert await players(coordinator) == {"kills": 0, "laps": 0}


async def test_an_event_that_stored_state_rules_out_spares_the_rest(client, http):
    await client.submit("laps", "ann", value=90, event_id="m1")
    await client.submit("laps", "bob", value=90)
    match = MATCH | {"laps": [*MATCH["laps"], event("bob", delta=11), event("cy", delta=11)]}
    for _ in range(2):
        results = await client.submit_to_boards(match)
        assert scores(results) == {"kills": [7, 9], "laps": [AlreadyExistsError, OutOfRangeError, 11]}
    sent = {"boards": {"laps": [{"player_id": "bob", "event_id": "m1", "delta": 11}]}}
    assert (
        body(await http.post("/v1/scores", json=sent))["boards"]["laps"][0]["error"]["code"] == "OUT_OF_RANGE"
    )


@pytest.mark.parametrize("failure", [ResourceExhaustedError, UnavailableError])
async def test_a_retry_completes_a_match_that_one_board_failed_to_commit(coordinator, monkeypatch, failure):
    async def submit(writer, submission, submit=Writer.submit):
        if len(submission.players) == 1:
            raise failure("laps cannot commit")
        return await submit(writer, submission)

    with monkeypatch.context() as patch:
        patch.setattr(Writer, "submit", submit)
        if failure is UnavailableError:
            with pytest.raises(UnavailableError):
                await coordinator.submit_to_boards(MATCH)
        else:
            assert scores(await coordinator.submit_to_boards(MATCH)) == {"kills": [7, 9], "laps": [failure]}
    results = await coordinator.submit_to_boards(MATCH)
    assert scores(results) == {"kills": [7, 9], "laps": [Decimal("61.25")]}
    assert [its[0].duplicate for its in results.values()] == [False, True]


async def test_one_call_reads_boards_windows_and_segments_in_order(server, client, http):
    await client.submit_to_boards(MATCH)
    await client.start_season("kills", "two")
    views = [
        BoardView("kills"),
        BoardView("kills", "season"),
        BoardView("kills", "season:one", "region=eu"),
        BoardView("laps"),
    ]
    before = calls_answered("grpc", "rank_on_boards")
    standings = await client.rank_on_boards("ann", views, mode="exact")
    assert [s and (s.rank, s.score) for s in standings] == [(2, 7), None, (1, 7), (1, Decimal("61.25"))]
    with Client(server.grpc_address, timeout_s=60) as blocking:
        assert await asyncio.to_thread(blocking.rank_on_boards, "ann", views) == standings
    sent = {"player_id": "ann", "views": msgspec.to_builtins(views)}
    answer = body(await http.post("/v1/standings", json=sent))
    assert [s and s["rank"] for s in answer["standings"]] == [2, None, 1, 1]
    assert calls_answered("grpc", "rank_on_boards") == before + 2

    with pytest.raises(NotFoundError, match="nowhere"):
        await client.rank_on_boards("ann", [*views, BoardView("nowhere"), BoardView("laps", "hourly")])


async def test_calls_past_the_limits_or_of_the_wrong_shape_are_refused(coordinator, client, stub, http):
    too_many = {"kills": [event(delta=1)] * 5_001, "laps": [event(delta=1)] * 5_000}
    for boards, cause in (
        ({f"b{n}": [] for n in range(101)}, "at most 100 boards"),
        (too_many, "10,000 events"),
        ([("kills", event(delta=1))], "must map"),
        ({"kills": event(delta=1)}, "must map"),
        ({"kills": [{"player_id": "ann"}]}, "Event"),
    ):
        for api in (coordinator, client):
            with pytest.raises(InvalidArgumentError, match=cause):
                await api.submit_to_boards(boards)
    for views in ([BoardView("laps")] * 101, ["laps"], BoardView("laps")):
        for api in (coordinator, client):
            with pytest.raises(InvalidArgumentError, match="views"):
                await api.rank_on_boards("ann", views)
    assert await client.rank_on_boards("ann", [BoardView("laps")] * 100) == [None] * 100

    request = pb.SubmitToBoardsRequest(boards={"laps": {"events": [{"player_id": "ann", "value": "1"}]}})
    assert await stub.SubmitToBoards(request).code() == grpc.StatusCode.INVALID_ARGUMENT
    for path, sent in (
        ("/v1/scores", {"boards": msgspec.to_builtins(too_many)}),
        ("/v1/scores", {"boards": {"laps": [{"player_id": "ann", "event_id": "e", "value": 1, "tme": 1}]}}),
        ("/v1/standings", {"player_id": "ann", "views": [{"board": "kills", "windw": "season"}]}),
    ):
        assert refusal(await http.post(path, json=sent)) == (400, "INVALID_ARGUMENT")


async def test_an_empty_timestamp_is_refused_wherever_an_event_carries_one(coordinator, stub):
    sent = {"player_id": "ann", "event_id": "e", "value": "1", "time": {}}
    for call in (
        stub.Submit(pb.SubmitRequest(board="laps", event=sent)),
        stub.SubmitToBoards(pb.SubmitToBoardsRequest(boards={"laps": {"events": [sent]}})),
    ):
        assert await call.code() == grpc.StatusCode.INVALID_ARGUMENT
        assert "JavaScript Date" in await call.details()
    batch = pb.SubmitBatchRequest(board="laps", events=[sent, sent | {"time": {"nanos": 1}}])
    assert [each.error.code for each in (await stub.SubmitBatch(batch)).results] == ["INVALID_ARGUMENT", ""]


async def test_the_python_client_can_still_submit_the_first_instant_of_1970(client):
    result = await client.submit("kills", "ann", delta=1, time=datetime(1970, 1, 1, tzinfo=UTC))
    assert result.missed == ("monthly:1970-01",)


class TestKeys:
    @pytest.fixture
    def settings(self, settings, keys_file, monkeypatch):
        monkeypatch.setattr(keyring, "RELOAD_S", 0)
        return settings.model_copy(update={"keys_file": keys_file})

    @pytest.mark.parametrize("other", ["laps", "absent"])
    async def test_a_key_for_some_boards_reaches_no_other(self, coordinator, server, http, keys_file, other):
        secret = add_key(keys_file, "k", "read", "write", boards=("kills",))
        async with AsyncClient(server.grpc_address, api_key=secret, timeout_s=60) as client:
            for names in (["kills", other], [other, "kills"]):
                boards, views = {name: [event(delta=1)] for name in names}, list(map(BoardView, names))
                with pytest.raises(PermissionDeniedError):
                    await client.submit_to_boards(boards)
                with pytest.raises(PermissionDeniedError):
                    await client.rank_on_boards("ann", views)
                for path, sent in (
                    ("/v1/scores", {"boards": boards}),
                    ("/v1/standings", {"player_id": "ann", "views": views}),
                ):
                    response = await http.post(path, json=msgspec.to_builtins(sent), headers=bearer(secret))
                    assert refusal(response) == (403, "PERMISSION_DENIED")
            assert await players(coordinator) == {"kills": 0, "laps": 0}
            assert scores(await client.submit_to_boards({"kills": MATCH["kills"]})) == {"kills": [7, 9]}
            assert (await client.rank_on_boards("ann", [BoardView("kills")]))[0].rank == 2

    async def test_each_event_and_each_view_counts_against_a_rate(self, server, keys_file, monkeypatch):
        charged = []
        monkeypatch.setattr(keyring.Keyring, "charge", lambda _, key, items: charged.append(items))
        secret = add_key(keys_file, "k", "read", "write", rate_per_s=10)
        async with AsyncClient(server.grpc_address, api_key=secret, timeout_s=60) as client:
            await client.submit_to_boards(MATCH)
            assert sum(charged) == 3
            await client.rank_on_boards("ann", [BoardView("kills"), BoardView("laps")])
            assert sum(charged) == 5
