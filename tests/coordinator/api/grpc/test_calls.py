"""The gRPC service as a caller in another language meets it."""

import asyncio
import struct

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from coordinator import Coordinator
from coordinator.api.grpc.streams import WINDOW
from coordinator.api.server import Server
from shardboard import Event
from shardboard.limits import MAX_BATCH, MAX_MESSAGE_BYTES
from shardboard.v1 import leaderboards_pb2 as pb
from shardboard.v1 import packed_pb2, types_pb2, views_pb2
from shardboard.v1.leaderboards_pb2_grpc import LeaderboardsStub
from shardboard.wire import SERVICE
from tests.support.server import calls_answered, on_ports, until


def submission(board="b", **event):
    return pb.SubmitRequest(board=board, event=event)


async def code_of(call):
    with pytest.raises(grpc.aio.AioRpcError) as caught:
        await call
    return caught.value.code().name


async def test_a_board_needs_only_a_name(stub):
    board = await stub.CreateBoard(pb.CreateBoardRequest(name="b"))
    assert (board.layout, board.shards, board.exact_top) == (types_pb2.LAYOUT_HASH, 16, 100_000)


async def test_rows_carry_scores_as_decimal_strings(stub):
    await stub.CreateBoard(pb.CreateBoardRequest(name="b", shards=2, decimals=2))
    assert (await stub.Submit(submission(player_id="ann", value="1.5"))).score == "1.50"
    events = [
        {"player_id": "bob", "delta": "-1e1", "event_id": "e"},
        {"player_id": "bob", "delta": "1"},
        {"player_id": "bob"},
        {"player_id": "bob", "value": "1", "time": {"seconds": 2**60}},
        {"player_id": "cy", "value": "0"},
    ]
    batch = await stub.SubmitBatch(pb.SubmitBatchRequest(board="b", events=events))
    assert [r.error.code or r.result.score for r in batch.results] == [
        "-10.00",
        *["INVALID_ARGUMENT"] * 3,
        "0.00",
    ]

    standing = (await stub.Rank(pb.RankRequest(board="b", player_id="ann", around=1))).standing
    assert (standing.rank, standing.top_percent, standing.label) == (1, 100 / 3, "Top 34%")
    assert standing.neighbours == (await stub.Top(pb.TopRequest(board="b", fresh=True))).entries
    found = await stub.Ranks(pb.RanksRequest(board="b", player_ids=["bob", "nobody"]))
    assert [(r.HasField("standing"), r.standing.rank) for r in found.results] == [(True, 3), (False, 0)]

    columns = await stub.RankPacked(packed_pb2.RankPackedRequest(board="b", player_ids=["bob", "ann"]))
    assert (columns.score_units, columns.ranks) == (struct.pack("<2q", -1000, 150), struct.pack("<2q", 3, 1))
    assert (columns.exact, columns.rank_lows, columns.rank_highs) == (b"\1\1", b"", b"")


async def test_bad_requests_get_their_status(stub, channel):
    await stub.CreateBoard(pb.CreateBoardRequest(name="b", shards=1))
    before = calls_answered("grpc", "get_board", "NOT_FOUND")
    assert await code_of(stub.GetBoard(pb.GetBoardRequest(board="other"))) == "NOT_FOUND"
    await until(lambda: calls_answered("grpc", "get_board", "NOT_FOUND") == before + 1)
    assert await code_of(stub.Submit(submission(player_id="p", value="1e17"))) == "OUT_OF_RANGE"
    huge = submission(player_id="x" * MAX_MESSAGE_BYTES, value="1")
    assert await code_of(stub.Submit(huge)) == "RESOURCE_EXHAUSTED"
    for call in [
        stub.Submit(submission(player_id="p", delta="1")),
        stub.Submit(submission(player_id="p", value="")),
        stub.Submit(submission(player_id="p", value="9" * 100_000)),
        stub.SubmitBatch(pb.SubmitBatchRequest(board="b", events=[{}] * (MAX_BATCH + 1))),
        stub.SubmitPacked(packed_pb2.SubmitPackedRequest(board="b", player_ids=["p"], amounts=["1"])),
        stub.Rank(pb.RankRequest(board="b", player_id="p", mode=9)),
        stub.Top(pb.TopRequest(board="b", from_rank=0)),
        channel.unary_unary(f"/{SERVICE}/Top")(b"\xff\xff"),
    ]:
        assert await code_of(call) == "INVALID_ARGUMENT"


