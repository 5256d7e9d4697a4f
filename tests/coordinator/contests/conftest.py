import socket

import pytest

from tests.support.server import channel, client, http, server  # noqa: F401


@pytest.fixture
def redis_url():
    """A port that nothing listens on: contests must work without Redis."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"redis://127.0.0.1:{unused.getsockname()[1]}"


@pytest.fixture
def api(coordinator):
    return coordinator.contests


@pytest.fixture
def small_steps(monkeypatch):
    """Makes a match of a few dozen entries cross every boundary that one of millions does."""
    for name, value in {
        "live.MAX_SMALL_CONTEST": 6,
        "journal._PAGE_RECORDS": 7,
        "settlement._BLOB_ITEMS": 3,
        "settlement._GROUP_ROWS": 16,
        "settlement._TEAM_BLOB_ROWS": 5,
        "settlement._COMMIT_BYTES": 1_000,
    }.items():
        monkeypatch.setattr(f"coordinator.contests.{name}", value)
