"""Copies refused Kafka messages to another topic."""

from collections.abc import Callable
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from coordinator.consumers.source import ORIGIN, REASON, Refusal
from shardboard.errors import UnavailableError

_CUT = "shardboard-cut"
_CUT_BYTES = 1_000


class DeadLetter:
    def __init__(self, producer: Producer, topic: str, origin: Callable[[Message], str]) -> None:
        self._producer = producer
        self._topic = topic
        self._origin = origin

    def send(self, refusals: list[Refusal[Message]]) -> None:
        """Blocks until the brokers have them all. A message that is too large goes with only its start."""
        failures = self._produce(refusals, cut=False)
        if all(error.code() == KafkaError.MSG_SIZE_TOO_LARGE for _, error in failures):
            failures = self._produce([refusal for refusal, _ in failures], cut=True)
        if failures:
            raise UnavailableError(f"cannot write to the topic {self._topic!r}: {failures[0][1].str()}")

    def _produce(
        self, refusals: list[Refusal[Message]], *, cut: bool
    ) -> list[tuple[Refusal[Message], KafkaError]]:
        failures = []

        def note(refusal: Refusal[Message], error: KafkaError | None, _: object = None) -> None:
            if error:
                failures.append((refusal, error))

        for refusal in refusals:
            message, reason = refusal
            key, value = message.key(), message.value()
            headers: list[Any] = [(REASON, reason), (ORIGIN, self._origin(message))]
            if cut:
                key, value = key and key[:_CUT_BYTES], value and value[:_CUT_BYTES]
                headers.append((_CUT, "true"))
            else:
                headers[:0] = message.headers() or ()
            try:
                self._producer.produce(
                    self._topic, value, key, headers=headers, on_delivery=partial(note, refusal)
                )
            except KafkaException as failure:
                note(refusal, failure.args[0])
        self._producer.flush()
        return failures
