"""A run's results, printed and saved as they come, so that a run cut short still leaves its figures."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic
from typing import Any

import msgspec

from bench.machine import Machine
from coordinator.cli.app import failure_text
from coordinator.cli.common import CommandError, say

_NAME_WIDTH = 26


class Journal:
    """`complete` stays false in the file until the run has ended with every check passed."""

    def __init__(self, path: Path | None, command: str, options: object) -> None:
        if path and path.exists() and not path.is_file():
            raise CommandError(f"{path} is not a regular file, and results are saved by replacing it")
        self._path = path and path.resolve()
        self._started = monotonic()
        self.results: dict[str, object] = {}
        self._failures: dict[str, str] = {}
        self._record: dict[str, Any] = {
            "command": command,
            "options": options,
            "started_at": datetime.now(UTC).replace(microsecond=0),
            "complete": False,
        }
        self._save()  # a path that cannot be written fails now, not after the load

    def describe(self, machine: Machine) -> None:
        self._record["machine"] = machine
        say(str(machine))

    def add(self, name: str, result: object, *lines: str) -> None:
        self.results[name] = result
        self._save()
        for at, line in enumerate(lines):
            say(f"{'' if at else name:<{_NAME_WIDTH}} {line}")

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """Reports a failure in the block, and lets the run go on. `finish` then raises."""
        try:
            yield
        except Exception as error:
            self._failures[name] = cause = failure_text(error)
            self._record["failures"] = self._failures
            self._save()
            say(f"{name:<{_NAME_WIDTH}} FAILED: {cause}")

    def finish(self, *, checked: bool = True) -> None:
        for name, cause in self._failures.items():
            others = "".join(f"; {other} failed too" for other in self._failures if other != name)
            raise CommandError(f"{name} failed: {cause}{others}")
        self._record["complete"] = True
        self._save()
        verdict = " Every answer checked was right." if checked else ""
        say(f"Done in {monotonic() - self._started:,.0f} s.{verdict}")

    def _save(self) -> None:
        if self._path:
            record = self._record | {"elapsed_s": monotonic() - self._started, "results": self.results}
            draft = self._path.with_name(f"{self._path.name}.part")
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(record)) + b"\n")
            draft.replace(self._path)
