"""These tests share a cluster that nobody else uses. Each finds it whole and empty."""

import pytest

from coordinator.local import LocalCluster
from tests.recovery.nodes import everywhere


@pytest.fixture(scope="session")
def breakable_cluster(tmp_path_factory):
    with LocalCluster(tmp_path_factory.mktemp("breakable")) as cluster:
        yield cluster


@pytest.fixture
def cluster(breakable_cluster):
    everywhere(breakable_cluster, "CONFIG", "SET", "maxmemory", 0)
    everywhere(breakable_cluster, "FLUSHALL")
    return breakable_cluster


@pytest.fixture
def settings(settings, cluster):
    """Only a test asks for a rebalance. Patience is long, unless a test wants to see it run out."""
    changes = {
        "redis_url": cluster.url,
        "auto_rebalance": False,
        "check_interval_s": 0.03,
        "read_patience_s": 20,
        "redis_timeout_s": 20,
    }
    return settings.model_copy(update=changes)
