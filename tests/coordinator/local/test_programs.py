import sys

import pytest

from coordinator.local import find_redis_cli, find_redis_server
from shardboard.errors import FailedPreconditionError


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A machine with no Redis: `path/` is all of PATH and `venv/` is the interpreter's prefix."""
    monkeypatch.delenv("SHARDBOARD_REDIS_SERVER", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "venv"))
    return tmp_path


def program(path, banner="Redis server v=7.0.15 sha=00000000:0"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\necho '{banner}'\n")
    path.chmod(0o755)
    return path


def test_the_setting_wins_over_path_and_path_over_the_environment(machine, monkeypatch):
    beside_python = program(machine / "venv/bin/redis-server")
    assert find_redis_server() == beside_python

    on_path = program(machine / "path/valkey-server", "Valkey server v=10.0.1")
    assert find_redis_server() == on_path

    chosen = program(machine / "elsewhere/my-redis")
    monkeypatch.setenv("SHARDBOARD_REDIS_SERVER", str(chosen))
    assert find_redis_server() == chosen


def test_no_server_gives_one_line_on_how_to_install(machine):
    with pytest.raises(FailedPreconditionError, match=r"\Ano Redis server found: .*apt install.*\Z"):
        find_redis_server()


def test_a_wrong_setting_is_not_replaced_by_another_server(machine, monkeypatch):
    program(machine / "path/redis-server")
    monkeypatch.setenv("SHARDBOARD_REDIS_SERVER", str(machine / "typo"))
    with pytest.raises(FailedPreconditionError, match=r"SHARDBOARD_REDIS_SERVER is .*typo"):
        find_redis_server()


@pytest.mark.parametrize(
    ("banner", "complaint"),
    [("Redis server v=6.2.14", "is 6.2, too old"), ("hello", "does not report a Redis version")],
)
def test_an_unsupported_server_is_refused_and_hides_no_better_one(machine, banner, complaint):
    program(machine / "path/redis-server", banner)
    with pytest.raises(FailedPreconditionError, match=complaint):
        find_redis_server()

    installed = program(machine / "venv/bin/redis-server")
    assert find_redis_server() == installed


def test_the_client_beside_the_server_is_preferred(machine):
    program(machine / "venv/bin/redis-server")
    with pytest.raises(FailedPreconditionError, match="no redis-cli"):
        find_redis_cli()

    on_path = program(machine / "path/redis-cli")
    assert find_redis_cli() == on_path

    beside_server = program(machine / "venv/bin/redis-cli")
    assert find_redis_cli().samefile(beside_server)
