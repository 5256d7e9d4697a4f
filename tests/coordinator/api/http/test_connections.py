"""Callers that are slow, silent or oversized, as seen over plain sockets."""

import asyncio
import socket
import ssl
from contextlib import suppress

import httpx
import pytest

from coordinator.api.http import connections, streams, uploads
from coordinator.api.http.openapi.document import document_json
from shardboard.limits import MAX_MESSAGE_BYTES
from tests.support.http import JSON, body, server_events
from tests.support.model import eventually
from tests.support.server import port_of
from tests.support.sockets import EVENT, HEALTH, post

HEAD_BYTES = 64 * 2**10
EXPECT = b"expect: 100-continue\r\n"


@pytest.fixture(autouse=True)
async def board(coordinator):
    await coordinator.create_board("b", shards=1)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connections, "HEAD_TIMEOUT_S", 0.3)
    monkeypatch.setattr(connections, "IDLE_TIMEOUT_S", 1)
    monkeypatch.setattr(uploads, "BODY_TIMEOUT_S", 0.3)


class TestWithFewSlots:
    @pytest.fixture
    def settings(self, settings):
        return settings.model_copy(update={"max_calls": 2})

    async def test_callers_who_are_still_sending_keep_nobody_out(self, call, http, client):
        waiting = []
        for _ in range(6):
            waiting.append(await call(post(len(EVENT), EXPECT)))
            assert await waiting[-1].answer() == (100, None)
            waiting[-1].send(EVENT[:9])
        assert body(await http.post("/v1/boards/b/scores", content=EVENT, headers=JSON))["score"] == 1
        assert (await client.rank("b", "p")).score == 1
        for caller in waiting:
            caller.send(EVENT[9:])
            assert await caller.answer() == (200, None)

    async def test_a_call_needs_a_slot_once_its_body_is_whole(self, call, http):
        late = await call(post(len(EVENT), EXPECT))
        assert await late.answer() == (100, None)
        async with (
            http.stream("GET", "/v1/boards/b/top/events"),
            http.stream("GET", "/v1/boards/b/top/events"),
        ):
            late.send(EVENT)
            assert await late.answer() == (429, "RESOURCE_EXHAUSTED")


async def test_the_oldest_unfinished_body_gives_way_and_its_memory_is_returned(call, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_UNFINISHED_BYTES", 2_500)
    for _ in range(3):
        callers = []
        for _ in range(3):
            callers.append(await call(post(1_000 + len(EVENT)) + b" " * 1_000))
            await (await call(HEALTH)).answer()  # by now the server has read what came before
        oldest, gone, newest = callers
        assert await oldest.answer() == (429, "RESOURCE_EXHAUSTED")
        gone.writer.close()
        newest.send(EVENT)
        assert await newest.answer() == (200, None)


@pytest.mark.usefixtures("impatient")
class TestTimeouts:
    async def test_a_request_that_stalls_or_trickles_gets_408(self, call):
        async def check(sent, dripped):
            caller = await call(sent)
            answer, _ = await asyncio.gather(caller.answer(), caller.drip(dripped))
            assert answer == (408, "DEADLINE_EXCEEDED")

        starts = [b"GET /heal", b"GET /healthz HTTP/1.1\r\nx: ", post(10**6), post(None) + b"fffff\r\n"]
        await asyncio.gather(*(check(sent, dripped) for sent in starts for dripped in (b"", b"a")))

    async def test_a_connection_with_no_call_is_closed(self, call):
        async def check(sent, status, dripped):
            caller = await call(sent)
            if status:
                assert (await caller.answer())[0] == status
            await caller.drip(dripped)
            assert await caller.is_closed()

        await asyncio.gather(
            check(b"", None, b""),
            check(b"", None, b"\r\n"),
            check(HEALTH, 200, b""),
            check(HEALTH, 200, b"\r\n"),
            check(post(2**30), 413, b" "),
            check(b"GET /" + b"a" * HEAD_BYTES, 414, b"a"),
        )

    @pytest.mark.parametrize("requests", [1, 3])
    async def test_a_caller_who_never_reads_the_answer_is_cut_off(self, server, call, requests):
        loop, received = asyncio.get_running_loop(), 0
        with socket.socket() as deaf:
            deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1_024)
            deaf.setblocking(False)
            await loop.sock_connect(deaf, ("127.0.0.1", port_of(server.http_address)))
            await loop.sock_sendall(deaf, HEALTH.replace(b"healthz", b"openapi.json") * requests)
            for _ in range(3):
                assert await (await call()).is_closed()  # an idle timeout has passed
            with suppress(ConnectionError):
                while part := await loop.sock_recv(deaf, 2**16):
                    received += len(part)
        assert 0 < received < len(document_json())

    async def test_a_quiet_stream_and_a_steady_upload_outlast_the_timeouts(
        self, coordinator, call, http, monkeypatch
    ):
        monkeypatch.setattr(uploads, "BODY_TIMEOUT_S", 2)
        async with http.stream("GET", "/v1/boards/b/top/events") as response:
            events = server_events(response)
            await anext(events)
            upload = await call(post(None))
            for _ in range(40):
                upload.send(b"1000\r\n%b\r\n" % (b" " * 0x1000))
                await asyncio.sleep(0.1)
            upload.send(b"%x\r\n%b\r\n0\r\n\r\n" % (len(EVENT), EVENT))
            assert await upload.answer() == (200, None)
            assert (await anext(events))[1]["total"] == 1
            await events.aclose()


