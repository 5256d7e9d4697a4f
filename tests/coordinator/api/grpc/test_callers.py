"""gRPC callers who come all at once, stop halfway, or stay silent."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager, suppress

import grpc
import ngh2
import pytest

from coordinator.api.grpc import connection, exchange, half_sent
from coordinator.api.server import Server
from shardboard.v1 import leaderboards_pb2 as pb
from shardboard.v1 import views_pb2
from shardboard.v1.leaderboards_pb2_grpc import LeaderboardsStub
from tests.support.http2 import RANK_PATH, RawCaller, connected
from tests.support.server import calls_answered, until

RANK = pb.RankRequest(board="b", player_id="ann")
HALF = b"\0" + (100).to_bytes(4) + b"\x0a\x01b"
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


@pytest.fixture(autouse=True)
async def board(coordinator):
    await coordinator.create_board("b", shards=1)
    await coordinator.submit("b", "ann", value=1)


@pytest.fixture
def serve(coordinator, settings):
    @asynccontextmanager
    async def serve(**changes):
        async with (
            Server(coordinator, settings.model_copy(update=changes)) as server,
            grpc.aio.insecure_channel(server.grpc_address) as channel,
        ):
            yield server.grpc_address, LeaderboardsStub(channel)

    return serve


@pytest.fixture(autouse=True)
def quick_sweeps(monkeypatch):
    monkeypatch.setattr("coordinator.api.grpc.server._SWEEP_S", 0.02)


async def test_each_call_of_a_burst_is_answered_or_refused(serve):
    async with serve(max_calls=1) as (address, _):
        with grpc.insecure_channel(address) as channel:
            rank = LeaderboardsStub(channel).Rank
            await asyncio.to_thread(rank, RANK)
            # The server shares this thread, so it takes none of the calls until all have been made.
            calls = [rank.future(RANK) for _ in range(3_500)]
            seen = await asyncio.to_thread(lambda: Counter(call.code().name for call in calls))
    assert "OK" in seen
    assert set(seen) <= {"OK", "RESOURCE_EXHAUSTED"}, seen


async def test_calls_with_half_a_request_hold_no_place(serve):
    async with serve(max_calls=1) as (address, stub), RawCaller(address) as stalled:
        for _ in range(10):
            stalled.call(HALF, is_whole=False)
        await stalled.round_trip()
        assert (await stub.Rank(RANK)).standing.rank == 1


@pytest.mark.parametrize(("method", "sent"), [("", b""), ("", HALF), ("Stream", HALF)])
async def test_a_request_that_never_completes_is_timed_out(server, monkeypatch, method, sent):
    monkeypatch.setattr(half_sent, "REQUEST_TIMEOUT_S", 0.05)
    async with RawCaller(server.grpc_address) as stalled:
        status, message = await stalled.status(stalled.call(sent, path=RANK_PATH + method, is_whole=False))
    assert (status, "did not arrive" in message) == ("DEADLINE_EXCEEDED", True)


async def test_the_oldest_half_sent_requests_make_room_for_one_that_is_being_sent(server, stub, monkeypatch):
    monkeypatch.setattr(half_sent, "MAX_BYTES", 1_000_000)
    async with RawCaller(server.grpc_address) as stalled:
        calls = []
        for _ in range(3):
            calls.append(stalled.call(b"\0" + (10**6).to_bytes(4) + bytes(300_000), is_whole=False))
            await stalled.round_trip()
        assert not stalled.statuses
        large = pb.RanksRequest(board="b", player_ids=["x" * 100] * 9_000)
        assert len((await stub.Ranks(large)).results) == 9_000
        assert (await stalled.status(calls[0]))[0] == "RESOURCE_EXHAUSTED"


async def test_callers_who_give_up_halfway_count_as_cancelled_and_log_no_fault(server, caplog):
    cancelled = calls_answered("grpc", "rank", "CANCELLED")
    for _ in range(20):
        async with RawCaller(server.grpc_address) as stalled:
            stalled.call(HALF, is_whole=False)
            await stalled.round_trip()
    await until(lambda: calls_answered("grpc", "rank", "CANCELLED") == cancelled + 20)
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


async def test_a_call_that_ends_with_no_request_is_told_so(channel):
    assert (await channel.stream_unary(RANK_PATH)(iter([])).code()).name == "INVALID_ARGUMENT"


async def test_silent_streams_hold_no_place(serve, monkeypatch):
    opened, requests = [], exchange.Exchange._requests
    monkeypatch.setattr(exchange.Exchange, "_requests", lambda *args: opened.append(1) or requests(*args))
    async with serve(max_calls=1) as (_, stub):
        silent = [stub.SubmitStream() for _ in range(5)] + [stub.RankStream() for _ in range(5)]
        await until(lambda: len(opened) == 10)  # A stream that opens while the place is taken is refused.
        await until(lambda: is_answered(stub))
        for stream in silent[5:]:  # each falls silent again, and leaves the place to the next
            await until(lambda stream=stream: is_ranked_on(stream))
        assert not any(stream.done() for stream in silent)


async def test_a_request_on_a_stream_needs_a_place_and_is_refused_alone(serve):
    async with serve(max_calls=1) as (_, stub):
        stream = stub.RankStream()
        assert await is_ranked_on(stream)
        await until(lambda: is_answered(stub))
        watcher = stub.WatchTop(views_pb2.WatchTopRequest(board="b"))
        await watcher.read()
        await stream.write(RANK)
        assert (await stream.read()).error.code == "RESOURCE_EXHAUSTED"
        watcher.cancel()
        await until(lambda: is_ranked_on(stream))


async def test_a_stream_that_is_owed_an_answer_holds_a_place_until_it_hangs_up(
    serve, coordinator, monkeypatch
):
    begun = asyncio.Event()

    async def never(*_):
        begun.set()
        await asyncio.Event().wait()

    monkeypatch.setattr(coordinator, "submit_columns", never)
    async with serve(max_calls=1) as (_, stub):
        stream = stub.SubmitStream()
        await stream.write(pb.SubmitRequest(board="b", event={"player_id": "ann", "value": "2"}))
        await begun.wait()
        assert (await stub.Rank(RANK).code()).name == "RESOURCE_EXHAUSTED"
        stream.cancel()
        await until(lambda: is_answered(stub))


async def is_answered(stub):
    return await stub.Rank(RANK).code() == grpc.StatusCode.OK


async def is_ranked_on(stream):
    await stream.write(RANK)
    return (await stream.read()).standing.rank == 1


@pytest.mark.parametrize("sent", [b"", PREFACE[:10], PREFACE])
async def test_a_stalled_handshake_is_closed(serve, monkeypatch, sent):
    monkeypatch.setattr(connection, "HANDSHAKE_TIMEOUT_S", 0.1)
    async with serve() as (address, _), connected(address, sent) as (reader, _), asyncio.timeout(50):
        with suppress(ConnectionError):
            await reader.read()
            assert reader.at_eof()


async def test_a_silent_caller_is_pinged_and_dropped_only_if_they_do_not_answer(server, monkeypatch):
    monkeypatch.setattr(connection, "PING_AFTER_S", 0.01)
    async with RawCaller(server.grpc_address) as caller:
        waiting = caller.call(HALF, is_whole=False)
        for _ in range(3):
            await caller.next(ngh2.PingReceived)
        monkeypatch.setattr(connection, "PING_TIMEOUT_S", 0.01)
        await caller.ignore_until_closed()
    assert waiting not in caller.statuses


async def test_an_idle_connection_is_closed_and_a_stock_client_carries_on(serve, monkeypatch):
    monkeypatch.setattr(connection, "IDLE_TIMEOUT_S", 0.3)
    async with (
        serve() as (address, stub),
        grpc.aio.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)]) as channel,
    ):
        stream = stub.RankStream()
        assert await is_ranked_on(stream)
        for _ in range(2):
            assert await is_answered(LeaderboardsStub(channel))
            await until(lambda: channel.get_state() == grpc.ChannelConnectivity.IDLE)
        assert await is_ranked_on(stream)


@pytest.mark.parametrize(("size", "code"), [(15_000, "OK"), (17_000, "RESOURCE_EXHAUSTED")])
async def test_metadata_has_one_limit(stub, size, code):
    calls = [stub.Rank(RANK, metadata=[("padding", "x" * size)]) for _ in range(20)]
    assert {(await call.code()).name for call in calls} == {code}
