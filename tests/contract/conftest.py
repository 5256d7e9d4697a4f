"""Every test here runs over each layout, on a board named "b"."""

import pytest

from tests.support.model import load


@pytest.fixture
def create(coordinator, layout):
    async def create_and_load(scores=None, **options):
        board = await coordinator.create_board("b", **{"layout": layout, "shards": 4, **options})
        await load(coordinator, "b", scores or {})
        return board

    return create_and_load
