"""The wall clock that windows and submission limits follow."""

from time import time


def now() -> int:
    return int(time())
