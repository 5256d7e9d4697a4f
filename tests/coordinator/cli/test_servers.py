import os
import pty
import re
import subprocess

import httpx

from tests.coordinator.cli.stack import (
    EXECUTABLE,
    Dev,
    children,
    environment,
    eventually,
    failure,
    living_processes,
    shardboard,
)


def test_dev_leaves_no_process_behind_and_keeps_its_data(tmp_path):
    folder = tmp_path / "odd ?#%20 name"
    with Dev(folder) as first:
        first.text("board", "create", "kept", "--shards", 2)
        first.text("submit", "kept", "ada", "--value", 7)
        started = children(first.process.pid)
        assert len(started) >= 3
        first.process.kill()
    eventually(lambda: not started & living_processes().keys())

    elsewhere = tmp_path / "elsewhere.db"
    with Dev(folder, SHARDBOARD_HOST="127.0.0.2", SHARDBOARD_LEDGER_URL=f"sqlite:///{elsewhere}") as second:
        assert f"Page   {second.url}/" in second.output
        assert second.address.startswith("127.0.0.1:")
        assert second.json("rank", "kept", "ada")["score"] == 7
        started = children(second.process.pid)
    assert second.process.returncode == 0
    assert not started & living_processes().keys()
    assert not elsewhere.exists()


def test_a_used_folder_or_port_is_named(dev, tmp_path):
    done = shardboard("dev", "--dir", dev.directory, "--grpc-port", 0, "--http-port", 0)
    assert f"{dev.directory} is in use" in failure(done)
    port = dev.address.rpartition(":")[2]
    assert port in failure(shardboard("dev", "--dir", tmp_path, "--grpc-port", port, "--http-port", 0))


def test_demo_shows_a_rank_an_estimate_and_three_layouts(tmp_path):
    done = shardboard("demo", "--players", 5000, TMPDIR=str(tmp_path))
    assert (done.returncode, done.stderr) == (0, "")
    rank = re.search(r"u_\d{9} is exactly rank ([\d,]+) of 5,000", done.stdout)[1]
    bounds = re.search(r"between ([\d,]+) and ([\d,]+)", done.stdout).groups()
    low, exact, high = (int(number.replace(",", "")) for number in (bounds[0], rank, bounds[1]))
    assert low <= exact <= high
    assert "Top 23%" in done.stdout
    assert re.search(r"hash +range +tiered\nRedis memory per player( +[\d,]+ B){3}", done.stdout)
    assert re.search(r"in region=eu, \d+ of its 1,000 players\nRank +Player +Score +Name", done.stdout)
    assert re.search(r"of bronze in season:spring. The moves are final.\n.* in silver", done.stdout)
    assert re.search(r"with 999 players.\nTier +Up to +Players\nchampion +1 +1\n", done.stdout)
    assert "shardboard demo --serve" in done.stdout
    assert not list(tmp_path.iterdir())


def test_on_a_terminal_the_demo_serves_live_scores_until_enter(tmp_path):
    screen_fd, terminal_fd = pty.openpty()
    command, env = [EXECUTABLE, "demo", "--players", "1000"], environment(TMPDIR=str(tmp_path))
    with (
        os.fdopen(screen_fd, "r+b", buffering=0) as screen,
        subprocess.Popen(command, env=env, stdin=terminal_fd, stdout=terminal_fd) as demo,
    ):
        os.close(terminal_fd)
        try:
            screen.write(b"\n")  # too early to count
            shown = b""
            while b"ends the demo" not in shown:
                shown += screen.read(4096)
            url = re.search(rb"Open the page: (http://[\d.:]+)/", shown)[1].decode()

            def top():
                return httpx.get(f"{url}/v1/boards/arena/top?window=daily&fresh=true", trust_env=False).json()

            first = top()["entries"]
            eventually(lambda: top()["entries"] != first)
            screen.write(b"\n")
            assert demo.wait(60) == 0
        finally:
            demo.terminate()
    assert not list(tmp_path.iterdir())


def test_a_stopped_demo_leaves_nothing_behind(tmp_path):
    env = environment(TMPDIR=str(tmp_path))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([EXECUTABLE, "demo"], env=env, **pipes) as demo:
        assert demo.stdout.readline() == b"Shardboard\n"
        started = children(demo.pid)
        demo.terminate()
        _, errors = demo.communicate()
    assert (demo.returncode, errors) == (130, b"")
    assert not started & living_processes().keys()
    assert not list(tmp_path.iterdir())
