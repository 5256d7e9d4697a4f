"""Finds the Redis, Valkey and PostgreSQL programs on this machine."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from shardboard.errors import FailedPreconditionError

_OLDEST_VERSION = (7, 0)  # Script flags and CLUSTER ADDSLOTSRANGE came with this version.
_HOW_TO_INSTALL = (
    "install Redis 7.0+ or Valkey (`apt install redis-server`, `brew install redis`, or `make install` "
    "in a checkout), or set SHARDBOARD_REDIS_SERVER to its path"
)


def find_redis_server() -> Path:
    """SHARDBOARD_REDIS_SERVER, else the first supported server on PATH or beside the interpreter."""
    if chosen := os.environ.get("SHARDBOARD_REDIS_SERVER"):
        candidates = _programs([chosen], os.get_exec_path())
        problem = FailedPreconditionError(f"SHARDBOARD_REDIS_SERVER is {chosen!r}, which is not a program")
    else:
        candidates = _programs(["redis-server", "valkey-server"], _usual_folders())
        problem = FailedPreconditionError(f"no Redis server found: {_HOW_TO_INSTALL}")
    for server in candidates:
        try:
            _require_supported(server)
        except FailedPreconditionError as error:
            problem = error  # An old system Redis must not hide the one that `make install` added.
        else:
            return server
    raise problem


def find_redis_cli() -> Path:
    """The client that came with the server, else one on PATH or beside the interpreter."""
    folders = [str(find_redis_server().resolve().parent), *_usual_folders()]
    for cli in _programs(["redis-cli", "valkey-cli"], folders):
        return cli
    raise FailedPreconditionError("no redis-cli or valkey-cli found beside the Redis server or on PATH")


def find_postgres_programs() -> Path:
    """Finds the folder of `initdb` on PATH, or else the newest of Debian's, which are not on PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: -float(path.parent.name))
    for initdb in _programs(["initdb"], [*os.get_exec_path(), *map(str, debian)]):
        return initdb.resolve().parent
    raise FailedPreconditionError("no PostgreSQL server found: install it, or put its `initdb` on PATH")


def _usual_folders() -> list[str]:
    return [*os.get_exec_path(), str(Path(sys.prefix, "bin"))]


def _programs(names: list[str], folders: list[str]) -> Iterator[Path]:
    for folder, name in product(folders, names):
        if found := shutil.which(name, path=folder):
            # The link is not followed: Debian's redis-server points to a program that acts on its own name.
            yield Path(found).absolute()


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
