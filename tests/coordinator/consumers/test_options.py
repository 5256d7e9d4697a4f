"""The command's options, and the passwords among them."""

import asyncio
import logging
import socket
import ssl
import sys
from contextlib import asynccontextmanager, suppress
from functools import partial

import pytest

from coordinator.cli.app import run_command
from coordinator.consumers import kafka
from coordinator.consumers.kafka_options import read_options
from coordinator.consumers.metrics import REGISTRY
from shardboard import FailedPreconditionError, InvalidArgumentError, NotFoundError, UnavailableError
from tests.support.server import until

SECRET = "hunter2=/#"


@pytest.fixture
def failure(monkeypatch, capsys):
    monkeypatch.setattr("coordinator.base.logs.configure_logs", lambda _: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["shardboard", "consume", "b", *map(str, arguments)])
        assert run_command()
        return "".join(capsys.readouterr())

    return run


@asynccontextmanager
async def connecting(options):
    async def connect():
        with suppress(UnavailableError):
            async with kafka.open_topic(options, "t", "g", None):
                pass

    attempt = asyncio.create_task(connect())
    try:
        yield
    finally:
        attempt.cancel()
        await asyncio.gather(attempt, return_exceptions=True)


def test_a_file_of_options_as_people_save_it(tmp_path):
    file = tmp_path / "client.properties"
    text = f"\ufeff# cloud\r\nbootstrap.servers=old\r\n\r\nsasl.password = {SECRET}\r\nsasl.username=a\r\n"
    file.write_bytes(text.encode())
    expected = {"bootstrap.servers": "new:1", "sasl.password": SECRET, "sasl.username": "b"}
    assert read_options("new:1", file, ["sasl.username=b"]) == expected


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        (SECRET, "NAME=VALUE"),
        (f"sasl.password: {SECRET}", "NAME=VALUE"),
        (f"sasl.pasword={SECRET}", "sasl.pasword"),
        (f"sasl.jaas.config=PlainLoginModule required password='{SECRET}';", "JAAS"),
        ("enable.auto.offset.store=true", "must not set"),
    ],
)
def test_a_bad_kafka_option_is_named_without_its_value(failure, brokers, option, cause):
    said = failure("--kafka", brokers, "--topic", "t", "--kafka-option", option)
    assert cause in said
    assert "hunter2" not in said


def test_a_password_in_an_address_is_never_printed(failure, standalone_url, brokers):
    host = standalone_url.removeprefix("redis://")
    for url, cause in (
        (f"redis://me:hunter2@{host}", "password"),
        (f"redis://me:{SECRET}@{host}", "ambiguous"),
    ):
        said = failure("--from-redis", url, "--stream", "s")
        assert cause in said
        assert "hunter2" not in said
    assert "hunter2" not in failure("--kafka", f"me:hunter2@{brokers}", "--topic", "t")


def test_options_that_do_not_go_together(failure, brokers, standalone_url, monkeypatch):
    assert "--kafka or --from-redis" in failure("--topic", "t")
    assert "needs --topic" in failure("--kafka", brokers, "--stream", "s")
    assert "must differ" in failure("--from-redis", standalone_url, "--stream", "s", "--dead-letter", "s")
    assert "HOST:PORT" in failure("--from-redis", standalone_url, "--stream", "s", "--metrics", "7402")
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    assert "pip install '.[kafka]'" in failure("--kafka", brokers, "--topic", "t")


async def test_a_wrong_key_or_board_is_found_before_any_entry_is_read(coordinator, stream):
    stream.send([{"player_id": "a", "delta": 1}])
    with pytest.RaisesGroup(NotFoundError, flatten_subgroups=True):
        async with stream.consumed(coordinator):
            await until(lambda: False)
    assert stream.redis.xpending(stream.name, stream.group)["pending"] == 0
    stream.redis.set(stream.dead_letter, "text")
    with pytest.raises(FailedPreconditionError, match="holds a string"):
        async with stream.consumed(coordinator):
            pass


async def test_sasl_options_reach_the_client_and_its_logs_hide_the_password(brokers, caplog):
    caplog.set_level(logging.DEBUG)
    login = ["security.protocol=SASL_PLAINTEXT", "sasl.mechanism=PLAIN", "sasl.username=me"]
    async with connecting(read_options(brokers, None, [*login, f"sasl.password={SECRET}", "debug=all"])):
        await until(lambda: "sasl_plaintext://" in caplog.text and "sasl.password" in caplog.text)
    assert "hunter2" not in caplog.text


async def test_brokers_that_are_away_do_not_flood_the_log(caplog, monkeypatch):
    monkeypatch.setattr("coordinator.consumers.kafka_logs.monotonic", lambda: 0)
    faults = partial(REGISTRY.get_sample_value, "shardboard_consumer_faults_total", {"peer": "queue"})
    before = faults()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        async with connecting({"bootstrap.servers": "{}:{}".format(*closed.getsockname())}):
            await until(lambda: faults() > before + 10)
    assert caplog.text.count("Connection refused") == 1


async def test_tls_options_reach_the_client(pem):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pem["ca"])
    context.load_cert_chain(pem["cert"], pem["key"])
    context.verify_mode, certificates = ssl.CERT_REQUIRED, []

    def greet(_, writer):
        certificates.append(writer.get_extra_info("peercert"))
        writer.transport.abort()

    files = {"ssl.ca.location": "ca", "ssl.certificate.location": "cert", "ssl.key.location": "key"}
    options = ["security.protocol=SSL", *(f"{name}={pem[file]}" for name, file in files.items())]
    async with await asyncio.start_server(greet, "127.0.0.1", 0, ssl=context) as listener:
        address = "{}:{}".format(*listener.sockets[0].getsockname())
        async with connecting(read_options(address, None, options)):
            await until(lambda: certificates)
    assert certificates[0]["subjectAltName"] == (("IP Address", "127.0.0.1"),)


async def test_a_missing_certificate_file_is_named(brokers, tmp_path):
    options = read_options(brokers, None, ["security.protocol=SSL", f"ssl.ca.location={tmp_path / 'no.pem'}"])
    with pytest.raises(InvalidArgumentError, match=r"ssl\.ca\.location"):
        async with kafka.open_topic(options, "t", "g", None):
            pass
