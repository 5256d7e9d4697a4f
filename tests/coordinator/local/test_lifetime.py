"""The servers end with the process that started them, however it ends, and no sooner."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
import redis

from coordinator.local import LocalCluster

OWNER = """
import pathlib, signal, sys, time, redis
from coordinator.local import LocalCluster

signal.signal(signal.SIGINT, signal.default_int_handler)
with LocalCluster(pathlib.Path(sys.argv[1]), primaries=int(sys.argv[2])) as cluster:
    try:
        print(*cluster.pids, flush=True)
        time.sleep(120)
    except KeyboardInterrupt:
        print("draining:", redis.Redis.from_url(cluster.url).ping())
"""


@contextmanager
def owner(directory, primaries):
    """Another process with a cluster. It leads a process group, as a terminal's foreground job does."""
    command = [sys.executable, "-c", OWNER, directory, str(primaries)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            yield process, [int(pid) for pid in process.stdout.readline().split()]
        finally:
            process.kill()


def members(group):
    """Running processes of a group. Zombies do not count: not every container's init reaps them."""
    table = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "pgid=", "-o", "stat="], text=True)
    rows = (line.split() for line in table.splitlines())
    return {int(pid) for pid, pgid, state in rows if int(pgid) == group and not state.startswith("Z")}


def assert_empties(group):
    deadline = time.monotonic() + 30
    while left := members(group):
        assert time.monotonic() < deadline, f"still running: {left}"
        time.sleep(0.05)


def test_stop_leaves_no_process_and_can_be_repeated(tmp_path):
    with LocalCluster(tmp_path, primaries=0) as server:
        group = os.getpgid(server.pids[0])
        assert members(group) == {group, *server.pids}
        server.stop()
        assert not members(group)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda ending: ending.name)
def test_even_a_paused_server_ends_with_its_owner(tmp_path, ending):
    with owner(tmp_path, primaries=0) as (process, [server]):
        group = os.getpgid(server)
        os.kill(server, signal.SIGSTOP)
        process.send_signal(ending)
        assert_empties(group)


def test_after_kill_9_nothing_is_left_and_the_folder_starts_again(tmp_path):
    (tmp_path / "ledger.db").write_text("not ours")
    with owner(tmp_path, primaries=3) as (_, servers):
        group = os.getpgid(servers[0])
        assert members(group) == {group, *servers}

    with LocalCluster(tmp_path) as cluster, redis.RedisCluster.from_url(cluster.url) as client:
        assert {primary.name for primary in client.get_primaries()} == set(cluster.addresses)
        assert client.set("a", 1)
    assert_empties(group)
    assert (tmp_path / "ledger.db").read_text() == "not ours"


def test_ctrl_c_leaves_the_servers_up_while_the_owner_drains(tmp_path):
    with owner(tmp_path, primaries=0) as (process, [server]):
        group = os.getpgid(server)
        assert group != process.pid
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.read() == "draining: True\n"
        assert not members(group)
