"""Parses --windows and --segments."""

from typing import get_args

from bench.planner.needs import WindowKind
from bench.sweep.options import count_in, one_of
from coordinator.cli.common import UsageError
from shardboard.limits import MAX_SEGMENTS

_KINDS: tuple[WindowKind, ...] = get_args(WindowKind)


def parse_windows(text: str | None, players: int) -> dict[WindowKind, int]:
    """A window with no count holds every player."""
    return {
        one_of("--windows", kind, _KINDS): (
            players if count is None else count_in(f"--windows {kind}", count, 1, players)
        )
        for kind, count in _items("--windows", text).items()
    }


def parse_segments(text: str | None, players: int) -> dict[str, int]:
    items = _items("--segments", text)
    if len(items) > MAX_SEGMENTS:
        raise UsageError(f"--segments: a player can be in at most {MAX_SEGMENTS} segments")
    found = {}
    for key, count in items.items():
        if not (key and key.isprintable()) or count is None:
            raise UsageError(
                f"--segments takes a key and its number of values, such as region=8, not {key!r}"
            )
        found[key] = count_in(f"--segments {key}", count, 1, players)
    return found


def _items(option: str, text: str | None) -> dict[str, str | None]:
    found: dict[str, str | None] = {}
    for item in text.split(",") if text else []:
        name, equals, count = map(str.strip, item.partition("="))
        if name in found:
            raise UsageError(f"{option} names {name!r} twice")
        found[name] = count if equals else None
    return found
