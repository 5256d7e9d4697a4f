"""`shardboard watch`: the top, again whenever it changes."""

import sys
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager, nullcontext
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from coordinator.cli import tables
from coordinator.cli.common import DEFAULT_ADDRESS, Address, BoardName, literal, run
from coordinator.cli.standings import page_footer, print_page_json
from coordinator.cli.views import MetadataOption, ProfilesOption, SegmentOption, WindowOption, chosen_view
from shardboard.columns import View
from shardboard.operations import Operations
from shardboard.types import Page

if TYPE_CHECKING:
    from rich.text import Text


def watch(
    board: BoardName,
    limit: Annotated[int, typer.Option(help="How many rows.")] = 10,
    window: WindowOption = None,
    segment: SegmentOption = None,
    profiles: ProfilesOption = False,
    metadata: MetadataOption = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each update.")] = False,
) -> None:
    """Follow the top as it changes, until Ctrl-C. A current window follows its rollover."""
    view = chosen_view(window, segment)

    async def follow(client: Operations) -> None:
        async with aclosing(
            client.watch(board, limit, profiles=profiles, metadata=metadata, **view._asdict())
        ) as pages:
            async for page in pages:
                show(page)

    with nullcontext(print_page_json) if as_json else _screen(view) as show:
        run(address, follow)


@contextmanager
def _screen(view: View) -> Iterator[Callable[[Page], None]]:
    """On a terminal each update replaces the last. Anywhere else they follow one another."""
    from rich.console import Console
    from rich.live import Live

    if sys.stdout.isatty():
        with Live(auto_refresh=False) as live:
            yield lambda page: live.update(_picture(page, view), refresh=True)
    else:
        yield lambda page: Console().print(_picture(page, view), end="\n\n", soft_wrap=True)


def _picture(page: Page, view: View) -> "Text":
    from rich.text import Text

    changed = tables.time_text(datetime.now(UTC).replace(microsecond=0))
    footer = Text(literal(f"{page_footer(page, view._replace(window=page.window))} As of {changed}."), "dim")
    return Text("\n").join([tables.entries_table(page.entries), footer]) if page.entries else footer
