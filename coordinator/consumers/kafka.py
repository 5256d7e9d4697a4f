"""Reads a Kafka topic as one member of a consumer group. It needs the extra `kafka`.

An offset is stored only once the ledger has its event. librdkafka commits the stored offsets in the
background, before it gives up a partition, and when it closes.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from time import monotonic
from typing import Any, TypeVar
from zlib import crc32

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from coordinator.api.http.events import read_event
from coordinator.consumers import metrics
from coordinator.consumers.kafka_dead_letter import DeadLetter
from coordinator.consumers.kafka_logs import log
from coordinator.consumers.source import BATCH_MESSAGES, Refusal, Source
from shardboard.errors import FailedPreconditionError, InvalidArgumentError, UnavailableError
from shardboard.events import Row

T = TypeVar("T")

_POLL_S = 0.2
_CONNECT_S = 15.0
_ATTEMPT_S = 1.0
_DELIVERY_MS = 10_000
_DEFAULTS = {
    "auto.offset.reset": "earliest",
    "auto.commit.interval.ms": 1_000,
    # The partitions of a killed member wait this long, and librdkafka's own default is 45 s.
    "session.timeout.ms": 10_000,
    # These bound the memory of fetched messages, and refill it before it runs dry.
    "queued.max.messages.kbytes": 16_384,
    "queued.min.messages": 4 * BATCH_MESSAGES,
    "fetch.queue.backoff.ms": 50,
}
# A member that waits long for the coordinator is put out of its group, and joins again by itself.
_PASSING = (KafkaError._MAX_POLL_EXCEEDED, KafkaError._TRANSPORT, KafkaError._TIMED_OUT)


@asynccontextmanager
async def open_topic(
    options: dict[str, str], topic: str, group: str, dead_letter: str | None
) -> AsyncIterator["Topic"]:
    with ThreadPoolExecutor(1, "kafka") as thread:
        source = Topic(thread, options, topic, group, dead_letter)
        try:
            await source.join()
            yield source
        finally:
            await source.leave()


class Topic(Source[Message]):
    """librdkafka's calls block, so they run in `thread`, one after another."""

    def __init__(
        self,
        thread: ThreadPoolExecutor,
        options: dict[str, str],
        name: str,
        group: str,
        dead_letter: str | None,
    ) -> None:
        self.dead_letter = dead_letter
        self._thread = thread
        self._name = name
        self._name_hash = f"{crc32(name.encode()):08x}"
        self._next_offsets: dict[int, int] = {}
        """By partition, the first offset that is not acknowledged."""
        self._last_fault = "no answer"
        shared: dict[str, Any] = {**options, "logger": log, "error_cb": self._note_fault}
        try:
            # A lower level of logs keeps the producer from warning of each option that is for consumers.
            producing = {"log_level": 3, "delivery.timeout.ms": _DELIVERY_MS, **shared, "acks": "all"}
            self._producer = Producer(producing) if dead_letter else None
            self._consumer = Consumer(
                {**_DEFAULTS, **shared, "group.id": group, "enable.auto.offset.store": False}
            )
        except KafkaException as refusal:
            raise InvalidArgumentError(f"bad Kafka options: {refusal.args[0].str()}") from None

    async def _run(self, call: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, call, *arguments)

    def _note_fault(self, error: KafkaError) -> None:
        """librdkafka has logged the fault, and reconnects by itself."""
        metrics.FAULTS.labels("queue").inc()
        if error.code() != KafkaError._ALL_BROKERS_DOWN:  # This one hides the cause.
            self._last_fault = error.str()

    async def join(self) -> None:
        await self._check_topic(self._consumer, self._name)
        if self._producer is not None and self.dead_letter:
            await self._check_topic(self._producer, self.dead_letter)
        await self._run(self._consumer.subscribe, [self._name], self._forget_offsets)

    async def _check_topic(self, client: Consumer | Producer, name: str) -> None:
        deadline = monotonic() + _CONNECT_S
        while True:
            try:
                error = (await self._run(client.list_topics, name, _ATTEMPT_S)).topics[name].error
                break
            except KafkaException:
                await self._run(client.poll, 0)  # This runs `_note_fault`.
                if monotonic() > deadline:
                    raise UnavailableError(f"cannot reach Kafka: {self._last_fault}") from None
        if error and error.code() != KafkaError.LEADER_NOT_AVAILABLE:  # A new topic has no leader at first.
            raise FailedPreconditionError(f"cannot use the topic {name!r}: {error.str()}")

    async def leave(self) -> None:
        await self._run(self._consumer.close)

    def _forget_offsets(self, _: Consumer, assigned: list[TopicPartition]) -> None:
        for partition in assigned:
            self._next_offsets.pop(partition.partition, None)

    async def read(self) -> list[Message]:
        return await self._run(self._read)

    def _read(self) -> list[Message]:
        if self._producer is not None:
            self._producer.poll(0)  # Its logs pile up until it is polled.
        # One call would wait for a whole batch, and delay a lone message by its timeout.
        received = self._consumer.consume(1, _POLL_S)
        if received:
            received += self._consumer.consume(BATCH_MESSAGES - 1, 0)
        messages = []
        for message in received:
            if (error := message.error()) is None:
                messages.append(message)
            elif error.retriable() or error.code() in _PASSING:
                self._note_fault(error)
            elif error.code() != KafkaError._PARTITION_EOF:
                raise FailedPreconditionError(f"cannot read the topic {self._name!r}: {error.str()}")
        self._next_offsets = dict(map(_position, reversed(messages))) | self._next_offsets
        return messages

    async def acknowledge(self, messages: list[Message]) -> None:
        await self._run(self._store_offsets, messages)

    def _store_offsets(self, messages: list[Message]) -> None:
        for partition, last in {message.partition(): message for message in messages}.items():
            try:
                self._consumer.store_offsets(message=last)
            except KafkaException as refusal:
                # The partition has gone to another member, which reads these messages again.
                if refusal.args[0].code() != KafkaError._STATE:
                    raise
            self._next_offsets[partition or 0] = _position(last)[1] + 1

    async def set_aside(self, refusals: list[Refusal[Message]]) -> None:
        assert self._producer is not None
        assert self.dead_letter
        await self._run(DeadLetter(self._producer, self.dead_letter, self.origin).send, refusals)

    async def backlog(self) -> int:
        """Of this member's partitions, as of their latest fetch."""
        return await self._run(self._backlog)

    def _backlog(self) -> int:
        total = 0
        for partition in self._consumer.assignment():
            if (first := self._next_offsets.get(partition.partition)) is not None:
                _, end = self._consumer.get_watermark_offsets(partition, cached=True)
                total += max(0, end - first)
        return total

    def event(self, message: Message) -> Row:
        if not (value := message.value()):
            raise InvalidArgumentError("the message has no value")
        return read_event(value)

    def time_ms(self, message: Message) -> int | None:
        _, time_ms = message.timestamp()
        return time_ms if time_ms > 0 else None

    def position_id(self, message: Message) -> str:
        """The time also tells apart the messages of a topic that was deleted and made again."""
        partition, offset = _position(message)
        return f"{self.time_ms(message) or 0:011x}{self._name_hash}{partition:05x}{offset:x}"

    def origin(self, message: Message) -> str:
        return "topic {} partition {} offset {}".format(self._name, *_position(message))


def _position(message: Message) -> tuple[int, int]:
    return message.partition() or 0, message.offset() or 0
