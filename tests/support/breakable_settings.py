"""A folder's conftest imports this, to put the coordinators of its tests on the breakable cluster."""

import pytest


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
