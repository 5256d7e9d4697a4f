"""The live top as server-sent events."""

import asyncio
import socket
from contextlib import aclosing
from types import SimpleNamespace
from unittest.mock import Mock

import httpx
import pytest
from structlog.testing import capture_logs

from coordinator.api.http.streams import PageEvents
from coordinator.api.server import Server
from shardboard import Event, Profile
from tests.support.http import refusal, server_events
from tests.support.server import calls_answered, port_of, until

EVENTS = "/v1/boards/b/top/events"


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"max_calls": 2})


@pytest.fixture(autouse=True)
async def board(coordinator):
    await coordinator.create_board("b", shards=2, windows=["monthly"])
    await coordinator.submit("b", "ann", value=5, segments={"region": "eu"})


async def codes_of(events):
    return [(name, data["error"]["code"]) async for name, data in events]


async def test_the_top_comes_at_once_and_again_when_it_changes(http, coordinator):
    await coordinator.set_profiles("b", {"bob": Profile(name="two\nlines")})
    await coordinator.submit("b", "cy", value=99)
    async with http.stream(
        "GET", f"{EVENTS}?limit=1&window=monthly&segment=region=eu&profiles=true"
    ) as response:
        events = server_events(response)
        name, page = await anext(events)
        assert (name, page["entries"]) == ("message", [{"player_id": "ann", "score": 5, "rank": 1}])
        assert page["window"].startswith("monthly:")
        assert response.headers["content-type"] == "text/event-stream; charset=utf-8"
        await coordinator.submit("b", "bob", value=6, segments={"region": "eu"})
        assert (await anext(events))[1]["entries"][0]["profile"] == {"name": "two\nlines"}
        await coordinator.delete_board("b")
        assert await codes_of(events) == [("error", "NOT_FOUND")]


async def test_an_error_before_the_first_page_keeps_its_status(http):
    assert refusal(await http.get("/v1/boards/absent/top/events")) == (404, "NOT_FOUND")
    for query in ("limit=1001", "window=daily", "cursor=x"):
        assert (await http.get(f"{EVENTS}?{query}")).status_code == 400


async def test_a_quiet_stream_sends_comments(http, monkeypatch):
    monkeypatch.setattr("coordinator.api.http.streams.KEEP_ALIVE_S", 0.01)
    async with http.stream("GET", EVENTS) as response, aclosing(server_events(response)) as events:
        assert [(await anext(events))[0] for _ in range(3)] == ["message", ":", ":"]


async def test_a_stream_counts_as_a_call_until_its_reader_hangs_up(http):
    hung_up = calls_answered("http", "watch_top", "CANCELLED")
    for round_ in (1, 2):
        async with http.stream("GET", EVENTS) as one, http.stream("GET", EVENTS) as other:
            assert (one.status_code, other.status_code) == (200, 200)
            assert refusal(await http.get("/v1/boards")) == (429, "RESOURCE_EXHAUSTED")
        await until(lambda n=round_: calls_answered("http", "watch_top", "CANCELLED") == hung_up + 2 * n)


async def test_head_leaves_no_stream_open(http):
    assert [(await http.head(EVENTS)).status_code for _ in range(3)] == [200] * 3


async def test_shutdown_ends_a_stream_with_an_error_that_invites_a_retry(coordinator, settings):
    async with httpx.AsyncClient(trust_env=False, verify=False) as http:
        async with Server(coordinator, settings) as server:
            request = http.build_request("GET", f"http://{server.http_address}{EVENTS}")
            events = server_events(await http.send(request, stream=True))
            await anext(events)
        assert await codes_of(events) == [("error", "UNAVAILABLE")]


async def test_shutdown_does_not_wait_for_a_reader_who_has_stopped_reading(coordinator, settings):
    await coordinator.submit_many("b", [Event(player_id=f"{n:0256}", value=n) for n in range(1_000)])
    loop = asyncio.get_running_loop()
    with socket.socket() as reader, capture_logs() as logs:
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1_024)
        reader.setblocking(False)
        async with Server(coordinator, settings) as server:
            await loop.sock_connect(reader, ("127.0.0.1", port_of(server.http_address)))
            reader.send(f"GET {EVENTS}?limit=1000 HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            assert await loop.sock_recv(reader, 12) == b"HTTP/1.1 200"
    assert [entry for entry in logs if entry["log_level"] == "error"] == []


async def test_a_stalled_reader_skips_to_the_latest_page(coordinator):
    """A connection with no room is a `write` that does not return."""
    sent, room, gone = [], asyncio.Event(), asyncio.Event()

    async def write(part):
        sent.append(part)
        await room.wait()

    channel = SimpleNamespace(draining=asyncio.Event(), is_gone=gone)
    exchange = Mock(method="GET", channel=channel, write=write)
    serving = asyncio.create_task(PageEvents(exchange).send(coordinator.watch("b"), None))
    await until(lambda: sent)
    async with aclosing(coordinator.watch("b")) as quick_reader:
        await anext(quick_reader)
        for score in (6, 7, 8):
            await coordinator.submit("b", "ann", value=score)
            assert (await anext(quick_reader)).entries[0].score == score
    room.set()
    await until(lambda: len(sent) > 1)
    gone.set()
    await serving
    assert [b'"score":5' in sent[0], b'"score":8' in sent[1], len(sent)] == [True, True, 2]
