"""What the server holds for callers who read slowly or send fast, and what single calls share."""

import asyncio
from contextlib import AsyncExitStack

import pytest
from prometheus_client import REGISTRY

from coordinator.api.grpc import exchange, overload
from coordinator.api.grpc.connection import STREAM_WINDOW_BYTES
from coordinator.api.server import Server
from shardboard import Entry, Event
from shardboard.v1 import leaderboards_pb2 as pb
from shardboard.v1 import views_pb2
from shardboard.wire import SERVICE
from shardboard.wire.rpcs import Rpc
from tests.support.http2 import RawCaller, message
from tests.support.server import calls_answered, until

RANK = message(pb.RankRequest(board="b", player_id="p0"))
EXPORT = message(pb.ExportRequest(board="b"))


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"top_cache_s": 3_600})


@pytest.fixture(autouse=True)
async def board(coordinator):
    await coordinator.create_board("b", shards=1)
    await coordinator.submit_many("b", [Event(player_id=f"p{n}", value=-n) for n in range(100)])


@pytest.fixture
def exported(coordinator, monkeypatch):
    """An export of 200 chunks of 100 kB. This lists those that have been made."""
    made, chunk = [], [Entry(player_id="x" * 1_000, score=1, rank=1)] * 100

    async def export(**_):
        for number in range(200):
            made.append(number)
            yield chunk

    monkeypatch.setattr(coordinator, "export", export)
    return made


async def test_a_stream_waits_for_its_reader_and_holds_up_no_other_call(server, exported):
    async with RawCaller(server.grpc_address, window=150_000) as caller:
        export = caller.call(EXPORT, path=f"/{SERVICE}/Export")
        await caller.round_trip()
        await until(lambda: len(exported) >= 2)
        assert (await caller.status(caller.call(RANK)))[0] == "OK"
        assert len(exported) == 2
        caller.http2.set_local_window_size(2**30, stream_id=export)
        assert (await caller.status(export))[0] == "OK"
        assert len(exported) == 200


async def test_a_connection_with_too_much_unread_gets_no_new_calls(server, exported, monkeypatch):
    monkeypatch.setattr(exchange, "MAX_UNREAD_BYTES", 50_000)
    async with RawCaller(server.grpc_address, window=1_000) as caller:
        export = caller.call(EXPORT, path=f"/{SERVICE}/Export")
        await caller.round_trip()
        await until(lambda: exported)
        assert (await caller.status(caller.call(RANK)))[0] == "RESOURCE_EXHAUSTED"
        caller.http2.reset_stream(export)
        assert (await caller.status(caller.call(RANK)))[0] == "OK"


async def test_a_stream_that_is_behind_stops_its_sender_and_no_other_call(server, coordinator, monkeypatch):
    released, rank_columns = asyncio.Event(), coordinator.rank_columns

    async def held(board, *arguments):
        await released.wait()
        return await rank_columns(board, *arguments)

    monkeypatch.setattr(coordinator, "rank_columns", held)
    sent = message(pb.RankRequest(board="b", player_id="x" * 250)) * 12_000
    async with RawCaller(server.grpc_address) as caller:
        stream = caller.call(sent, path=f"/{SERVICE}/RankStream")
        for _ in range(10):
            top = caller.call(message(pb.TopRequest(board="b")), path=f"/{SERVICE}/Top")
            assert (await caller.status(top))[0] == "OK"
        assert len(sent) - caller.http2.queued_body_size(stream) <= 2 * STREAM_WINDOW_BYTES
        released.set()
        assert (await caller.status(stream))[0] == "OK"


@pytest.fixture
async def flooded(coordinator, settings, monkeypatch):
    """A server with room for 100 calls, whose ranks wait until `released` is set."""
    released, rank = asyncio.Event(), coordinator.rank

    async def held(**arguments):
        await released.wait()
        return await rank(**arguments)

    monkeypatch.setattr(coordinator, "rank", held)
    async with Server(coordinator, settings.model_copy(update={"max_calls": 100})) as server:
        yield server.grpc_address, released
        released.set()


