"""The hardware and the versions that a figure was measured on."""

import os
import platform
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import psutil
from msgspec import Struct

from bench.counts import format_bytes

_PACKAGES = ("shardboard", "redis", "hiredis", "grpcio", "uvloop", "apsw")


class Machine(Struct, frozen=True, kw_only=True):
    cpu: str
    cores: int
    memory_bytes: int
    system: str
    python: str
    redis_server: str
    redis_primaries: int
    ledger_filesystem: str
    """On tmpfs a commit never waits for a disk, which flatters durable writes."""
    packages: dict[str, str]

    def __str__(self) -> str:
        redis = f"{self.redis_server} x {self.redis_primaries}" if self.redis_primaries else self.redis_server
        return (
            f"{self.cores} cores of {self.cpu}, {format_bytes(self.memory_bytes)}, {self.system}, "
            f"Python {self.python}, {redis}, "
            f"ledger on {self.ledger_filesystem}"
        )


def redis_name(server_info: dict[str, object]) -> str:
    name = "valkey" if "valkey_version" in server_info else "redis"
    return f"{name.title()} {server_info[f'{name}_version']}"


def describe_machine(redis_server: str, redis_primaries: int, ledger_directory: Path) -> Machine:
    return Machine(
        cpu=_cpu_model(),
        cores=len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1,
        memory_bytes=psutil.virtual_memory().total,
        system=f"{platform.system()} {platform.machine()}",
        python=platform.python_version(),
        redis_server=redis_server,
        redis_primaries=redis_primaries,
        ledger_filesystem=filesystem_of(ledger_directory),
        packages={name: version(name) for name in _PACKAGES},
    )


def filesystem_of(path: Path) -> str:
    mounts = [m for m in psutil.disk_partitions(all=True) if path.resolve().is_relative_to(m.mountpoint)]
    # Reversed, because a later mount hides an earlier one at the same place.
    return max(reversed(mounts), key=lambda m: len(m.mountpoint)).fstype if mounts else "unknown"


def peak_rss_bytes(process: psutil.Process) -> int:
    """The kernel's high-water mark on Linux. Elsewhere, the size right now."""
    if peak_kib := _proc_field(f"/proc/{process.pid}/status", "VmHWM"):
        return int(peak_kib.split()[0]) * 1024
    return process.memory_info().rss


def _cpu_model() -> str:
    return _proc_field("/proc/cpuinfo", "model name") or platform.processor() or "an unknown CPU"


def _proc_field(path: str, name: str) -> str | None:
    with suppress(OSError):
        for line in Path(path).read_text().splitlines():
            if line.startswith(name):
                return line.partition(":")[2].strip()
    return None
