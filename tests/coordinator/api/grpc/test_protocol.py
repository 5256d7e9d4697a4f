"""The rules of gRPC itself: compression, deadlines, cancellation, statuses, and malformed calls."""

import asyncio
import gzip

import grpc
import ngh2
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from coordinator.api.grpc.framing import timeout_seconds
from coordinator.api.server import Server
from shardboard import NotFoundError
from shardboard.limits import MAX_MESSAGE_BYTES
from shardboard.v1 import leaderboards_pb2 as pb
from shardboard.v1.leaderboards_pb2_grpc import LeaderboardsStub
from shardboard.wire import SERVICE
from tests.support.http2 import RANK_PATH, RawCaller, connected, message
from tests.support.server import until

RANK = pb.RankRequest(board="b", player_id="ann")
ZIPPED = gzip.compress(RANK.SerializeToString())


@pytest.fixture(autouse=True)
async def board(coordinator, caplog):
    await coordinator.create_board("b", shards=1)
    await coordinator.submit("b", "ann", value=1)
    yield
    assert [record for record in caplog.get_records("call") if record.levelname == "ERROR"] == []


@pytest.fixture
def stuck(coordinator, monkeypatch):
    """Holds the tasks of the `Doctor` calls that are running. None ends by itself."""
    running = set()

    async def doctor():
        running.add(asyncio.current_task())
        try:
            await asyncio.Event().wait()
        finally:
            running.remove(asyncio.current_task())

    monkeypatch.setattr(coordinator, "doctor", doctor)
    return running


def compressed(data):
    return b"\1" + len(data).to_bytes(4) + data


@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
async def test_compressed_requests_are_read_and_limited_by_their_full_size(stub, compression):
    many = pb.RanksRequest(board="b", player_ids=["ann"] * 1_000)
    assert [r.standing.rank for r in (await stub.Ranks(many, compression=compression)).results] == [1] * 1_000
    absent = pb.RankRequest(board="b", player_id="x" * 200)
    stream = stub.RankStream(iter([absent, RANK]), compression=compression)
    assert [outcome.standing.rank async for outcome in stream] == [0, 1]
    bomb = pb.RankRequest(board="b", player_id="x" * MAX_MESSAGE_BYTES)
    assert (await stub.Rank(bomb, compression=compression).code()).name == "RESOURCE_EXHAUSTED"


async def test_each_malformed_call_gets_its_status_and_spares_the_connection(server):
    cases = [
        (compressed(ZIPPED), {"grpc_encoding": "gzip"}, "OK"),
        (compressed(ZIPPED[:-4]), {"grpc_encoding": "gzip"}, "INVALID_ARGUMENT"),
        (compressed(ZIPPED * 2), {"grpc_encoding": "gzip"}, "INVALID_ARGUMENT"),
        (compressed(ZIPPED), {"grpc_encoding": "deflate"}, "INVALID_ARGUMENT"),
        (compressed(ZIPPED), {"grpc_encoding": "snappy"}, "UNIMPLEMENTED"),
        (message(RANK)[:-1], {}, "INVALID_ARGUMENT"),
        (message(RANK)[:-1], {"path": RANK_PATH + "Stream"}, "INVALID_ARGUMENT"),
        (b"\0" + (MAX_MESSAGE_BYTES + 1).to_bytes(4), {"is_whole": False}, "RESOURCE_EXHAUSTED"),
        (message(RANK), {"path": RANK_PATH + "le"}, "UNIMPLEMENTED"),
        (message(RANK), {"grpc_timeout": "soon"}, "INVALID_ARGUMENT"),
        (message(RANK), {"grpc_timeout": "0n"}, "DEADLINE_EXCEEDED"),
        (message(RANK), {"content_type": "text/plain"}, "415"),
        (message(RANK), {"content_type": "application/grpc+proto"}, "OK"),
        (message(RANK), {"is_whole": False}, "OK"),
    ]
    async with RawCaller(server.grpc_address) as caller:
        caller.call(message(RANK), connection="close")  # HTTP/2 forbids this header
        assert (await caller.next(ngh2.StreamReset)).error_code == ngh2.ErrorCode.PROTOCOL_ERROR
        for body, options, status in cases:
            assert (await caller.status(caller.call(body, **options)))[0] == status, (body, options)


async def test_a_caller_who_is_still_sending_when_refused_is_told_to_stop(server):
    async with RawCaller(server.grpc_address) as caller:
        refused = caller.call(b"", path="/nothing", is_whole=False)
        assert (await caller.next(ngh2.StreamReset)).error_code == ngh2.ErrorCode.NO_ERROR
        assert caller.statuses[refused][0] == "UNIMPLEMENTED"