class TestWithTls:
    @pytest.fixture
    def settings(self, settings, pem, monkeypatch):
        monkeypatch.setattr(asyncio.constants, "SSL_HANDSHAKE_TIMEOUT", 2)
        return settings.model_copy(update={"tls_cert_file": pem["cert"], "tls_key_file": pem["key"]})

    async def test_a_stalled_handshake_is_ended_and_refusals_are_readable(self, server, call, pem):
        for caller in (await call(), await call(b"\x16\x03\x01\x02\x00\x01")):
            assert await caller.is_closed()
        trust = ssl.create_default_context(cafile=pem["ca"])
        async with httpx.AsyncClient(verify=trust, trust_env=False, timeout=60) as https:
            refused = await https.get(f"https://{server.http_address}/", headers={"x": "a" * HEAD_BYTES})
        assert refused.status_code == 431


def head_of(size):
    return HEALTH[:-2] + b"x: " + b"a" * (size - len(HEALTH) - 5) + b"\r\n\r\n"


async def test_the_limit_on_a_head_is_exact_and_is_for_each_request(call):
    caller = await call()
    for _ in range(3):
        caller.send(head_of(HEAD_BYTES))
        assert await caller.answer() == (200, None)
    caller.send(head_of(HEAD_BYTES + 1))
    assert await caller.answer() == (431, "RESOURCE_EXHAUSTED")


async def test_an_oversized_head_is_refused_before_it_ends(call):
    for sent, status in [
        (b"GET /" + b"a" * 2**20, 414),
        (b"GET /healthz?" + b"a=1&" * 2**18, 414),
        (HEALTH[:-2] + b"x: " + b"a" * 2**20, 431),
        (HEALTH[:-2] + b"x" * 2**20, 431),
        (HEALTH[:-2] + b"x: 1\r\n" * 256 + b"\r\n", 431),
    ]:
        assert await (await call(sent)).answer() == (status, "RESOURCE_EXHAUSTED")
    assert await (await call(HEALTH[:-2] + b"x: 1\r\n" * 255 + b"\r\n")).answer() == (200, None)


async def test_oversized_trailers_end_the_call(call, http):
    caller = await call(post(None) + b"%x\r\n%b\r\n0\r\nx: %b\r\n\r\n" % (len(EVENT), EVENT, b"a" * 2**20))
    assert await caller.answer() == (431, "RESOURCE_EXHAUSTED")
    assert body(await http.get("/v1/boards/b"))["players"] == 0


async def test_a_declared_length_past_the_limit_is_refused_before_the_body(call):
    assert await (await call(post(MAX_MESSAGE_BYTES, EXPECT))).answer() == (100, None)
    assert await (await call(post(MAX_MESSAGE_BYTES + 1))).answer() == (413, "RESOURCE_EXHAUSTED")
    asking = await call(post(MAX_MESSAGE_BYTES + 1, EXPECT))
    assert await asking.answer() == (413, "RESOURCE_EXHAUSTED")
    assert await asking.is_closed()


async def test_a_chunked_body_is_refused_when_it_passes_the_limit(call):
    caller = await call(post(None) + b"%x\r\n" % 2**30 + b" " * (MAX_MESSAGE_BYTES + 1))
    assert await caller.answer() == (413, "RESOURCE_EXHAUSTED")


