"""The builds of Shardboard that a benchmark can run: this one, and another as its baseline."""

import os
from pathlib import Path
from typing import NamedTuple, Self

from bench.serving import SHARDBOARD
from coordinator.cli.common import UsageError


class Build(NamedTuple):
    name: str
    program: tuple[str, ...]
    """Its `shardboard` command."""

    @classmethod
    def at(cls, command: Path) -> Self:
        if not (command.is_file() and os.access(command, os.X_OK)):
            raise UsageError(f"--baseline must be another build's `shardboard` command, and {command} is not")
        # Either variable could make the other build's Python import this build's code.
        return cls(str(command), ("env", "-u", "PYTHONPATH", "-u", "PYTHONHOME", str(command.absolute())))


THIS_BUILD = Build("this build", SHARDBOARD)