async def test_a_caller_who_speaks_http_1_is_dropped(server):
    async with connected(server.grpc_address, b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n") as (reader, _):
        assert b"HTTP/1.1" not in await asyncio.wait_for(reader.read(), 15)


def test_a_timeout_is_read_in_each_unit():
    texts = [b"2H", b"2M", b"2S", b"2m", b"2u", b"99999999n"]
    assert list(map(timeout_seconds, texts)) == pytest.approx([7200, 120, 2, 2e-3, 2e-6, 0.099999999])


async def test_a_deadline_ends_the_work_even_if_the_caller_does_not(server, stuck):
    async with RawCaller(server.grpc_address) as caller:
        late = caller.call(message(pb.DoctorRequest()), path=f"/{SERVICE}/Doctor", grpc_timeout="50m")
        assert (await caller.status(late))[0] == "DEADLINE_EXCEEDED"
        await until(lambda: not stuck)


async def test_thousands_of_cancelled_calls_end_their_work_and_spare_the_others(stub, stuck):
    bystander = stub.RankStream()
    calls = [stub.Doctor(pb.DoctorRequest()) for _ in range(1_500)]
    await until(lambda: len(stuck) == len(calls))
    for call in calls:
        call.cancel()
    await until(lambda: not stuck)
    await bystander.write(RANK)
    assert (await bystander.read()).standing.rank == 1


async def test_a_drain_cancels_what_outlasts_it(coordinator, settings, stuck, monkeypatch):
    monkeypatch.setattr("coordinator.api.server.DRAIN_S", 0.1)
    async with Server(coordinator, settings) as server:
        channel = grpc.aio.insecure_channel(server.grpc_address)
        call = LeaderboardsStub(channel).Doctor(pb.DoctorRequest())
        await until(lambda: stuck)
    assert not stuck
    async with channel:
        assert (await call.code()).name == "UNAVAILABLE"


async def test_a_call_that_crosses_the_notice_of_a_drain_is_answered(coordinator, settings, monkeypatch):
    monkeypatch.setattr("coordinator.api.grpc.server._LAST_MESSAGE_S", 60)
    server = await Server(coordinator, settings).__aenter__()
    async with RawCaller(server.grpc_address) as caller:
        stopping = asyncio.ensure_future(server.__aexit__())
        await until(lambda: caller.has_unread_bytes)
        assert (await caller.status(caller.call(message(RANK))))[0] == "OK"
    await stopping


async def test_an_error_keeps_its_text_whatever_the_characters(stub, coordinator, monkeypatch):
    text = "100%25 of\r\n選手 ñ 🎮"

    async def doctor():
        raise NotFoundError(f" {text} ")

    monkeypatch.setattr(coordinator, "doctor", doctor)
    call = stub.Doctor(pb.DoctorRequest())
    assert ((await call.code()).name, await call.details()) == ("NOT_FOUND", text)
    assert (await call.trailing_metadata())["shardboard-code"] == "NOT_FOUND"


async def test_a_health_watcher_hears_of_the_drain(coordinator, settings, monkeypatch):
    monkeypatch.setattr("coordinator.api.grpc.server._LAST_MESSAGE_S", 60)
    async with Server(coordinator, settings) as server:
        channel = grpc.aio.insecure_channel(server.grpc_address)
        health = health_pb2_grpc.HealthStub(channel)
        known, unknown = (health.Watch(health_pb2.HealthCheckRequest(service=s)) for s in ("", "other"))
        first, other = await known.read(), await unknown.read()
        assert (first.status, other.status) == (first.SERVING, first.SERVICE_UNKNOWN)
        assert (await health.Check(health_pb2.HealthCheckRequest(service="other")).code()).name == "NOT_FOUND"
        last = asyncio.ensure_future(known.read())
    async with channel:
        assert (await last).status == first.NOT_SERVING
        assert [(await call.code()).name for call in (known, unknown)] == ["UNAVAILABLE"] * 2


async def test_reflection_describes_a_call(server):
    with grpc.insecure_channel(server.grpc_address) as channel:
        database = ProtoReflectionDescriptorDatabase(channel)
        file = await asyncio.to_thread(database.FindFileContainingSymbol, SERVICE)
    assert "Rank" in [method.name for method in file.service[0].method]


@pytest.mark.parametrize("path", [RANK_PATH, RANK_PATH + "Stream", "/nothing"])
async def test_calls_that_are_cancelled_as_they_arrive_spare_the_connection(server, path):
    async with RawCaller(server.grpc_address) as caller:
        calls = [caller.call(message(RANK), path=path) for _ in range(10)]
        caller.send()
        for call in calls:
            caller.http2.reset_stream(call)
        assert (await caller.status(caller.call(message(RANK))))[0] == "OK"
