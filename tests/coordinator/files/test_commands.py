import subprocess
import sys

import pytest

from shardboard import Client
from tests.coordinator.cli.stack import Dev, failure


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    with Dev(tmp_path_factory.mktemp("files") / "data") as running:
        yield running


@pytest.fixture
def file(dev, tmp_path):
    """A path whose folder has the name of a new board."""
    with Client(dev.address) as client:
        client.create_board(tmp_path.name, shards=2, max_score=5000)
    return tmp_path / "scores.csv"


def test_import_reports_what_it_skips_and_export_writes_the_rest(dev, file):
    board = file.parent.name
    file.write_text("Name;Points\n=1+1;1.200\nb;x\n")
    command = ["import", board, file, "--player", "name", "--score", "points", "--decimal-comma"]
    assert "line 3: score 'x'" in failure(dev.run(*command))
    done = dev.run(*command, "--skip-bad")
    assert (done.returncode, done.stdout) == (0, f"Imported 1 row into {board}; skipped 1 bad row.\n")
    assert "skipped line 3" in done.stderr
    assert dev.json("export", board, file) == {"players": 1}
    assert file.read_text() == "rank,player_id,score\n1,'=1+1,1200\n"


def test_a_row_that_the_board_refuses_fails_the_command(dev, file):
    file.write_text("player,score\na,4000\na,4000\n")
    message = failure(dev.run("import", file.parent.name, file, "--add"))
    assert "refused 1 row and took the others; line 3: " in message


def test_other_commands_do_not_load_pyarrow():
    probe = "import sys, coordinator.cli; print('pyarrow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "False\n"
