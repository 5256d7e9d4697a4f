import json
import sys
from contextlib import closing

import pytest
from typer.testing import CliRunner

from bench.baselines.unsharded import KEY, Unsharded
from bench.cli import app


def test_every_row_is_measured_and_nothing_is_left(tmp_path):
    saved, folder = tmp_path / "compare.json", tmp_path / "run"
    options = ["--players", "2k", "--seconds", "0.02", "--rounds", "1", "--dir", folder, "--json", saved]

    result = CliRunner().invoke(app, ["compare", *map(str, options)], catch_exceptions=False)

    record = json.loads(saved.read_text())
    assert record["complete"]
    assert {name for name, row in record["results"].items() if row["met"] is not None} == {
        *("import", "import-shuffled", "memory", "rebuild", "rank", "rank-unsharded", "estimates", "writes"),
        *("depth-cursor", "depth-from-rank", "depth-neighbours", "latency-rank", "latency-write", "range"),
    }
    assert all(name in result.stdout for name in record["results"])
    assert not list(folder.iterdir())


@pytest.mark.parametrize("installed", [True, False])
def test_the_unsharded_baseline_answers_alike_with_or_without_its_library(
    installed, standalone_url, monkeypatch
):
    if installed:
        pytest.importorskip("leaderboard")
    else:
        monkeypatch.setitem(sys.modules, "leaderboard.leaderboard", None)
    with closing(Unsharded(standalone_url)) as baseline:
        baseline.redis.zadd(KEY, {"a": 10**15 + 1, "b": 10**15, "c": 10**15, "d": 0})
        ranks, positions = ([*map(call, "abcd")] for call in (baseline.rank, baseline.position))
        baseline.redis.delete(KEY)
    assert (ranks, positions) == ([1, 2, 2, 4], [1, 3, 2, 4])
    assert ("not installed" in baseline.rank_call) != installed


@pytest.mark.parametrize("options", [["--only", "rank,speed"], ["--players", "10"], ["--rounds", "0"]])
def test_bad_options_are_refused(options):
    assert CliRunner().invoke(app, ["compare", *options]).exit_code == 2
