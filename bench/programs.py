"""Runs a program whose time is being measured."""

import asyncio
import os
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from typing import IO

from coordinator.cli.common import CommandError


async def run_program(*command: str, stdin: IO[bytes] | None = None, temporary: Path | None = None) -> str:
    """Returns its output or raises. It ends if cancelled, and runs in `temporary`, with its scratch files."""
    environment = os.environ | ({"TMPDIR": str(temporary)} if temporary else {})
    process = await asyncio.create_subprocess_exec(
        *command, stdin=stdin or DEVNULL, stdout=PIPE, stderr=STDOUT, env=environment, cwd=temporary
    )
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        last_line = output.decode(errors="replace").strip().rpartition("\n")[2]
        raise CommandError(f"{Path(command[0]).name} exited with {process.returncode}: {last_line}")
    return output.decode(errors="replace")
