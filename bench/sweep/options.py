"""Option parsing that `run` and `plan` share."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from math import isnan
from typing import Annotated, TypeAlias, TypeVar

import typer

from bench.counts import parse_count
from coordinator.cli.common import UsageError
from shardboard.errors import InvalidArgumentError

T = TypeVar("T")
Word = TypeVar("Word", bound=str)

# No environment variable: load must never reach a production Redis unasked.
RedisUrl: TypeAlias = Annotated[
    str | None,
    typer.Option(
        "--redis-url", metavar="URL", help="Measure on this Redis, in boards of its own, not a local cluster."
    ),
]


def count_in(option: str, text: str, low: int, high: int) -> int:
    try:
        count = parse_count(text)
    except InvalidArgumentError as error:
        raise UsageError(f"{option}: {error}") from None
    if not low <= count <= high:
        raise UsageError(f"{option} must be from {low:,} to {high:,}, not {count:,}")
    return count


def refuse_nan(context: typer.Context) -> None:
    """It passes the parser's range checks."""
    for option in context.command.params:
        if isinstance(value := context.params[option.name or ""], float) and isnan(value):
            raise UsageError(f"{option.opts[0]} must be a number")


def one_of(option: str, text: str, choices: Sequence[Word]) -> Word:
    for choice in choices:
        if choice == text.strip():
            return choice
    raise UsageError(f"{option} takes {', '.join(choices)}, not {text!r}")


def listed(text: str, parse: Callable[[str], T]) -> list[T]:
    """A comma list, without repeats."""
    return list(dict.fromkeys(map(parse, text.split(","))))


def command_line(command: str, options: Mapping[str, object], redis_url: str | None) -> str:
    """The command with its defaults spelled out. Reports get passed around, so the URL is left out."""
    words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    return shlex.join(["shardboard-bench", command, *words, *(["--redis-url", "URL"] if redis_url else [])])