async def test_pipelined_requests_are_all_answered_in_order(call):
    three = HEALTH + post(len(EVENT), board=b"none") + EVENT + post(10**5) + EVENT.ljust(10**5)
    caller = await call(three * 10)
    assert [(await caller.answer())[0] for _ in range(30)] == [200, 404, 200] * 10


async def test_a_pipeline_is_read_no_faster_than_it_is_answered(call):
    request = head_of(2_000)
    caller = await call(request * 15_000)
    for _ in range(500):
        await caller.answer()
    # The caller reads as it goes, and the kernel's buffers hold a few megabytes.
    assert caller.writer.transport.get_write_buffer_size() > 0


H2C = b"connection: Upgrade, HTTP2-Settings\r\nupgrade: h2c\r\nhttp2-settings: AAMAAABk\r\n"


@pytest.mark.parametrize("is_chunked", [False, True])
@pytest.mark.parametrize("pause_s", [0, 0.05])
async def test_an_offer_of_http_2_is_ignored_and_its_body_is_read(call, http, is_chunked, pause_s):
    """Java's HttpClient makes this offer by default, and so does `curl --http2`."""
    head = post(None if is_chunked else len(EVENT), H2C)
    sent = b"%x\r\n%b\r\n0\r\n\r\n" % (len(EVENT), EVENT) if is_chunked else EVENT
    caller = await call()
    for _ in range(2):
        if pause_s:
            caller.send(head)
            await asyncio.sleep(pause_s)
            caller.send(sent)
        else:
            caller.send(head + sent)
        assert await caller.answer() == (200, None)
    caller.send(HEALTH[:-2] + H2C + b"\r\n" + HEALTH)
    assert [await caller.answer(), await caller.answer()] == [(200, None)] * 2
    assert body(await http.get("/v1/boards/b"))["players"] == 1


async def test_an_offer_of_http_2_may_end_the_connection(call):
    caller = await call(post(len(EVENT), H2C.replace(b"Upgrade,", b"close, Upgrade,")) + EVENT)
    assert await caller.answer() == (200, None)
    assert await caller.is_closed()


class TestBehindAPipeline:
    @pytest.fixture
    def settings(self, settings):
        return settings.model_copy(update={"max_calls": 1})

    async def test_a_stream_gives_up_its_slot_when_its_caller_has_gone(self, call, http, monkeypatch):
        async def has_room():
            return (await http.get("/v1/boards/b")).status_code == 200

        monkeypatch.setattr(streams, "KEEP_ALIVE_S", 0.05)
        caller = await call(HEALTH.replace(b"healthz", b"v1/boards/b/top/events") + HEALTH)
        await caller.reader.readuntil(b"data: ")
        assert not await has_room()
        caller.writer.transport.abort()
        await eventually(has_room)


async def test_a_request_that_is_not_http_gets_400_and_ends_its_connection(call):
    both_lengths = post(len(EVENT), b"transfer-encoding: chunked\r\n")
    for sent in (b"hello\r\n\r\n", HEALTH.replace(b"healthz", b"\xff"), both_lengths, post(None) + b"zz\r\n"):
        caller = await call(sent)
        assert await caller.answer() == (400, "INVALID_ARGUMENT")
        assert await caller.is_closed()


async def test_a_trailer_does_not_count_as_a_header(call):
    caller = await call(post(None) + b"%x\r\n%b\r\n0\r\nshardboard-timeout: x\r\n\r\n" % (len(EVENT), EVENT))
    assert await caller.answer() == (200, None)


async def test_http_1_0_gets_a_stream_without_chunks(coordinator, call):
    await coordinator.submit("b", "p", value=1)
    caller = await call(b"GET /v1/boards/b/export HTTP/1.0\r\n\r\n")
    assert (await caller.reader.read()).partition(b"\r\n\r\n")[2] == b'{"player_id":"p","score":1,"rank":1}\n'


async def test_head_gets_the_length_and_no_body(call):
    caller = await call(HEALTH.replace(b"GET", b"HEAD") + HEALTH)
    assert b"content-length: 15\r\n" in await caller.reader.readuntil(b"\r\n\r\n")
    assert await caller.reader.readline() == b"HTTP/1.1 200 OK\r\n"
