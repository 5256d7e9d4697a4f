"""`shardboard consume`."""

import asyncio
import signal
from contextlib import AbstractAsyncContextManager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    BoardName,
    CommandError,
    UsageError,
    counted,
    one_of,
    run,
    say,
)
from shardboard.operations import Operations

if TYPE_CHECKING:
    from coordinator.consumers.consumer import Consumer
    from coordinator.consumers.source import Source

_BATCH_TIMEOUT_S = 60.0
_STOP_S = 10.0


def consume(
    board: BoardName,
    kafka: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Kafka's brokers, with commas between.")
    ] = None,
    topic: Annotated[str | None, typer.Option(metavar="NAME", help="The Kafka topic to read.")] = None,
    from_redis: Annotated[
        str | None, typer.Option(metavar="URL", help="The Redis that holds the stream.")
    ] = None,
    stream: Annotated[str | None, typer.Option(metavar="KEY", help="The Redis Stream to read.")] = None,
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="The consumer group. Default: `shardboard-BOARD`.")
    ] = None,
    dead_letter: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="A topic or stream for bad messages. Without it, one stops the command."
        ),
    ] = None,
    kafka_config: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Lines of NAME=VALUE for librdkafka, such as those for SASL and TLS."
        ),
    ] = None,
    kafka_option: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="One more such option. Repeatable.")
    ] = None,
    metrics: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve Prometheus metrics there.")
    ] = None,
    address: Address = DEFAULT_ADDRESS,
) -> None:
    """Write the events of a Kafka topic or a Redis Stream to a board, each exactly once, until stopped."""
    from coordinator.base.logs import configure_logs
    from coordinator.base.settings import Settings
    from coordinator.consumers.consumer import Consumer

    one_of({"--kafka": kafka, "--from-redis": from_redis})
    if "" in (kafka, topic, stream, group, dead_letter):
        raise UsageError("--kafka, --topic, --stream, --group and --dead-letter must not be empty.")
    if dead_letter and dead_letter in (topic, stream):
        raise UsageError("--dead-letter must differ from the topic or stream that is read.")
    group = group or f"shardboard-{board}"
    source: AbstractAsyncContextManager[Source[Any]]
    if kafka and topic and not stream:
        if not find_spec("confluent_kafka"):
            raise CommandError(
                "--kafka needs the extra kafka. In a checkout of Shardboard, run: pip install '.[kafka]'"
            )
        from coordinator.consumers.kafka import open_topic
        from coordinator.consumers.kafka_options import read_options

        source = open_topic(read_options(kafka, kafka_config, kafka_option or []), topic, group, dead_letter)
    elif from_redis is not None and stream and not (topic or kafka_config or kafka_option):
        from coordinator.consumers.redis_stream import open_stream

        source = open_stream(from_redis, stream, group, dead_letter)
    else:
        raise UsageError(
            "--kafka needs --topic, and --from-redis needs --stream. Neither takes the other's options."
        )
    configure_logs(Settings())
    if metrics is not None:
        _serve_metrics(metrics)

    async def work(client: Operations) -> str:
        async with source as opened:
            consumer = Consumer[Any](opened, client, board)
            await _run_until_signal(consumer)
        outcomes = consumer.outcomes
        return (
            f"Stopped after {counted(outcomes.total(), 'message')}: {outcomes['counted']:,} counted, "
            f"{outcomes['duplicate']:,} repeated, {outcomes['stale']:,} stale, "
            f"{outcomes['dead_letter']:,} set aside."
        )

    say(run(address, work, timeout_s=_BATCH_TIMEOUT_S))


def _serve_metrics(address: str) -> None:
    from prometheus_client import start_http_server

    from coordinator.consumers.metrics import REGISTRY

    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise UsageError("--metrics takes HOST:PORT, such as 127.0.0.1:7402.")
    try:
        start_http_server(int(port), host.strip("[]"), REGISTRY)
    except OSError as error:
        raise CommandError(f"cannot serve metrics on {address}: {error.strerror}") from None


async def _run_until_signal(consumer: "Consumer[Any]") -> None:
    """A signal leaves some time to finish the batches in hand. A second one stops it at once."""
    loop = asyncio.get_running_loop()

    def stop() -> None:
        consumer.stop()
        if not deadline.expired():
            deadline.reschedule(loop.time() + (_STOP_S if deadline.when() is None else 0))

    with suppress(TimeoutError):
        async with asyncio.timeout(None) as deadline:
            for number in signal.SIGINT, signal.SIGTERM:
                loop.add_signal_handler(number, stop)
            try:
                await consumer.run()
            finally:
                for number in signal.SIGINT, signal.SIGTERM:
                    loop.remove_signal_handler(number)
