import asyncio
import socket
import sys

import pytest

from coordinator.cli.app import run_command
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
        "final._READ_ROWS": 4,
        "roster._MAX_UNMERGED": 40,
        "revisions._GROUP_ROWS": 9,
        "stored_field.MIN_STORED_RECORDS": 0,
        "stored_field._CHUNK_BYTES": 300,
        "settlement._BLOB_ITEMS": 3,
        "settlement._GROUP_ROWS": 16,
        "settlement._TEAM_BLOB_ROWS": 5,
        "settlement._COMMIT_BYTES": 1_000,
    }.items():
        monkeypatch.setattr(f"coordinator.contests.{name}", value)


@pytest.fixture
def cli(server, monkeypatch, capsys, tmp_path):  # noqa: F811
    """Returns stdout, or if the command must fail, its one line on stderr. So it does with `warns`."""
    monkeypatch.setenv("SHARDBOARD_ADDRESS", server.grpc_address)
    monkeypatch.chdir(tmp_path)

    async def command(line, status=0, *, warns=False):
        monkeypatch.setattr(sys, "argv", ["shardboard", *line.split()])
        ended, (out, err) = await asyncio.to_thread(run_command), capsys.readouterr()
        assert (ended, len(err.splitlines())) == (status, bool(status or warns)), err
        return err if status or warns else out

    return command
