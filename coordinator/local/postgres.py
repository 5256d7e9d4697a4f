"""A PostgreSQL server of our own, for the tests and the fault runs."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import psutil
import psycopg

from coordinator.local.group import ProcessGroup
from coordinator.local.ports import HOST, free_ports
from coordinator.local.programs import find_postgres_programs
from shardboard.errors import FailedPreconditionError

_WAIT_S = 60.0

# Popen's own `user` needs a full fork, which a process with gRPC threads does not always survive.
_RUN_AS = """
import os, pwd, sys
user = pwd.getpwnam(sys.argv[1])
os.setgroups([]); os.setgid(user.pw_gid); os.setuid(user.pw_uid)
os.execv(sys.argv[2], sys.argv[2:])
"""


class LocalPostgres:
    """Runs on a free loopback port, in a temporary folder, and ends when this process does."""

    def __init__(self) -> None:
        self.programs = find_postgres_programs()
        (self.port,) = free_ports(1)
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self._folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="shardboard-postgres-")))
            if self._user:
                shutil.chown(self._folder, self._user)
            self._group = ProcessGroup()
            cleanup.callback(self._group.close)
            options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
            if self._spawn("initdb", *options).wait():
                raise self._failure("initdb")
            cleanup.callback(self.crash)
            self.start()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://postgres@{HOST}:{self.port}/{database}"

    def execute(self, sql: str, database: str = "postgres") -> list[Any]:
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(sql.encode())
            return cursor.fetchall() if cursor.description else []

    def start(self) -> None:
        """Returns once it takes connections, which after a crash is after recovery."""
        options = ["-h", HOST, "-p", str(self.port), "-c", "unix_socket_directories="]
        self._process = self._spawn("postgres", *options)
        deadline = time.monotonic() + _WAIT_S
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(psycopg.OperationalError):
                self.execute("SELECT 1")
                return
            time.sleep(0.05)
        raise self._failure("postgres")

    def crash(self) -> None:
        """An immediate shutdown: no checkpoint, and no word to those in the middle of a commit."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """SIGSTOP of the server and of every backend, so that it hangs with its connections open."""
        server = psutil.Process(self._process.pid)
        server.suspend()  # It goes first, so that it starts no more backends.
        processes = [*server.children(), server]
        try:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    def _spawn(self, program: str, *options: str) -> subprocess.Popen[bytes]:
        command: list[str | Path] = [self.programs / program, "-D", self._folder / "data", *options]
        if self._user:
            command = [sys.executable, "-ISc", _RUN_AS, self._user, *command]
        return self._group.spawn(command, cwd=self._folder, log=self._folder / "log")

    def _failure(self, program: str) -> FailedPreconditionError:
        last_words = " ".join((self._folder / "log").read_text(errors="replace").splitlines()[-3:])
        return FailedPreconditionError(f"{program} did not start: {last_words}")
