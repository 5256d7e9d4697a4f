import pytest

import shardboard
from tests.coordinator.cli.stack import Dev


@pytest.fixture(scope="session")
def dev(tmp_path_factory):
    """One `shardboard dev`, shared: each test keeps to boards of its own."""
    with Dev(tmp_path_factory.mktemp("dev") / "data") as running:
        yield running


@pytest.fixture(scope="session")
def make_board(dev):
    """Fills a board through the client, which is much quicker than a command for each score."""
    with shardboard.Client(dev.address) as client:

        def make(name, scores, **settings):
            client.create_board(name, **{"shards": 4} | settings)
            client.submit_many(name, [shardboard.Event(player_id=p, value=s) for p, s in scores.items()])
            return name

        yield make
