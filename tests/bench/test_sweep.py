import json
import signal
import subprocess
import sys

import psutil
import pytest
import redis
from typer.testing import CliRunner

from bench import cli
from bench.checks import WrongAnswerError
from bench.load import load
from bench.sweep import runner
from bench.sweep.results import Mix

QUICK = ["run", "--players", "2k", "--shards", "4", "--seconds", "0.05", "--callers", "16"]


def run_sweep(tmp_path, *options):
    arguments = [*QUICK, "--out", str(tmp_path / "out"), "--dir", str(tmp_path / "run"), *options]
    assert CliRunner().invoke(cli.app, arguments, catch_exceptions=False).exit_code == 0
    assert not list((tmp_path / "run").iterdir())
    return json.loads((tmp_path / "out" / "sweep.json").read_text())


def test_every_combination_is_measured_checked_and_reported(tmp_path, standalone_url):
    options = ["--layouts", "hash,tiered", "--distributions", "half-zero", "--write-percents", "0,50"]
    sweep = run_sweep(tmp_path, *options, "--read-modes", "approx", "--redis-url", standalone_url)
    assert [result["case"]["layout"] for result in sweep["cases"]] == ["hash", "tiered"]
    for result in sweep["cases"]:
        assert len(result["mixes"]) == 2
        assert all(mix["checked_answers"] and mix["at_half_peak"]["calls"] for mix in result["mixes"])
    assert "<svg" in (tmp_path / "out" / "sweep.html").read_text()


def test_writes_alone_are_measured_once_whatever_the_read_modes():
    assert runner.mixes_of([100, 0], ["exact", "approx"]) == [
        Mix(write_percent=0, read_mode="exact"),
        Mix(write_percent=0, read_mode="approx"),
        Mix(write_percent=100, read_mode=None),
    ]


def test_a_wrong_answer_fails_the_sweep(tmp_path, standalone_url, monkeypatch):
    async def load_with_one_wrong_score(client, board, population):
        await load(client, board, population)
        await client.submit(board, "u_000000777", delta=10**12)

    monkeypatch.setattr(runner, "load", load_with_one_wrong_score)
    with pytest.raises(WrongAnswerError):
        run_sweep(tmp_path, "--redis-url", standalone_url)


def test_ctrl_c_keeps_the_results_so_far_and_leaves_your_redis_as_it_was(tmp_path, own_cluster):
    options = [
        "--shards",
        "2,3,4,5",
        "--layouts",
        "range",
        "--write-percents",
        "100",
        "--out",
        tmp_path / "out",
    ]
    options += ["--dir", tmp_path / "run", "--redis-url", own_cluster.url]
    command = [sys.executable, "-c", "from bench.cli import main; main()", *QUICK, *options]
    with redis.RedisCluster.from_url(own_cluster.url) as cluster:
        cluster.set("mine", "kept")
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as bench:
            next(line for line in bench.stdout if line.startswith("[1/4]"))
            while cluster.dbsize(target_nodes=cluster.PRIMARIES) < 10:  # the second board is loading
                assert bench.poll() is None
            children = psutil.Process(bench.pid).children(recursive=True)
            bench.send_signal(signal.SIGINT)
            assert bench.wait(60) == 130
        assert cluster.keys(target_nodes=cluster.PRIMARIES) == [b"mine"]
    assert not psutil.wait_procs(children, timeout=10)[1]
    assert not list((tmp_path / "run").iterdir())
    page = (tmp_path / "out" / "sweep.html").read_text()
    assert "Unfinished" in page
    assert own_cluster.addresses[0] not in page


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--layouts", "hash,ring"),
        ("--shards", "0"),
        ("--shards", "4,"),
        ("--players", "lots"),
        ("--distributions", "zipf"),
        ("--write-percents", "101"),
        ("--read-modes", "auto"),
        ("--seconds", "nan"),
    ],
)
def test_a_bad_option_is_named_in_one_line(option, value, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["shardboard-bench", "run", "--out", str(tmp_path), option, value])
    with pytest.raises(SystemExit, match="2"):
        cli.main()
    (line,) = capsys.readouterr().err.splitlines()
    assert option in line
