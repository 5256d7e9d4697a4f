import os
import pty
import subprocess

import redis

from coordinator.cli.boards import _shard_row
from shardboard import ShardStatus
from tests.coordinator.cli.stack import EXECUTABLE, environment, failure


def test_create_takes_every_setting(dev):
    settings = {
        "layout": "tiered",
        "shards": 2,
        "order": "asc",
        "keep": "best",
        "ties": "earliest",
        "decimals": 1,
        "max_score": 5000,
        "epoch": "2020-01-01T00:00:00Z",
        "exact_top": 50,
    }
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    assert dev.json("board", "create", "laps", *flags).items() >= settings.items()
    dev.text("submit", "laps", "ada", "--value", "61.5", "--time", "2020-06-01T12:00:00+02:00")
    assert dev.rows("top", "laps", "--fresh")[1] == ["1", "ada", "61.5", "2020-06-01T10:00:00Z"]
    assert ["laps", "1", "tiered", "2", "asc", "best", "earliest"] in dev.rows("board", "list")


def test_delete_needs_yes_in_a_script(dev, make_board):
    board = make_board("scripted", {"ada": 1})
    assert "--yes" in failure(dev.run("board", "delete", board), 2)
    assert dev.text("board", "delete", board, "--yes") == "Deleted scripted and its 1 player.\n"
    assert "scripted" in failure(dev.run("board", "show", board))


def test_delete_asks_on_a_terminal(dev, make_board):
    command = [EXECUTABLE, "board", "delete", make_board("asked", {"ada": 1}), "--address", dev.address]
    keyboard_fd, terminal_fd = pty.openpty()
    with os.fdopen(keyboard_fd, "wb", buffering=0) as keyboard, os.fdopen(terminal_fd, "rb") as terminal:
        for answer, status in [(b"\n", 1), (b"y\n", 0)]:
            keyboard.write(answer)
            done = subprocess.run(command, env=environment(), stdin=terminal, capture_output=True, text=True)
            assert "Delete asked and its 1 player?" in done.stderr
            assert done.returncode == status


def test_a_board_is_resharded_into_bands(dev, make_board):
    board = make_board("moving", {f"p{score}": score for score in range(300)})
    moved = dev.text("reshard", board, "--layout", "range", "--shards", 3)
    assert moved == "Resharded moving: 300 players on 3 range shards.\n"
    shown = dev.rows("board", "show", board)
    bands = [row for row in shown if "ready" in row]
    assert ["Layout", "range"] in shown
    assert (len(bands), sum(int(band[-4]) for band in bands)) == (3, 300)
    assert dev.text("rebalance", board, "--dry-run").endswith("Would move 0 players.\n")


def test_verify_fails_on_a_difference_that_rebuild_repairs(dev, make_board):
    board = make_board("damaged", {"tampered": 5, "bob": 7}, shards=1)
    nodes = [row[0] for row in dev.rows("status") if "primary" in row]
    assert len(nodes) == 3
    for address in nodes:
        with redis.Redis.from_url(f"redis://{address}") as node:
            for key in node.scan_iter(_type="zset"):
                node.zadd(key, {"tampered": 99}, xx=True)
    found = dev.run("verify", board)
    assert "between Redis and the ledger" in failure(found)
    assert "tampered" in found.stdout
    assert dev.json("rebuild", board, "--in-place")["players"] == 2
    assert dev.text("verify", board) == "Redis matches the ledger: 2 players checked.\n"


def test_a_board_is_given_a_schedule_and_new_rules(dev):
    created = dev.run("board", "create", "cups", "--shards=1", "--ties=earliest", "--max-score=2000000000")
    assert "warning: from " in created.stderr
    raid = '{"name": "raid", "cron": "0 10 * * 2", "max_attempts": 3}'
    shown = dev.text("board", "update", "cups", "--schedule", raid, "--max-score=100", "--tie-resolution=ms")
    assert "0 10 * * 2, 3 attempts" in shown
    assert "unknown field" in failure(dev.run("board", "update", "cups", "--schedule", '{"when": 1}'), 2)
    assert dev.json("end-window", "cups", "raid", "--yes")["state"] == "archived"
    assert "starts at 2100" in dev.text("season", "start", "cups", "far", "--at", "2100-01-01T00:00:00Z")
    assert "Cancelled season far" in dev.text("season", "cancel", "cups", "far")
    board = dev.json("board", "update", "cups", "--schedule", "none", "--clear", "window-retention-s")
    assert (board["schedules"], board["tie_resolution"], board["warnings"]) == ([], "ms", [])


def test_an_unreachable_shard_has_no_size_or_lag():
    row = _shard_row("Shard", ShardStatus(index=0, node="", state="unreachable", players=0, lag=0))
    assert (row["Players"], row["Lag"]) == ("?", "?")
