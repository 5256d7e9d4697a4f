"""A coordinator on the shared cluster, with a ledger of its own."""

import pytest

from coordinator import Coordinator, Settings


@pytest.fixture
def ledger_kind():
    """Parametrize or override it to run a test on "postgresql"."""
    return "sqlite"


@pytest.fixture
def ledger_url(ledger_kind, tmp_path, request):
    if ledger_kind == "postgresql":
        return request.getfixturevalue("postgres_url")
    return f"sqlite:///{tmp_path / 'ledger.db'}"


@pytest.fixture
def settings(redis_url, ledger_url, tmp_path):
    return Settings(
        redis_url=redis_url,
        ledger_url=ledger_url,
        contest_dir=tmp_path / "shared",
        grpc_port=0,
        http_port=0,
        check_interval_s=0.1,
        max_queue_wait_s=60,  # a busy test machine is not an overload
    )


@pytest.fixture
async def coordinator(settings):
    async with Coordinator(settings) as running:
        yield running


@pytest.fixture(params=["hash", "range", "tiered"])
def layout(request):
    return request.param
