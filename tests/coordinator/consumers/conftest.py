import os
import subprocess
import sys

import pytest
import redis
from confluent_kafka import Producer

from coordinator.consumers import kafka
from tests.coordinator.consumers.queues import PARTITIONS, KafkaQueue, StreamQueue
from tests.support.server import client, server  # noqa: F401

LARGE_MESSAGES = {"message.max.bytes": 4_000_000, "log_level": 0}

# The cluster lasts as long as its producer. Destroying a producer waits for librdkafka's threads, with no
# limit and out of reach of a test's timeout. So it has a process of its own, which is killed instead.
MOCK_CLUSTER = """
import os, sys
from confluent_kafka import Producer
owner = Producer({"test.mock.num.brokers": 3, "log_level": 0})
print(",".join(f"{b.host}:{b.port}" for b in owner.list_topics(timeout=60).brokers.values()), flush=True)
sys.stdin.read()  # It returns if the tests' process dies.
os._exit(0)
"""


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """A stalled machine must not pass for an outage, after which a message may be sent twice."""
    monkeypatch.setattr(kafka, "_CONNECT_S", 120)
    monkeypatch.setattr(kafka, "_DELIVERY_MS", 120_000)


@pytest.fixture(scope="session")
def brokers():
    """librdkafka's mock cluster, or a real broker with SHARDBOARD_TEST_KAFKA=container."""
    if os.environ.get("SHARDBOARD_TEST_KAFKA") == "container":
        from testcontainers.community.kafka import KafkaContainer

        container = KafkaContainer().with_kraft().with_env("KAFKA_NUM_PARTITIONS", str(PARTITIONS))
        with container.with_env("KAFKA_MESSAGE_MAX_BYTES", str(LARGE_MESSAGES["message.max.bytes"])):
            yield container.get_bootstrap_server()
    else:
        command = [sys.executable, "-c", MOCK_CLUSTER]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as cluster:
            addresses = cluster.stdout.readline().strip()
            assert addresses, "the mock cluster did not start"
            yield addresses
            cluster.kill()


@pytest.fixture
def topic(brokers):
    queue = KafkaQueue(brokers, Producer({"bootstrap.servers": brokers} | LARGE_MESSAGES))
    with queue.observer:
        yield queue


@pytest.fixture
def stream(standalone_url):
    with redis.Redis.from_url(standalone_url, socket_timeout=60) as connection:
        yield StreamQueue(standalone_url, connection)


@pytest.fixture
def stream_in_cluster(redis_url):
    with redis.RedisCluster.from_url(redis_url, socket_timeout=60) as connection:
        yield StreamQueue(redis_url, connection)


@pytest.fixture(params=["topic", "stream"])
def queue(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
async def board(coordinator):
    await coordinator.create_board("b", shards=2)
