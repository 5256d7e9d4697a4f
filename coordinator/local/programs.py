"""Finds the Redis or Valkey programs on this machine."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from shardboard.errors import FailedPreconditionError

_OLDEST_VERSION = (7, 0)  # script flags and CLUSTER ADDSLOTSRANGE
_HOW_TO_INSTALL = (
    "install Redis 7.0+ or Valkey (`apt install redis-server`, `brew install redis`, or `make install` "
    "in a checkout), or set SHARDBOARD_REDIS_SERVER to its path"
)


def find_redis_server() -> Path:
    """SHARDBOARD_REDIS_SERVER, else a server on PATH, else one beside the interpreter."""
    if chosen := os.environ.get("SHARDBOARD_REDIS_SERVER"):
        server = _first_program([chosen], os.get_exec_path())
        missing = f"SHARDBOARD_REDIS_SERVER is {chosen!r}, which is not a program"
    else:
        server = _first_program(["redis-server", "valkey-server"], _usual_folders())
        missing = f"no Redis server found: {_HOW_TO_INSTALL}"
    if server is None:
        raise FailedPreconditionError(missing)
    _require_supported(server)
    return server


def find_redis_cli() -> Path:
    """The client that came with the server, else one on PATH or beside the interpreter."""
    folders = [str(find_redis_server().resolve().parent), *_usual_folders()]
    cli = _first_program(["redis-cli", "valkey-cli"], folders)
    if cli is None:
        raise FailedPreconditionError("no redis-cli or valkey-cli found beside the Redis server or on PATH")
    return cli


def _usual_folders() -> list[str]:
    return [*os.get_exec_path(), str(Path(sys.prefix, "bin"))]


def _first_program(names: list[str], folders: list[str]) -> Path | None:
    for folder in folders:
        for name in names:
            if found := shutil.which(name, path=folder):
                # Not resolved: Debian's redis-server is a link to a program that acts on its own name.
                return Path(found).absolute()
    return None


def _require_supported(server: Path) -> None:
    try:
        banner = subprocess.run([server, "--version"], capture_output=True, text=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        raise FailedPreconditionError(f"cannot run {server}: {error}") from error
    match = re.search(r"\bv=(\d+)\.(\d+)", banner)
    if match is None:
        raise FailedPreconditionError(f"{server} does not report a Redis version: {_HOW_TO_INSTALL}")
    if (int(match[1]), int(match[2])) < _OLDEST_VERSION:
        raise FailedPreconditionError(f"{server} is {match[1]}.{match[2]}, too old: {_HOW_TO_INSTALL}")
