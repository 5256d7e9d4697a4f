"""Runs the installed `shardboard` executable, as a user would."""

import json
import os
import re
import subprocess
import sys
import time
from decimal import Decimal
from pathlib import Path

EXECUTABLE = str(Path(sys.executable).with_name("shardboard"))


def environment(**extra):
    """Without the developer's own settings, except for where Redis is installed."""
    # Without cached bytecode, every command would compile its libraries again.
    dropped = ("SHARDBOARD_", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "FORCE_COLOR")
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(dropped) or name == "SHARDBOARD_REDIS_SERVER"
    } | extra


def shardboard(*args, executable=EXECUTABLE, **env):
    return subprocess.run(
        [executable, *map(str, args)],
        env=environment(**env),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )


def failure(done, status=1):
    """The one line that a failed command wrote."""
    assert done.returncode == status, done.stderr
    (line,) = done.stderr.splitlines()
    return line


def eventually(check):
    deadline = time.monotonic() + 60
    while not (result := check()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


def living_processes():
    """The parent of each process, by id."""
    listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat="], text=True)
    rows = map(str.split, listing.splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


def children(pid):
    return {child for child, parent in living_processes().items() if parent == pid}


class Commands:
    """What a command that succeeds prints. Subclasses say how to `run` one."""

    def text(self, *args):
        done = self.run(*args)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def rows(self, *args):
        return [line.split() for line in self.text(*args).splitlines()]

    def json(self, *args):
        return json.loads(self.text(*args, "--json"), parse_float=Decimal)


class Dev(Commands):
    """A `shardboard dev` on free ports."""

    def __init__(self, directory, executable=EXECUTABLE, **env):
        self.directory = directory
        self._executable = executable
        self._log = directory.with_suffix(".log")
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [executable, "dev", "--dir", directory, "--grpc-port", "0", "--http-port", "0"],
                env=environment(**env),
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        try:
            eventually(lambda: "curl" in self.output or self.process.poll() is not None)
            assert self.process.poll() is None, self.output
        except BaseException:
            self.__exit__()
            raise
        self.address = re.search(r"gRPC +(\S+)", self.output)[1]
        self.url = re.search(r"HTTP +(\S+)", self.output)[1]
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(60)

    @property
    def output(self):
        return self._log.read_text()

    def run(self, *args):
        return shardboard(*args, executable=self._executable, SHARDBOARD_ADDRESS=self.address)