async def test_a_flood_is_refused_unseen_and_counted_while_the_admitted_wait(flooded, monkeypatch):
    address, released = flooded
    opened, begin = [], exchange.Exchange.__init__
    monkeypatch.setattr(exchange.Exchange, "__init__", lambda *args: opened.append(1) or begin(*args))
    refused = calls_answered("grpc", "rank", "RESOURCE_EXHAUSTED")
    async with RawCaller(address) as caller:
        calls = [caller.call(RANK) for _ in range(100)]
        for _ in range(20):
            caller.send()
            calls += [caller.call(RANK) for _ in range(100)]
        health = caller.call(message(pb.DoctorRequest()), path="/grpc.health.v1.Health/Check")
        assert [(await caller.status(call))[0] for call in calls[100:]] == ["RESOURCE_EXHAUSTED"] * 2_000
        assert (await caller.status(health))[0] == "OK"
        released.set()
        assert [(await caller.status(call))[0] for call in calls[:100]] == ["OK"] * 100
        assert (await caller.status(caller.call(RANK)))[0] == "OK"
    assert calls_answered("grpc", "rank", "RESOURCE_EXHAUSTED") == refused + 2_000
    assert len(opened) < 1_500


async def test_a_connection_whose_refusals_take_too_long_is_left_unread_and_others_are_not(
    flooded, monkeypatch
):
    address, released = flooded
    monkeypatch.setattr(overload, "_REFUSING_SHARE", 1e-9)
    async with RawCaller(address) as flooder, RawCaller(address) as other:
        for _ in range(20):
            calls = [flooder.call(RANK) for _ in range(100)]
            flooder.send()
        await flooder.status(101 * 2 + 1)  # the second call that found no room
        released.set()
        await flooder.status(1)
        assert (await other.status(other.call(RANK)))[0] == "OK"
        assert not any(call in flooder.statuses for call in calls)


def test_refusals_get_their_share_of_the_time():
    budget, now = overload.Overload(), 1_000.0
    assert budget.pause_after(0.001, now, 1) == 0
    for _ in range(100):
        now += 0.02
        now += budget.pause_after(0.02, now, 1)
    assert 100 * 0.02 / (now - 1_000) == pytest.approx(overload._REFUSING_SHARE, rel=0.01)
    assert budget.pause_after(30, now + 30, 1_000) < 1  # as after SIGSTOP


def test_a_connection_with_few_refusals_does_not_wait_for_a_flood():
    budget = overload.Overload()
    floods = [budget.pause_after(0.01, 1_000, 11) for _ in range(10)]
    assert budget.pause_after(0.00005, 1_000, 11) < floods[-1] / 100


@pytest.mark.parametrize("connections", [1, 100])
@pytest.mark.parametrize(("method", "kind"), [("Rank", "rank"), ("Submit", "commit")])
async def test_single_calls_that_arrive_together_share_a_batch(server, method, kind, connections):
    def batches_and_items():
        names = "shardboard_batch_size_count", "shardboard_batch_size_sum"
        return [REGISTRY.get_sample_value(name, {"kind": kind}) for name in names]

    def request(player_id):
        if method == "Rank":
            return message(pb.RankRequest(board="b", player_id=player_id))
        return message(pb.SubmitRequest(board="b", event={"player_id": player_id, "value": "5"}))

    async with AsyncExitStack() as stack:
        callers = [
            await stack.enter_async_context(RawCaller(server.grpc_address)) for _ in range(connections)
        ]
        calls = {caller: [] for caller in callers}
        for n in range(100):
            caller = callers[n % connections]
            calls[caller].append(caller.call(request(f"p{n}"), path=f"/{SERVICE}/{method}"))

        async def statuses(caller):
            return [(await caller.status(call))[0] for call in calls[caller]]

        batches, items = batches_and_items()
        assert await asyncio.gather(*map(statuses, callers)) == [["OK"] * (100 // connections)] * connections
    assert batches_and_items()[1] - items == 100
    assert batches_and_items()[0] - batches <= 20


async def test_the_cached_top_is_encoded_once_and_a_new_top_again(stub, coordinator, monkeypatch):
    encoded, write = [], Rpc.write_response
    monkeypatch.setattr(Rpc, "write_response", lambda rpc, page: encoded.append(1) or write(rpc, page))
    pages = [await stub.Top(pb.TopRequest(board="b", limit=100)) for _ in range(5)]
    assert (len(encoded), [len(page.entries) for page in pages]) == (1, [100] * 5)
    assert len((await stub.Top(pb.TopRequest(board="b", limit=3))).entries) == 3
    await coordinator.submit("b", "new", value=1)
    assert (await stub.Top(pb.TopRequest(board="b", limit=100, fresh=True))).entries[0].player_id == "new"
    assert (await stub.WatchTop(views_pb2.WatchTopRequest(board="b")).read()).entries[0].player_id == "new"
