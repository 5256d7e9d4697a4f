"""A cluster that only tests which break Redis use. Each of them finds it whole and empty."""

import pytest

from coordinator.local import LocalCluster
from tests.support.nodes import everywhere


@pytest.fixture(scope="session")
def breakable_cluster(tmp_path_factory):
    with LocalCluster(tmp_path_factory.mktemp("breakable")) as cluster:
        yield cluster


@pytest.fixture
def cluster(breakable_cluster):
    everywhere(breakable_cluster, "CONFIG", "SET", "maxmemory", 0)
    everywhere(breakable_cluster, "FLUSHALL")
    return breakable_cluster
