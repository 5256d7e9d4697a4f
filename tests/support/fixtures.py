"""A coordinator on the shared cluster, with a ledger of its own."""

import pytest

from coordinator import Coordinator, Settings


@pytest.fixture
def settings(redis_url, tmp_path):
    return Settings(
        redis_url=redis_url,
        ledger_url=f"sqlite:///{tmp_path / 'ledger.db'}",
        grpc_port=0,
        http_port=0,
        check_interval_s=0.1,
    )


@pytest.fixture
async def coordinator(settings):
    async with Coordinator(settings) as running:
        yield running


@pytest.fixture(params=["hash", "range", "tiered"])
def layout(request):
    return request.param
