"""Child processes that cannot outlive their parent."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

# `read` returns once the parent's end of the pipe closes, which the kernel does even after a kill -9.
# An orphaned group with a paused member is sent SIGHUP, and the watchdog has to survive that.
_WATCHDOG = "trap '' HUP INT TERM; read -r _; kill -s KILL 0"


class ProcessGroup:
    """A process group led by a watchdog, which kills the whole group when this process ends.

    The group is not the terminal's, so Ctrl-C reaches only the parent, which can drain before it closes it.
    """

    def __init__(self) -> None:
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    def spawn(
        self, command: Sequence[str | Path], *, cwd: Path, log: Path, env: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        with log.open("ab") as output:
            return subprocess.Popen(
                command,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=self._watchdog.pid,
            )

    def close(self) -> None:
        # The watchdog is sent a line, because a forked child may keep the pipe from closing.
        self._watchdog.communicate(b"\n")
