"""gRPC callers who come all at once, stop halfway, or stay silent."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager, closing

import grpc
import pytest

from coordinator.api.grpc import exchange
from coordinator.api.grpc import server as grpc_server
from coordinator.api.server import Server
from shardboard.v1 import leaderboards_pb2 as pb
from shardboard.v1 import views_pb2
from shardboard.v1.leaderboards_pb2_grpc import LeaderboardsStub
from tests.support.server import calls_answered, port_of, until

RANK = pb.RankRequest(board="b", player_id="ann")
RANK_PATH = "/shardboard.v1.Leaderboards/Rank"
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, SETTINGS, PING = 0, 1, 4, 6
ACK, END_HEADERS = 1, 4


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


def shorten(monkeypatch, option, times):
    monkeypatch.setitem(grpc_server._OPTIONS, option, grpc_server._OPTIONS[option] // times)


def frame(kind, flags=0, stream=0, payload=b""):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def half_a_call(stream):
    """No stock client can stop inside a message, so these are HTTP/2 frames with uncompressed headers."""
    headers = {":method": "POST", ":scheme": "http", ":path": RANK_PATH, ":authority": "localhost"}
    headers |= {"content-type": "application/grpc", "te": "trailers"}
    block = "".join(f"\0{chr(len(name))}{name}{chr(len(value))}{value}" for name, value in headers.items())
    message = b"\0" + (100).to_bytes(4) + b"\x0a\x01b"
    return frame(HEADERS, END_HEADERS, stream, block.encode()) + frame(DATA, 0, stream, message)


async def read_until(reader, writer, wanted):
    """Answers settings and pings as a client does, and returns the payload of the first `wanted` frame."""
    while True:
        head = await reader.readexactly(9)
        payload, kind, flags = await reader.readexactly(int.from_bytes(head[:3])), head[3], head[4]
        if kind in (SETTINGS, PING) and not flags & ACK:
            writer.write(frame(kind, ACK, 0, payload if kind == PING else b""))
        elif kind == wanted:
            return payload


@asynccontextmanager
async def connected(address, sent):
    reader, writer = await asyncio.open_connection("127.0.0.1", port_of(address))
    with closing(writer):
        writer.write(sent)
        yield reader, writer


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
    calls = b"".join(map(half_a_call, range(1, 20, 2)))
    async with (
        serve(max_calls=1) as (address, stub),
        connected(address, PREFACE + frame(SETTINGS) + calls + frame(PING, payload=bytes(8))) as stalled,
    ):
        await read_until(*stalled, PING)
        assert (await stub.Rank(RANK)).standing.rank == 1


async def test_a_request_that_never_completes_is_timed_out(serve, monkeypatch):
    monkeypatch.setattr(exchange, "REQUEST_TIMEOUT_S", 0.05)
    async with (
        serve() as (address, _),
        connected(address, PREFACE + frame(SETTINGS) + half_a_call(1)) as stalled,
    ):
        while b"did not arrive" not in await read_until(*stalled, HEADERS):
            pass


async def test_callers_who_give_up_halfway_count_as_cancelled_and_log_no_fault(server, caplog):
    def ended():
        return [calls_answered("grpc", "rank", code) for code in ("CANCELLED", "INVALID_ARGUMENT")]

    cancelled, invalid = ended()
    for gone in range(1, 21):
        sent = PREFACE + frame(SETTINGS) + half_a_call(1) + frame(PING, payload=bytes(8))
        async with connected(server.grpc_address, sent) as stalled:
            await read_until(*stalled, PING)
            async with grpc.aio.insecure_channel(server.grpc_address) as channel:
                # Calls are taken in order, so the stalled one has begun once this one is answered.
                assert await is_answered(LeaderboardsStub(channel))
        await until(lambda gone=gone: sum(ended()) == cancelled + invalid + gone)
    assert ended() == [cancelled + 20, invalid]
    assert [record for record in caplog.records if record.name.startswith("grpc")] == []


async def test_a_call_that_ends_with_no_request_is_told_so(channel):
    assert (await channel.stream_unary(RANK_PATH)(iter([])).code()).name == "INVALID_ARGUMENT"


async def test_silent_streams_hold_no_place(serve, monkeypatch):
    opened, requests = [], exchange.Exchange.requests
    monkeypatch.setattr(exchange.Exchange, "requests", lambda *args: opened.append(1) or requests(*args))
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
    shorten(monkeypatch, "grpc.server_handshake_timeout_ms", 100)
    async with serve() as (address, _), connected(address, sent) as (reader, _), asyncio.timeout(50):
        await reader.read()
        assert reader.at_eof()


async def test_an_idle_connection_is_closed_and_a_stock_client_carries_on(serve, monkeypatch):
    shorten(monkeypatch, "grpc.max_connection_idle_ms", 1_000)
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
