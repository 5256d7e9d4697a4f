"""A run's results, printed and saved as they come, so that a run cut short still leaves its figures."""

from datetime import UTC, datetime
from pathlib import Path
from time import monotonic
from typing import Any

import msgspec

from bench.machine import Machine
from coordinator.cli.common import CommandError, say


class Journal:
    """`complete` stays false in the file until the run has ended with every check passed."""

    def __init__(self, path: Path | None, command: str, options: object) -> None:
        if path and path.exists() and not path.is_file():
            raise CommandError(f"{path} is not a regular file, and results are saved by replacing it")
        self._path = path and path.resolve()
        self._started = monotonic()
        self.results: dict[str, object] = {}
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
            say(f"{'' if at else name:<24} {line}")

    def finish(self, *, checked: bool = True) -> None:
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
