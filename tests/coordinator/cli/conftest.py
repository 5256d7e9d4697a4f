import io
import subprocess
import sys

import pytest

import shardboard
from coordinator.cli.app import run_command
from tests.coordinator.cli.stack import Commands, Dev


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


@pytest.fixture
def cli(dev, monkeypatch, capsys):
    """The commands against `dev`, but in this process, which saves the start of an interpreter for each."""
    monkeypatch.setenv("SHARDBOARD_ADDRESS", dev.address)
    for name in ("SHARDBOARD_API_KEY", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)

    class InProcess(Commands):
        def run(self, *args, stdin=b""):
            monkeypatch.setattr(sys, "argv", ["shardboard", *map(str, args)])
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
            return subprocess.CompletedProcess(args, run_command(), *capsys.readouterr())

    return InProcess()
