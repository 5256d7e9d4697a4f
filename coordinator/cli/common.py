"""What the commands share: options, the client, progress bars, and ways to print and to fail.

A command fails by raising `CommandError` or any `ShardboardError`; `app.py` makes it one line.
"""

import asyncio
import sys
import unicodedata
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated, Protocol, TypeAlias, TypeVar

import msgspec
import typer

import shardboard
from shardboard.client.calls import DEFAULT_TIMEOUT_S
from shardboard.client.endpoint import DEFAULT_ADDRESS as DEFAULT_ADDRESS
from shardboard.operations import Operations
from shardboard.types import Progress

T = TypeVar("T")

Address: TypeAlias = Annotated[
    str,
    typer.Option(
        "--address",
        envvar="SHARDBOARD_ADDRESS",
        metavar="HOST:PORT",
        help="The coordinator's gRPC address. `grpcs://` before it turns on TLS.",
    ),
]
"""Use as `address: Address = DEFAULT_ADDRESS`."""
Json: TypeAlias = Annotated[bool, typer.Option("--json", help="Print JSON.")]
"""Use as `as_json: Json = False`."""
BoardName: TypeAlias = Annotated[str, typer.Argument(metavar="BOARD", help="The board's name.")]
Player: TypeAlias = Annotated[str, typer.Argument(metavar="PLAYER", help="The player's id.")]
Yes: TypeAlias = Annotated[bool, typer.Option("--yes", help="Do not ask. Needed away from a terminal.")]
OptionalYes: TypeAlias = Annotated[bool, typer.Option("--yes", help="Do not ask on a terminal.")]

_PHASES = {
    "check": "Checking",
    "import": "Importing",
    "compare": "Comparing",
    "export": "Exporting",
    "load": "Loading",
    "settle": "Settling",
}
_ENCODER = msgspec.json.Encoder(decimal_format="number")
# Controls, surrogates, line breaks and direction overrides could move the cursor or reorder a row.
_UNSAFE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
_UNSAFE_DIRECTIONS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


class CommandError(Exception):
    """A failure that the command line found by itself. The message names the cause."""


class UsageError(typer.BadParameter):
    """Arguments that do not go together. Exits as the parser's own errors do."""

    def format_message(self) -> str:
        return self.message


class Report(Protocol):
    def __call__(self, done: int, total: int | None = None) -> None: ...


def run(
    address: str, work: Callable[[Operations], Awaitable[T]], *, timeout_s: float = DEFAULT_TIMEOUT_S
) -> T:
    """Runs `work` with a client of the coordinator at `address`. `timeout_s` bounds each call."""

    async def connected() -> T:
        async with shardboard.AsyncClient(address, timeout_s=timeout_s) as client:
            return await work(client)

    return asyncio.run(connected())


def group(summary: str) -> typer.Typer:
    """A command with subcommands, which by itself lists them."""
    app = typer.Typer()

    @app.callback(invoke_without_command=True, help=summary)
    def overview(context: typer.Context) -> None:
        if context.invoked_subcommand is None:
            typer.echo(context.get_help())

    return app


def one_of(choices: dict[str, object]) -> None:
    given = sum(choice is not None for choice in choices.values())
    if given != 1:
        raise UsageError(f"Give {' or '.join(choices)}{', not both' if given else ''}.")


def pairs(flag: str, given: list[str], example: str) -> dict[str, str]:
    """The KEY=VALUE pairs of a repeatable option."""
    found: dict[str, str] = {}
    for key, equals, value in (text.partition("=") for text in given):
        if not equals:
            raise UsageError(f"{flag} takes a pair such as {example}, not {key!r}.")
        if key in found:
            raise UsageError(f"{flag} names {key!r} twice.")
        found[key] = value
    return found


def confirm(doing: str, question: Callable[[], str]) -> None:
    """Raises unless someone at a terminal agrees. `doing` names the action, as in `Deleting board 'b'`."""
    if not sys.stdin.isatty():
        raise UsageError(f"{doing} cannot be undone, so it needs --yes.")
    _ask(question())


def confirm_on_terminal(question: str) -> None:
    """For a command that was released without `--yes`, and so must go ahead where nobody can be asked."""
    if all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
        _ask(question)


def _ask(question: str) -> None:
    if not typer.confirm(literal(question), err=True):
        raise CommandError("nothing was changed")


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Report]:
    """A bar on stderr, if that is a terminal, gone when the block ends. Call `report(done[, total])`."""
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=5,
        disable=not sys.stderr.isatty(),
    ) as bar:
        task = bar.add_task(literal(description), total=total)

        def report(done: int, total: int | None = None) -> None:
            bar.update(task, completed=done, total=total)

        yield report


@contextmanager
def phase_bars(subject: str) -> Iterator[Callable[[Progress], None]]:
    """Shows a progress bar for each phase of a job in turn, with a label such as `Checking scores.csv`."""
    reports: dict[str, Report] = {}
    with ExitStack() as bar:

        def show(step: Progress) -> None:
            if step.job not in reports:
                bar.close()
                reports[step.job] = bar.enter_context(progress(f"{_PHASES[step.job]} {subject}"))
            reports[step.job](step.done, step.total)

        yield show


def literal(text: str) -> str:
    """Text that is safe on a terminal: control characters are spelled out, as in `\\x1b`."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1]
        if unicodedata.category(char) in _UNSAFE_CATEGORIES
        or unicodedata.bidirectional(char) in _UNSAFE_DIRECTIONS
        else char
        for char in text
    )


def say(line: str = "") -> None:
    """One line on stdout, with no markup and no wrapping."""
    print(literal(line), flush=True)


def warn(line: str) -> None:
    """One line on stderr."""
    print(f"shardboard: {literal(line)}", file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    """One line of UTF-8 JSON on stdout. Decimals are written as numbers, digit for digit."""
    sys.stdout.buffer.write(_ENCODER.encode(value) + b"\n")
    sys.stdout.buffer.flush()


def counted(count: int, noun: str) -> str:
    """Returns text such as `1 player` or `1,200 players`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
