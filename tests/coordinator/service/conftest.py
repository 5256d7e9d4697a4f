"""Every test here runs over each layout and each ledger, on a board named "b"."""

import pytest

from tests.support.model import load


@pytest.fixture(params=["hash-sqlite", "range-sqlite", "tiered-sqlite", "range-postgresql"])
def stores(request):
    """Of the layouts, `range` asks the most of a ledger: its moves are commits."""
    return request.param.split("-")


@pytest.fixture
def layout(stores):
    return stores[0]


@pytest.fixture
def ledger_kind(stores):
    return stores[1]


@pytest.fixture
def create(coordinator, layout):
    async def create_and_load(scores=None, **options):
        board = await coordinator.create_board("b", **{"layout": layout, "shards": 4, **options})
        await load(coordinator, "b", scores or {})
        return board

    return create_and_load
