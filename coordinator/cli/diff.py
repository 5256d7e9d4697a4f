"""The diff command, and the options that name the sorted sets of a user's Redis."""

from contextlib import ExitStack, aclosing
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    BoardName,
    counted,
    phase_bars,
    print_json,
    run,
    say,
)
from coordinator.cli.tables import optional_score_text
from shardboard.operations import Operations
from shardboard.types import Progress

if TYPE_CHECKING:
    from coordinator.files.diff import Difference

_LOOKUP_TIMEOUT_S = 120

FROM_REDIS = typer.Option(
    "--from-redis", metavar="URL", help="A Redis to read from: standalone, in a cluster, or under Sentinel."
)
KEY = typer.Option("--key", metavar="KEY", help="A sorted set in that Redis. Repeatable.")
Round: TypeAlias = Annotated[
    bool, typer.Option("--round", help="Round scores to the board's decimals, half away from zero.")
]


def diff_command(
    board: BoardName,
    from_redis: Annotated[str, FROM_REDIS],
    key: Annotated[list[str], KEY],
    round_scores: Round = False,
    wait: Annotated[
        float,
        typer.Option(
            min=0, max=3600, metavar="SECONDS", help="How long a write may take to reach the second side."
        ),
    ] = 2.0,
    address: Address = DEFAULT_ADDRESS,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a line of JSON for each difference.")
    ] = False,
) -> None:
    """List the players whose scores differ between a board and a live Redis. Exits with 1 if any do."""
    from coordinator.files.diff import Diff
    from coordinator.files.zsets import open_sorted_sets

    async def work(client: Operations) -> tuple[int, int]:
        settings, count = await client.get_board(board), 0

        def show_until_listing(step: Progress) -> None:
            if not count:
                show(step)

        async with open_sorted_sets(from_redis, key) as sets:
            diff = Diff(client, settings, sets, round=round_scores, wait_s=wait)
            async with aclosing(diff.differences(show_until_listing)) as differences:
                async for difference in differences:
                    bar.close()
                    count += 1
                    print_json(difference) if as_json else say(_line(difference))
        return count, diff.members

    with ExitStack() as bar:
        show = bar.enter_context(phase_bars(board))
        count, members = run(address, work, timeout_s=_LOOKUP_TIMEOUT_S)
    if not as_json:
        say(f"{counted(count, 'difference') if count else 'No difference'} in {counted(members, 'member')}.")
    raise typer.Exit(1 if count else 0)


def _line(difference: "Difference") -> str:
    if difference.player_id is None:
        return difference.problem or ""
    in_redis, on_board = (
        optional_score_text(side) or "nothing" for side in (difference.redis, difference.board)
    )
    if difference.problem and difference.redis is None:
        return f"{difference.player_id!r}: {difference.problem}"
    line = f"{difference.player_id!r}: {in_redis} in Redis, {on_board} on the board"
    return f"{line} ({difference.problem})" if difference.problem else line