async def test_a_submit_stream_answers_in_order_past_its_window(stub, coordinator):
    for name in ("b", "c"):
        await coordinator.create_board(name, shards=1)
    count = WINDOW + 100
    requests = [submission("bc"[n % 2], player_id="p", delta="1", event_id=str(n)) for n in range(count)]
    requests[5:5] = [submission("other", player_id="p", value="1"), submission(player_id="p", value="x")]
    outcomes = [o.error.code or o.result.score async for o in stub.SubmitStream(iter(requests))]
    want = [str(n // 2 + 1) for n in range(count)]
    assert outcomes == [*want[:5], "NOT_FOUND", "INVALID_ARGUMENT", *want[5:]]


async def test_a_rank_stream_answers_each_request_in_its_own_way(stub, coordinator):
    await coordinator.create_board("b", shards=2)
    for player, score in (("ann", 2), ("bob", 1)):
        await coordinator.submit("b", player, value=score)
    requests = [
        pb.RankRequest(board="b", player_id="bob"),
        pb.RankRequest(board="b", player_id=""),
        pb.RankRequest(board="b", player_id="nobody"),
        pb.RankRequest(board="other", player_id="bob"),
        pb.RankRequest(board="b", player_id="ann", around=1),
        pb.RankRequest(board="b", player_id="ann", mode=9),
    ]
    outcomes = [outcome async for outcome in stub.RankStream(iter(requests))]
    got = [outcome.error.code or outcome.standing.rank for outcome in outcomes]
    assert got == [2, "INVALID_ARGUMENT", 0, "NOT_FOUND", 1, "INVALID_ARGUMENT"]
    assert (outcomes[2].WhichOneof("outcome"), len(outcomes[4].standing.neighbours)) == (None, 2)


async def test_an_abandoned_stream_ends_on_the_server(stub):
    before = calls_answered("grpc", "rank_stream", "CANCELLED") + calls_answered("grpc", "rank_stream")
    call = stub.RankStream()
    await call.write(pb.RankRequest(board="b", player_id="p"))
    assert (await call.read()).error.code == "NOT_FOUND"
    call.cancel()
    await until(
        lambda: (
            calls_answered("grpc", "rank_stream", "CANCELLED") + calls_answered("grpc", "rank_stream")
            > before
        )
    )


async def test_a_drain_ends_an_open_stream_with_a_reason(coordinator, settings):
    await coordinator.create_board("b", shards=1)
    async with Server(coordinator, on_ports(settings)) as server:
        channel = grpc.aio.insecure_channel(server.grpc_address)
        call = LeaderboardsStub(channel).SubmitStream()
        await call.write(submission(player_id="p", value="1"))
        assert (await call.read()).result.score == "1"
    async with channel:
        assert await code_of(call.read()) == "UNAVAILABLE"
        assert "shutting down" in await call.details()


async def test_a_drain_waits_for_work_but_not_for_a_watcher_who_has_stopped_reading(
    coordinator, settings, monkeypatch
):
    monkeypatch.setattr("coordinator.api.server.DRAIN_S", 3_600)
    monkeypatch.setattr("coordinator.api.grpc.server._LAST_MESSAGE_S", 0.01)
    await coordinator.create_board("b", shards=1)
    await coordinator.submit_many("b", [Event(player_id=f"{n:0256}", value=n) for n in range(1_000)])
    begun = asyncio.Event()

    async def slow_doctor():
        begun.set()
        await asyncio.sleep(0.3)
        return []

    monkeypatch.setattr(coordinator, "doctor", slow_doctor)
    async with asyncio.timeout(60), Server(coordinator, on_ports(settings)) as server:
        # Without the probe, the connection's window stays smaller than the page.
        channel = grpc.aio.insecure_channel(server.grpc_address, [("grpc.http2.bdp_probe", 0)])
        stub = LeaderboardsStub(channel)
        stalled = stub.WatchTop(views_pb2.WatchTopRequest(board="b", limit=1_000))
        await stalled.initial_metadata()
        work = stub.Doctor(pb.DoctorRequest())
        await begun.wait()
    async with channel:
        assert await work == pb.DoctorResponse()
        assert await code_of(stalled.read()) == "UNAVAILABLE"


async def test_an_event_with_segments_and_no_amount_is_a_move_but_an_empty_amount_is_refused(stub):
    await stub.CreateBoard(pb.CreateBoardRequest(name="b", shards=1))
    await stub.Submit(submission(player_id="ann", value="5"))
    assert (await stub.Submit(submission(player_id="ann", segments={"region": "eu"}))).score == "5"
    empty = submission(player_id="ann", value="", segments={"region": "us"})
    assert await code_of(stub.Submit(empty)) == "INVALID_ARGUMENT"
    assert (await stub.Top(pb.TopRequest(board="b", segment="region=eu"))).total == 1


async def test_reflection_lists_the_service(channel):
    request = reflection_pb2.ServerReflectionRequest(list_services="")
    call = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo(iter([request]))
    (answer,) = [answer async for answer in call]
    assert SERVICE in [service.name for service in answer.list_services_response.service]


async def test_health_follows_redis(own_cluster, settings):
    settings = on_ports(settings).model_copy(update={"redis_url": own_cluster.url})
    async with (
        Coordinator(settings) as coordinator,
        Server(coordinator, settings) as server,
        grpc.aio.insecure_channel(server.grpc_address) as channel,
    ):

        async def is_serving(service):
            answer = await health_pb2_grpc.HealthStub(channel).Check(
                health_pb2.HealthCheckRequest(service=service)
            )
            return answer.status == answer.SERVING

        async def is_down():
            return not await is_serving(SERVICE)

        assert await is_serving(SERVICE)
        await asyncio.to_thread(own_cluster.stop)
        await until(is_down)
        assert await is_serving("")


async def test_health_lists_every_name(channel):
    answer = await health_pb2_grpc.HealthStub(channel).List(health_pb2.HealthListRequest())
    statuses = {name: reply.status for name, reply in answer.statuses.items()}
    serving = health_pb2.HealthCheckResponse.SERVING
    assert statuses == {"": serving, "shardboard.v1.Leaderboards": serving, "shardboard.v1.Contests": serving}
