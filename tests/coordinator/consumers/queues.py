"""A Kafka topic and a Redis Stream behind one interface, as their producers see them."""

import asyncio
import json
from contextlib import asynccontextmanager
from itertools import count
from time import monotonic
from uuid import uuid4

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from coordinator.consumers import consumer as consuming
from coordinator.consumers.kafka import open_topic
from coordinator.consumers.redis_stream import open_stream
from coordinator.consumers.source import ORIGIN, REASON

PARTITIONS = 4


class Queue:
    def __init__(self):
        self.name, self.dead_letter, self.group = (f"{kind}-{uuid4().hex}" for kind in ("scores", "bad", "g"))

    def expect_rebalances(self):
        pass

    @asynccontextmanager
    async def consumed(self, api, *, dead_letter=True):
        """Runs a consumer of the board "b". Leaving stops it as a signal would."""
        async with self.open(self.dead_letter if dead_letter else None) as source:
            consumer = consuming.Consumer(source, api, "b")
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(consumer.run())
                yield consumer
                consumer.stop()


class KafkaQueue(Queue):
    def __init__(self, brokers, producer):
        super().__init__()
        self.brokers, self.producer = brokers, producer
        self.options = {"session.timeout.ms": "120000"}
        producer.list_topics(self.name, 60)  # This creates it.
        # Tests poll it from the event loop, which a new connection for each poll would hold up.
        self.observer = self._reader()

    def expect_rebalances(self):
        """The mock cluster waits for a session's length at each. A stalled machine may then cause more."""
        self.options = {"session.timeout.ms": "3000", "heartbeat.interval.ms": "200"}

    @property
    def arguments(self):
        options = (f"--kafka-option={name}={value}" for name, value in self.options.items())
        return ["--kafka", self.brokers, "--topic", self.name, "--group", self.group, *options]

    def open(self, dead_letter):
        options = {"bootstrap.servers": self.brokers} | self.options
        return open_topic(options, self.name, self.group, dead_letter)

    def send(self, events, times_ms=None):
        for event, time_ms in zip(events, times_ms or [0] * len(events), strict=True):
            value = json.dumps(event) if isinstance(event, dict) else event
            key = str(event["player_id"])[:20] if isinstance(event, dict) else "a"
            self.producer.produce(self.name, value, key, timestamp=time_ms, headers={"trace": "t1"})
        assert self.producer.flush(60) == 0

    def _reader(self):
        return Consumer(
            {"bootstrap.servers": self.brokers, "group.id": self.group, "enable.auto.commit": False}
        )

    def unacknowledged(self):
        committed = self.observer.committed([TopicPartition(self.name, n) for n in range(PARTITIONS)], 60)
        return sum(self.observer.get_watermark_offsets(p, 60)[1] - max(p.offset, 0) for p in committed)

    def set_aside(self, expected):
        with self._reader() as reader:
            reader.assign([TopicPartition(self.dead_letter, n, OFFSET_BEGINNING) for n in range(PARTITIONS)])
            messages, deadline = [], monotonic() + 60
            while len(messages) < expected and monotonic() < deadline:
                messages += reader.consume(expected, 0.1)
        return [{n: v.decode() for n, v in m.headers()} | {"value": m.value()} for m in messages]


class StreamQueue(Queue):
    def __init__(self, url, redis):
        super().__init__()
        self.url, self.redis = url, redis
        self.arguments = ["--from-redis", url, "--stream", self.name, "--group", self.group]
        self._sequence = count()

    def open(self, dead_letter):
        return open_stream(self.url, self.name, self.group, dead_letter)

    def send(self, events, times_ms=None):
        with self.redis.pipeline(transaction=False) as pipeline:
            for event, time_ms in zip(events, times_ms or [0] * len(events), strict=True):
                fields = {n: json.dumps(v) if isinstance(v, dict) else v for n, v in event.items()}
                pipeline.xadd(self.name, fields, f"{time_ms}-{next(self._sequence)}" if time_ms else "*")
            pipeline.execute()

    def unacknowledged(self):
        (group,) = self.redis.xinfo_groups(self.name)
        return group["pending"] + group["lag"]

    def set_aside(self, _):
        entries = self.redis.xrange(self.dead_letter)
        return [{n.decode(): v.decode() for n, v in fields.items()} for _, fields in entries]


def reasons(letters):
    assert all(ORIGIN in letter for letter in letters)
    return " | ".join(letter[REASON] for letter in letters)


def deltas(events, players=50):
    """The events, and the scores that they give."""
    sent = [{"player_id": f"p{n % players}", "delta": n} for n in range(events)]
    return sent, {f"p{player}": sum(range(player, events, players)) for player in range(players)}
