"""Refuses a run that will not fit, before it loads anything. These sizes are guesses, never results."""

import shutil

import psutil

from bench.counts import format_bytes
from bench.machine import filesystem_of
from bench.stack import Stack
from shardboard import ResourceExhaustedError
from shardboard.types import Layout

_HEADROOM = 1.1
_PACKED_BYTES = 22
_LEDGER_BYTES = 40
# What the coordinator and the benchmark grow to, and what the log takes before it is trimmed.
_FIXED_BYTES = 500 * 10**6


def redis_bytes(stack: Stack, layout: Layout, players: int) -> int:
    info = stack.redis_info("server")[0]
    name = "valkey" if "valkey_version" in info else "redis"
    version = tuple(map(int, info[f"{name}_version"].split(".")[:2]))
    sorted_bytes = 75 if version >= (8, 8) else 113
    each = {"hash": sorted_bytes, "range": sorted_bytes + _PACKED_BYTES, "tiered": _PACKED_BYTES}[layout]
    return players * each


def ledger_bytes(players: int) -> int:
    return players * _LEDGER_BYTES


def check_machine(stack: Stack, memory_bytes: int, disk_bytes: int) -> None:
    if filesystem_of(stack.folder) == "tmpfs":
        memory_bytes += disk_bytes
    for what, wanted, free in (
        ("memory", memory_bytes, psutil.virtual_memory().available),
        (f"disk in {stack.folder.parent}", disk_bytes, shutil.disk_usage(stack.folder).free),
    ):
        if (needed := _HEADROOM * wanted + _FIXED_BYTES) > free:
            raise ResourceExhaustedError(
                f"this run needs about {format_bytes(needed)} of {what}, and {format_bytes(free)} is free"
            )
