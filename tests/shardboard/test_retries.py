import asyncio
import socket
from contextlib import asynccontextmanager

import pytest

from coordinator.api.access import keyring
from coordinator.api.access.keys import edit_keys
from coordinator.api.server import Server
from shardboard import AsyncClient, Client, DeadlineExceededError, Event, UnavailableError
from tests.support.keys import add_key
from tests.support.server import on_ports, port_of, until


class Relay:
    """A TCP hop in front of the server that can lose its answers, as a failing network does."""

    def __init__(self, port):
        self.losing_answers = False
        self._port = port
        self._writers = []

    async def accept(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._port)
        self._writers += [to_client, to_server]
        await asyncio.gather(
            self._copy(from_client, to_server, answers=False),
            self._copy(from_server, to_client, answers=True),
            return_exceptions=True,
        )

    def cut(self):
        self.losing_answers = False
        while self._writers:
            self._writers.pop().close()

    async def _copy(self, reader, writer, answers):
        while data := await reader.read(65536):
            if not (answers and self.losing_answers):
                writer.write(data)


@asynccontextmanager
async def relay_to(server, **options):
    relay = Relay(port_of(server.grpc_address))
    async with await asyncio.start_server(relay.accept, "127.0.0.1", 0) as listener:
        address = f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        async with AsyncClient(address, timeout_s=60, **options) as client:
            yield client, relay
        relay.cut()


@pytest.fixture
async def relayed(server):
    async with relay_to(server) as (client, relay):
        await client.create_board("b", shards=1)
        yield client, relay


@pytest.fixture
async def committed_unanswered(coordinator, settings, keys_file, monkeypatch):
    """A write that has used up its key's rate, and a function that cuts its connection."""
    monkeypatch.setattr(keyring, "RELOAD_S", 0)
    key = add_key(keys_file, "game", "write", rate_per_s=2)
    await coordinator.create_board("b", shards=1)
    keyed = on_ports(settings).model_copy(update={"keys_file": keys_file})
    async with Server(coordinator, keyed) as server, relay_to(server, api_key=key) as (client, relay):
        await client.get_board("b")
        relay.losing_answers = True
        call = asyncio.create_task(client.submit_many("b", [Event(player_id="p", delta=1)] * 4))
        await until(lambda: coordinator.rank("b", "p"))

        def retried():
            relay.cut()
            return call

        yield retried


@pytest.fixture
def dead_address():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


async def test_a_delta_whose_answer_was_lost_counts_once(relayed, coordinator):
    client, relay = relayed
    relay.losing_answers = True
    call = asyncio.create_task(client.submit("b", "p", delta=5))
    await until(lambda: coordinator.rank("b", "p"))
    relay.cut()
    result = await call
    assert (result.score, result.duplicate) == (5, True)


async def test_a_retry_waits_out_the_rate_that_its_first_attempt_used(committed_unanswered, coordinator):
    assert [result.duplicate for result in await committed_unanswered()] == [True] * 4
    assert (await coordinator.rank("b", "p")).score == 4


async def test_a_refused_retry_does_not_hide_that_the_write_may_count(committed_unanswered, keys_file):
    edit_keys(keys_file, lambda _: [])
    with pytest.raises(UnavailableError, match=r"revoked.*may have taken effect"):
        await committed_unanswered()


async def test_a_removal_whose_answer_was_lost_is_not_sent_again(relayed, coordinator):
    client, relay = relayed
    await client.submit("b", "p", value=1)

    async def is_removed():
        return await coordinator.rank("b", "p") is None

    relay.losing_answers = True
    call = asyncio.create_task(client.remove("b", "p"))
    await until(is_removed)
    await coordinator.submit("b", "p", value=2)
    relay.cut()
    with pytest.raises(UnavailableError, match="may have taken effect"):
        await call
    assert (await client.rank("b", "p")).score == 2


async def test_a_silent_server_ends_every_call_at_its_deadline(relayed):
    client, relay = relayed
    relay.losing_answers = True
    hasty = client.with_timeout(0.2)
    queued = (hasty.rank("b", f"p{n}") for n in range(3000))
    calls = asyncio.gather(hasty.top("b"), hasty.submit("b", "p", value=1), *queued, return_exceptions=True)
    assert {type(outcome) for outcome in await calls} == {DeadlineExceededError}


async def test_calls_wait_out_a_restart(coordinator, settings):
    async with Server(coordinator, on_ports(settings)) as first:
        client, blocking = AsyncClient(first.grpc_address, timeout_s=60), Client(first.grpc_address)
        await client.create_board("b", shards=1)
        await asyncio.to_thread(blocking.submit, "b", "p", delta=1)
    with blocking:
        async with client:
            with pytest.raises(UnavailableError, match=first.grpc_address):
                await client.with_timeout(0.3).submit("b", "p", delta=100)
            calls = asyncio.gather(
                client.submit("b", "p", delta=1),
                asyncio.to_thread(blocking.submit, "b", "p", delta=1),
                client.create_board("c", shards=1),
                client.verify("b"),
            )
            await asyncio.sleep(0.1)
            async with Server(coordinator, on_ports(settings, port_of(first.grpc_address))):
                await calls
    assert (await coordinator.rank("b", "p")).score == 3


async def test_a_dead_address_is_named_without_waiting_for_the_deadline(dead_address):
    async with AsyncClient(dead_address, timeout_s=3600) as client:
        with Client(dead_address, timeout_s=3600) as blocking:
            outcomes = await asyncio.gather(
                client.submit("b", "p", delta=1),
                client.create_board("b"),
                client.rebuild("b"),
                asyncio.to_thread(blocking.status),
                asyncio.to_thread(list, blocking.export("b")),
                return_exceptions=True,
            )
    assert all(isinstance(o, UnavailableError) and dead_address in str(o) for o in outcomes)
