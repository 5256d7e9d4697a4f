import os

import pytest
import redis
from confluent_kafka import Producer

from tests.coordinator.consumers.queues import PARTITIONS, KafkaQueue, StreamQueue
from tests.support.server import client, server  # noqa: F401

LARGE_MESSAGES = {"message.max.bytes": 4_000_000, "log_level": 0}


@pytest.fixture(scope="session")
def brokers():
    """librdkafka's mock cluster, or a real broker with SHARDBOARD_TEST_KAFKA=container."""
    if os.environ.get("SHARDBOARD_TEST_KAFKA") == "container":
        from testcontainers.community.kafka import KafkaContainer

        container = KafkaContainer().with_kraft().with_env("KAFKA_NUM_PARTITIONS", str(PARTITIONS))
        with container.with_env("KAFKA_MESSAGE_MAX_BYTES", str(LARGE_MESSAGES["message.max.bytes"])):
            yield container.get_bootstrap_server()
    else:
        owner = Producer(
            {"test.mock.num.brokers": 3, "log_level": 0}
        )  # The cluster lasts as long as it does.
        yield ",".join(f"{b.host}:{b.port}" for b in owner.list_topics(timeout=60).brokers.values())


@pytest.fixture
def topic(brokers):
    return KafkaQueue(brokers, Producer({"bootstrap.servers": brokers} | LARGE_MESSAGES))


@pytest.fixture
def stream(standalone_url):
    with redis.Redis.from_url(standalone_url) as connection:
        yield StreamQueue(standalone_url, connection)


@pytest.fixture
def stream_in_cluster(redis_url):
    with redis.RedisCluster.from_url(redis_url) as connection:
        yield StreamQueue(redis_url, connection)


@pytest.fixture(params=["topic", "stream"])
def queue(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
async def board(coordinator):
    await coordinator.create_board("b", shards=2)
