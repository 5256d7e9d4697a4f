"""Each message counts once, whatever happens to the consumers, the coordinator or the queue."""

import asyncio
import signal
from contextlib import asynccontextmanager
from subprocess import PIPE

import httpx
import pytest
import redis

from coordinator.api.server import Server
from coordinator.consumers import metrics, redis_stream
from coordinator.local import LocalCluster
from coordinator.local.ports import free_ports
from shardboard import AsyncClient
from tests.coordinator.cli.stack import EXECUTABLE, environment
from tests.coordinator.consumers.queues import StreamQueue, deltas
from tests.support.server import on_ports, until
from tests.support.views import scores_in

pytestmark = pytest.mark.usefixtures("board")


@pytest.fixture(autouse=True)
def quick_takeover(monkeypatch):
    monkeypatch.setattr(redis_stream, "_ABANDONED_MS", 300)


class Holder:
    """Commits the first batch of events, and withholds its answer until `release` is set."""

    def __init__(self, coordinator):
        self.committed, self.release = asyncio.Event(), asyncio.Event()
        self._submit = coordinator.submit_columns

    async def submit_columns(self, board, events):
        result = await self._submit(board, events)
        if events.player_ids and not self.committed.is_set():
            self.committed.set()
            await self.release.wait()
        return result


@asynccontextmanager
async def command(server, queue, *more):
    arguments = "consume", "b", *queue.arguments, "--address", server.grpc_address, *more
    process = await asyncio.create_subprocess_exec(EXECUTABLE, *arguments, env=environment(), stdout=PIPE)
    try:
        yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


async def until_scores(coordinator, scores):
    async def agree():
        return await scores_in(coordinator) == scores

    await until(agree)


def sample(name, **labels):
    return metrics.REGISTRY.get_sample_value(f"shardboard_consumer_{name}", labels)


async def test_a_kill_between_the_commit_and_the_acknowledgement(coordinator, server, queue, monkeypatch):
    events, scores = deltas(6_000)
    queue.send(events)
    queue.expect_rebalances()
    holder = Holder(coordinator)
    monkeypatch.setattr(coordinator, "submit_columns", holder.submit_columns)
    async with command(server, queue) as process:
        await until(holder.committed.is_set)
        process.send_signal(signal.SIGKILL)
    holder.release.set()
    assert queue.unacknowledged() == 6_000
    async with queue.consumed(coordinator) as consumer:
        await until(lambda: queue.unacknowledged() == 0)
    assert consumer.outcomes["duplicate"] > 0
    assert await scores_in(coordinator) == scores


async def test_a_rebalance_while_a_batch_is_not_yet_acknowledged(coordinator, topic):
    events, scores = deltas(6_000)
    topic.send(events)
    topic.expect_rebalances()
    holder = Holder(coordinator)
    async with topic.consumed(holder):
        await until(holder.committed.is_set)
        async with topic.consumed(coordinator) as second:
            await until(lambda: second.outcomes.total())
            holder.release.set()
            topic.send(events)
            await until(lambda: topic.unacknowledged() == 0)
    assert await scores_in(coordinator) == {player: 2 * score for player, score in scores.items()}


async def test_the_coordinator_is_away(coordinator, settings, queue):
    events, scores = deltas(500)
    (port,) = free_ports(1)
    on_one_port = on_ports(settings, port)
    async with AsyncClient(f"127.0.0.1:{port}", timeout_s=2) as client, queue.consumed(client):
        async with Server(coordinator, on_one_port):
            queue.send(events)
            await until_scores(coordinator, scores)
        faults = sample("faults_total", peer="coordinator")
        queue.send(events)
        await until(lambda: sample("faults_total", peer="coordinator") > faults)
        await until(lambda: sample("lag_messages") >= 500 and sample("lag_seconds") > 0)
        assert queue.unacknowledged() >= 500
        async with Server(coordinator, on_one_port):
            await until(
                lambda: queue.unacknowledged() == sample("lag_messages") == sample("lag_seconds") == 0
            )
    assert await scores_in(coordinator) == {player: 2 * score for player, score in scores.items()}


@pytest.mark.parametrize("queue", ["stream", "stream_in_cluster"], indirect=True)
async def test_a_dead_members_entries_count_before_later_ones(coordinator, queue):
    queue.send([{"player_id": "a", "value": value} for value in range(4)])
    queue.redis.xgroup_create(queue.name, queue.group, 0)
    ((_, (deleted, _, _)),) = queue.redis.xreadgroup(queue.group, "dead", {queue.name: ">"}, count=3)
    queue.redis.xdel(queue.name, deleted[0])
    lost = sample("messages_total", outcome="lost")
    async with queue.consumed(coordinator) as consumer:
        await until(lambda: consumer.outcomes["counted"] == 3)
    assert await scores_in(coordinator) == {"a": 3}
    assert sample("messages_total", outcome="lost") == lost + 1


async def test_members_that_share_a_stream_keep_its_order(coordinator, stream, monkeypatch):
    monkeypatch.setattr(redis_stream, "BATCH_MESSAGES", 7)
    applied = []

    class Slow:
        async def submit_columns(self, board, events):
            await asyncio.sleep(0.03)
            return await Quick().submit_columns(board, events)

    class Quick:
        async def submit_columns(self, board, events):
            applied.extend(map(int, events.amounts))
            return await coordinator.submit_columns(board, events)

    async with stream.consumed(Slow()), stream.consumed(Quick()), stream.consumed(Quick()):
        stream.send([{"player_id": "a", "value": value} for value in range(200)])
        await until(lambda: stream.unacknowledged() == 0)
    assert list(dict.fromkeys(applied)) == list(range(200))


async def test_the_streams_redis_restarts_empty(coordinator, tmp_path):
    with (
        LocalCluster(tmp_path / "source", primaries=0) as source,
        redis.Redis.from_url(source.url) as connection,
    ):
        stream = StreamQueue(source.url, connection)
        async with stream.consumed(coordinator):
            for total in 1, 2:
                stream.send([{"player_id": "a", "delta": 1}])
                await until_scores(coordinator, {"a": total})
                if total == 1:
                    source.restart_node(0)


async def test_the_command_serves_metrics_and_finishes_its_batch_on_sigterm(server, stream):
    stream.send(deltas(100)[0])
    (port,) = free_ports(1)
    async with command(server, stream, "--metrics", f"127.0.0.1:{port}") as process:
        await until(lambda: stream.redis.xinfo_groups(stream.name) and stream.unacknowledged() == 0)
        async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
            text = (await http.get(f"http://127.0.0.1:{port}/metrics")).text
        process.terminate()
        output, _ = await process.communicate()
    assert 'shardboard_consumer_messages_total{outcome="counted"} 100.0' in text
    assert "shardboard_ready" not in text
    assert (process.returncode, output.split(b",")[0]) == (0, b"Stopped after 100 messages: 100 counted")
