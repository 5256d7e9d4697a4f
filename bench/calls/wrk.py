"""Runs wrk: a fixed number of connections, each with one call at a time."""

import random
from collections.abc import Iterator
from functools import partial
from math import ceil
from pathlib import Path
from typing import NamedTuple

from bench.calls.tools import find_tool, until_answered
from bench.checks import WrongAnswerError
from bench.programs import run_program

PLAYER = "u_<player#>"
EVENT_ID = "<random-event-id>"
"""In a request, the script replaces each of these two with as many random characters."""
CONNECTIONS = 256

_SCRIPT = Path(__file__).with_suffix(".lua")


class WrkRun(NamedTuple):
    calls: int
    seconds: float
    p50_ms: float
    p99_ms: float
    answers: list[bytes]
    """The bodies of one call in a hundred."""


async def run_wrk(address: str, request: bytes, players: int, folder: Path, seconds: float) -> WrkRun:
    """Raises if any call fails."""
    (folder / "request").write_bytes(request)
    return await until_answered(partial(_run_once, address, players, folder), seconds)


async def _run_once(address: str, players: int, folder: Path, seconds: float) -> WrkRun | None:
    options = "-t1", f"-c{CONNECTIONS}", f"-d{ceil(seconds)}", "--timeout=60", f"--script={_SCRIPT}"
    arguments = "request", str(players), str(random.getrandbits(48)), "answers"
    output = await run_program(
        find_tool("wrk"), *options, f"http://{address}", "--", *arguments, temporary=folder
    )
    calls, failed, duration_us, p50_us, p99_us = map(int, output.rpartition("result")[2].split())
    if failed:
        raise WrongAnswerError(f"{failed:,} calls failed, in a run with {calls:,} answers")
    answers = list(_bodies(folder / "answers"))
    return WrkRun(calls, duration_us / 1e6, p50_us / 1e3, p99_us / 1e3, answers) if calls else None


def _bodies(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while length := file.readline():
            yield file.read(int(length) + 1)[:-1]
