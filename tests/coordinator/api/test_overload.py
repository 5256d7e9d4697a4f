"""A coordinator whose ledger has stalled: what it queues, what it refuses, and what it lets go."""

import asyncio
import threading
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from coordinator.api.grpc.streams import WINDOW, answer_in_order
from coordinator.api.server import Server
from coordinator.service import coordinator as service
from shardboard import AsyncClient, DeadlineExceededError, Event, ResourceExhaustedError
from shardboard.limits import MAX_BATCH
from tests.support.server import calls_answered, until

SCORES = "/v1/boards/b/scores"


@pytest.fixture(autouse=True)
async def board(coordinator):
    await coordinator.create_board("b", shards=2)
    await coordinator.submit("b", "first", value=1)


@asynccontextmanager
async def stalled(coordinator):
    """Both of the board's commits in flight are stuck, so every later write waits in its queue."""
    released, writer = threading.Event(), (await coordinator._boards._find("b")).writer
    stuck = [asyncio.ensure_future(coordinator._context.ledger.write(lambda _: released.wait(60)))]
    try:
        for count in (1, 2):
            stuck.append(asyncio.ensure_future(coordinator.submit("b", "first", delta=1)))
            await until(lambda count=count: writer._groups._running == count and not writer._groups._queued)
        yield lambda: writer._groups._queued
    finally:
        released.set()
        await asyncio.gather(*stuck)


def batch(coordinator):
    return asyncio.ensure_future(coordinator.submit_many("b", [Event(player_id="ann", delta=1)] * MAX_BATCH))


@pytest.mark.parametrize("limit", [{"max_queued": 2 * MAX_BATCH}, {"max_queue_wait_s": 1e-6}])
class TestQueues:
    @pytest.fixture
    def settings(self, settings, limit):
        return settings.model_copy(update=limit)

    async def test_excess_is_refused_during_the_stall_and_the_rest_is_kept(self, coordinator, client, http):
        async with stalled(coordinator) as queued:
            admitted = [batch(coordinator), batch(coordinator)]
            await until(lambda: queued() == 2 * MAX_BATCH)
            with pytest.raises(ResourceExhaustedError, match="slow down"):
                await client.submit("b", "ann", delta=1)
            assert (await http.post(SCORES, json={"player_id": "ann", "value": 0})).status_code == 429
            assert (await client.rank("b", "first")).rank == 1
        await asyncio.gather(*admitted)
        assert (await client.submit("b", "ann", delta=0)).score == 2 * MAX_BATCH


async def test_a_write_whose_deadline_passes_in_the_queue_is_never_done(coordinator, client, http):
    cancelled = calls_answered("grpc", "submit_packed", "CANCELLED")
    async with stalled(coordinator) as queued:
        late = asyncio.ensure_future(client.with_timeout(1).submit("b", "ann", delta=1))
        await until(lambda: queued() or late.done())
        reached_the_queue = bool(queued())
        with pytest.raises(DeadlineExceededError):
            await late
        await until(
            lambda: not reached_the_queue or calls_answered("grpc", "submit_packed", "CANCELLED") > cancelled
        )
        response = await http.post(
            SCORES, json={"player_id": "bob", "value": 1}, headers={"shardboard-timeout": "0.05"}
        )
        assert response.status_code == 504
    await client.submit("b", "first", delta=1)
    assert await client.ranks("b", ["ann", "bob"]) == [None, None]


@pytest.mark.parametrize("text", ["soon", "-1", "nan", "1e9", ""])
async def test_a_timeout_that_is_no_number_is_refused(http, text):
    assert (await http.get("/v1/boards/b/top", headers={"shardboard-timeout": text})).status_code == 400


async def test_calls_past_max_calls_are_refused_until_one_ends(coordinator, settings):
    async with (
        Server(coordinator, settings.model_copy(update={"max_calls": 1})) as server,
        AsyncClient(server.grpc_address, timeout_s=60) as client,
    ):
        async with stalled(coordinator) as queued:
            waiting = asyncio.ensure_future(client.submit("b", "ann", delta=1))
            await until(queued)
            with pytest.raises(ResourceExhaustedError, match="in progress"):
                await client.top("b")
        await waiting
        assert (await client.top("b", fresh=True)).total == 2


async def test_a_stream_whose_reader_is_slow_holds_few_large_answers():
    taken, written, reading = [], [], asyncio.Event()

    async def requests():
        for request in range(WINDOW):
            taken.append(request)
            yield request

    async def answer(batch):
        return batch

    async def write(response):
        written.append(response)
        await reading.wait()

    call = SimpleNamespace(write=write, draining=asyncio.Event())
    answering = asyncio.create_task(answer_in_order(call, requests(), answer, lambda _: WINDOW // 4))
    await until(lambda: written)
    await asyncio.sleep(0.01)
    assert (written, taken) == ([0], [0, 1, 2, 3])
    reading.set()
    await answering
    assert written == list(range(WINDOW))


async def test_a_ledger_that_hangs_is_not_ready_and_probes_do_not_pile_up(coordinator, http, monkeypatch):
    monkeypatch.setattr(service, "_READY_TIMEOUT_S", 0.2)
    released = threading.Event()
    stuck = [
        asyncio.ensure_future(coordinator._context.ledger.read(lambda _: released.wait(60))) for _ in range(8)
    ]
    try:
        responses = await asyncio.gather(*(http.get("/readyz") for _ in range(20)))
    finally:
        released.set()
        await asyncio.gather(*stuck)
    assert {(r.status_code, r.json()["error"]["message"]) for r in responses} == {
        (503, "the ledger does not answer")
    }
