from contextlib import aclosing

import pytest

from coordinator.ledger import open_ledger


@pytest.fixture
async def ledger(ledger_url):
    async with aclosing(await open_ledger(ledger_url)) as opened:
        yield opened
