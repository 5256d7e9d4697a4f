import json
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest
import redis
from typer.testing import CliRunner

from bench import cli, scale, scale_builds
from bench.busy_reads import measure_phase
from bench.load import load
from shardboard import ResourceExhaustedError

QUICK = ["scale", "--players", "2k", "--seconds", "0.02", "--shards", "4", "--warm-up", "0"]


def run_scale(tmp_path, *options):
    saved, folder = tmp_path / "scale.json", tmp_path / "run"
    arguments = [*QUICK, "--dir", str(folder), "--json", str(saved), *options]
    CliRunner().invoke(cli.app, arguments, catch_exceptions=False)
    assert not list(folder.iterdir())
    record = json.loads(saved.read_text())
    assert record["complete"]
    return record["results"]


def test_a_range_board_is_measured_inside_a_giant_tie_and_through_its_moves(tmp_path):
    results = run_scale(tmp_path, "--layout", "range", "--distribution", "half-zero", "--moves")
    assert results["answers"]["estimates"] > 0
    assert results["neighbours-end"]["lone_call"]["calls"] > 0
    assert results["rebalance"]["moves"]["moved"] > 0
    assert results["reshard"]["checked"]["exact_answers"] > 1_000


def test_a_run_on_your_own_redis_leaves_it_as_it_was(tmp_path, own_cluster):
    with redis.RedisCluster.from_url(own_cluster.url) as cluster:
        cluster.set("mine", "kept")
        results = run_scale(
            tmp_path,
            "--layout",
            "tiered",
            "--exact-top",
            "200",
            "--warm-up",
            "60",
            "--redis-url",
            own_cluster.url,
        )
        assert cluster.keys(target_nodes=cluster.PRIMARIES) == [b"mine"]
    assert results["check-rebuilt"]["estimates"] > 0
    assert results["exact-any-depth-batch"]["per_s"] > 0


def test_a_wrong_board_fails_the_run_and_leaves_the_figures_so_far(tmp_path, monkeypatch, capsys):
    async def load_with_one_wrong_score(client, board, *rest):
        seconds = await load(client, board, *rest)
        await client.submit(board, "u_000000777", delta=10**12)
        return seconds

    saved = tmp_path / "scale.json"
    monkeypatch.setattr(scale, "load", load_with_one_wrong_score)
    monkeypatch.setattr(sys, "argv", ["shardboard-bench", *QUICK, "--json", str(saved)])
    with pytest.raises(SystemExit, match="1"):
        cli.main()
    assert "wrong answer: u_000000777" in capsys.readouterr().err
    record = json.loads(saved.read_text())
    assert not record["complete"]
    assert record["results"]["load"]["seconds"] > 0


def test_one_load_serves_both_builds_and_outlives_a_failed_phase(tmp_path, monkeypatch, capsys, other_build):
    async def measure_or_crash(phase, name, subject, *rest):
        if name == "busy-exact":
            subject.stack._process.kill()
            raise RuntimeError("the coordinator has gone")
        await measure_phase(phase, name, subject, *rest)

    saved = tmp_path / "scale.json"
    options = ["--baseline", other_build(), "--events", "2k", "--sustained-seconds", "0.1", "--no-rebuild"]
    monkeypatch.setattr(scale_builds, "measure_phase", measure_or_crash)
    monkeypatch.setattr(sys, "argv", ["shardboard-bench", *QUICK, *options, "--json", str(saved)])
    with pytest.raises(SystemExit, match="1"):
        cli.main()
    assert "busy-exact failed: RuntimeError: the coordinator has gone" in capsys.readouterr().err

    record = json.loads(saved.read_text())
    results = record["results"]
    assert (record["complete"], list(record["failures"])) == (False, ["busy-exact"])
    ours, theirs = results["busy-neighbours"], results["baseline busy-neighbours"]
    assert results["busy-neighbours ratio"] == ours["per_s"] / theirs["per_s"]
    assert (ours["writes"], results["many-neighbours"]["writes"]) == (20, 0)
    assert results.keys() >= {"upgrade", "sustained ratio", "mixed", "answers-under-writes"}
    assert not results.keys() & {"busy-exact ratio", "rebuild"}


def test_the_mixed_run_projects_from_what_was_served(tmp_path):
    saved = tmp_path / "mixed.json"
    options = ["--players", "2k", "--seconds", "0.05", "--warm-up", "0", "--read-mix", "0,90,10"]
    CliRunner().invoke(cli.app, ["mixed", *options, "--json", str(saved)], catch_exceptions=False)
    results = json.loads(saved.read_text())["results"]
    mixed, kinds = results["mixed"], results["mixed"]["kinds"].values()
    assert [kind["offered_per_s"] for kind in kinds] == [20_000, 0, 27_000, 3_000]
    assert sum(kind["served_per_s"] for kind in kinds) == pytest.approx(50_000 * mixed["share_of_peak"])
    assert mixed["projected_cores"]["Redis"] == mixed["cores"]["Redis"] / mixed["share_of_peak"]
    assert results["answers-under-writes"]["exact_answers"] > 0


def test_a_board_that_will_not_fit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=10**9, available=10**6))
    with pytest.raises(ResourceExhaustedError, match=r"of memory, and 1\.0 MB is free"):
        run_scale(tmp_path)


def test_sigterm_leaves_no_process_and_no_file(tmp_path):
    command = [sys.executable, "-c", "from bench.cli import main; main()", *QUICK, "--dir", tmp_path]
    with subprocess.Popen([*command, "--seconds", "60"], stdout=subprocess.PIPE) as bench:
        bench.stdout.readline()  # the machine's description: the stack is up
        children = psutil.Process(bench.pid).children(recursive=True)
        bench.terminate()
        assert bench.wait(30) == 130
    assert len(children) >= 4
    assert not psutil.wait_procs(children, timeout=10)[1]
    assert not list(tmp_path.iterdir())
