"""The wall clock that windows and submission limits follow."""

from time import time, time_ns


def now() -> int:
    return int(time())


def now_ms() -> int:
    return time_ns() // 1_000_000
