"""Real servers for every test. The shared ones serve the whole run, so tests keep to keys of their own."""

import os

import grpc
import hypothesis
import pytest

from coordinator.base.metrics import TASK_CRASHES
from coordinator.local import LocalCluster
from coordinator.local.postgres import LocalPostgres

pytest_plugins = [
    "tests.support.breakable",
    "tests.support.fixtures",
    "tests.support.keys",
    "tests.support.players",
    "tests.support.views",
    "tests.support.webhooks",
]

# Stock gRPC channels would call the tests' servers through a proxy that the machine names.
os.environ["no_grpc_proxy"] = "127.0.0.1,localhost"  # noqa: SIM112

# Closing its last channel makes grpcio stop its threads while it holds the GIL, which can deadlock where no
# timeout reaches (grpc/grpc#42247). This channel is never closed. It makes no call, so it never connects.
SPARE_CHANNEL = grpc.insecure_channel("127.0.0.1:0")

hypothesis.settings.register_profile("quick", max_examples=50, deadline=None, derandomize=True)
hypothesis.settings.register_profile("thorough", max_examples=1000, deadline=None, derandomize=False)
hypothesis.settings.load_profile("quick")


@pytest.fixture(autouse=True)
def no_task_crashes(request):
    """The supervisor restarts a task that hits a bug, which could otherwise hide the bug from a test."""
    before = crashes_so_far()
    yield
    if not request.node.get_closest_marker("crashes_a_task"):
        assert crashes_so_far() == before, "a background task crashed: see the captured log"


def crashes_so_far():
    samples = (sample for metric in TASK_CRASHES.collect() for sample in metric.samples)
    return {s.labels["task"]: s.value for s in samples if s.name.endswith("_total")}


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    """A shared cluster of three primaries."""
    if os.environ.get("SHARDBOARD_TEST_REDIS") == "container":
        from tests.support.container import container_cluster

        with container_cluster() as url:
            yield url
    else:
        with LocalCluster(tmp_path_factory.mktemp("cluster")) as cluster:
            yield cluster.url


@pytest.fixture(scope="session")
def standalone_url(tmp_path_factory):
    """A shared server without cluster mode."""
    with LocalCluster(tmp_path_factory.mktemp("standalone"), primaries=0) as server:
        yield server.url


@pytest.fixture
def own_cluster(tmp_path_factory):
    """A private LocalCluster, for a test that kills or flushes nodes."""
    with LocalCluster(tmp_path_factory.mktemp("own-cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def postgres():
    with LocalPostgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """A database with no ledger in it."""
    postgres.execute("DROP SCHEMA IF EXISTS shardboard CASCADE")
    return postgres.url()
