"""`serve` as a process of its own."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from coordinator.api.server import Server
from coordinator.local.postgres import LocalPostgres
from shardboard import Client, DeadlineExceededError, ShardboardError
from tests.support.server import on_ports, port_of

SERVE = """
import sys
from coordinator import Settings
from coordinator.api.server import serve
serve(Settings(), workers=int(sys.argv[1]), on_ready=lambda *addresses: print(*addresses, flush=True))
"""


@contextmanager
def serving(settings, workers, **overrides):
    values = {"redis_url": settings.redis_url, "ledger_url": settings.ledger_url}
    values |= {"grpc_port": 0, "http_port": 0} | overrides
    with subprocess.Popen(
        [sys.executable, "-c", SERVE, str(workers)],
        env=os.environ | {f"SHARDBOARD_{name.upper()}": str(value) for name, value in values.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def next_log(process, event):
    lines = (json.loads(line) for line in process.stderr if line.startswith("{"))
    return next(line for line in lines if line["event"] == event)


def get(address, path):
    """Each call makes its own connection, so calls spread over the workers."""
    return httpx.get(f"http://{address}{path}", trust_env=False, verify=False, timeout=60)


def probes_counted(address):
    families = text_string_to_metric_families(get(address, "/metrics").text)
    samples = [s for family in families for s in family.samples if s.name == "shardboard_requests_total"]
    return sum(sample.value for sample in samples if sample.labels["operation"] == "healthz")


@pytest.mark.parametrize(("workers", "stop"), [(1, signal.SIGTERM), (2, signal.SIGINT)])
def test_it_serves_until_a_signal_and_logs_json(settings, workers, stop):
    with serving(settings, workers) as process:
        grpc_address, http_address = process.stdout.readline().split()
        with Client(grpc_address) as client:
            assert client.list_boards() == []
            assert get(http_address, "/readyz").status_code == 200
            process.send_signal(stop)
            _, logs = process.communicate(timeout=60)
    events = [json.loads(line)["event"] for line in logs.splitlines()]
    assert (process.returncode, "serving" in events, events[-1]) == (0, True, "stopped")


def test_it_stops_even_while_a_commit_waits_for_a_standby_that_is_away(settings):
    with (
        LocalPostgres() as postgres,
        serving(settings.model_copy(update={"ledger_url": postgres.url()}), workers=1) as process,
        Client(process.stdout.readline().split()[0]) as client,
    ):
        client.create_board("b", shards=1)
        postgres.execute("ALTER SYSTEM SET synchronous_standby_names = 'away'")
        postgres.execute("SELECT pg_reload_conf()")
        deadline = time.monotonic() + 30
        while not postgres.execute("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"):
            assert time.monotonic() < deadline
            with suppress(DeadlineExceededError):
                client.with_timeout(0.5).submit("b", "p", delta=1)
        process.terminate()
        _, logs = process.communicate(timeout=60)
    assert (process.returncode, "without a clean stop" in logs) == (1, True)


def test_workers_share_ports_and_metrics_are_replaced_and_end_with_their_parent(settings):
    with serving(settings, workers=2) as process:
        grpc_address, http_address = process.stdout.readline().split()
        with Client(grpc_address, connections=8) as client:
            client.create_board("b", shards=2)
            assert [client.submit("b", "p", delta=1).score for _ in range(16)] == list(range(1, 17))
            for _ in range(30):
                get(http_address, "/healthz")
            # A call is counted just after it is answered.
            deadline = time.monotonic() + 30
            while probes_counted(http_address) != 30:
                assert time.monotonic() < deadline

            first, _ = (next_log(process, "worker ready")["pid"] for _ in range(2))
            os.kill(first, signal.SIGKILL)
            assert next_log(process, "worker died")["pid"] == first
            assert [client.submit("b", "p", delta=1).score for _ in range(8)] == list(range(17, 25))
            assert next_log(process, "worker ready")["pid"] != first
            assert probes_counted(http_address) == 30
        process.kill()
        # The workers hold the pipes too, so this returns only when the last has gone.
        process.communicate(timeout=60)


def test_a_worker_that_cannot_start_stops_the_whole(settings):
    with serving(settings, workers=2, ledger_url="nosuch://ledger") as process:
        ready, logs = process.communicate(timeout=60)
    assert (process.returncode, ready) == (1, "")
    assert logs.splitlines()[-1].startswith("shardboard.errors.")


@pytest.mark.parametrize("protocol", ["gRPC", "HTTP"])
async def test_a_used_port_is_a_one_line_error(coordinator, settings, protocol):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as other:
        port = other.getsockname()[1]
        with pytest.raises(ShardboardError) as caught:
            async with Server(coordinator, on_ports(settings, **{f"{protocol.lower()}_port": port})):
                pass
    assert str(caught.value) == f"cannot listen for {protocol} on 127.0.0.1:{port}: Address already in use"


async def test_ports_are_free_again_after_a_stop(coordinator, settings):
    async with Server(coordinator, on_ports(settings)) as first:
        addresses = first.grpc_address, first.http_address
    async with Server(coordinator, on_ports(settings, *map(port_of, addresses))) as second:
        assert (second.grpc_address, second.http_address) == addresses
