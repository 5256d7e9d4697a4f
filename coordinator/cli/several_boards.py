"""Commands that cover several boards in one call."""

import json
from typing import Annotated

import typer

from coordinator.api.http.answers import json_object
from coordinator.cli import tables
from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    CommandError,
    Json,
    Player,
    counted,
    print_json,
    run,
    say,
)
from coordinator.cli.scores import StandingOption, outcome_text
from coordinator.cli.standings import RankMode
from shardboard.errors import ShardboardError
from shardboard.limits import MAX_MESSAGE_BYTES
from shardboard.view_types import BoardView


def submit_to_boards(
    file: Annotated[
        typer.FileBinaryRead,
        typer.Argument(metavar="FILE", help='JSON such as `{"boards": {"kills": [EVENT]}}`. `-` is stdin.'),
    ],
    standing: StandingOption = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Record events on several boards, such as the results of one match. It is safe to run twice."""
    from coordinator.api.http.board_events import board_results, read_boards  # numpy is slow to load.

    boards = read_boards(_as_utf8(file.read(MAX_MESSAGE_BYTES + 1)))
    results = run(address, lambda client: client.submit_to_boards(boards, standing=standing))
    if as_json:
        print_json(board_results(results))
    else:
        for board, events in boards.items():
            for event, result in zip(events, results[board], strict=True):
                if isinstance(result, ShardboardError):
                    say(f"{board}: {event.player_id} was refused: {result}")
                else:
                    say(f"{board}: {outcome_text(result, backfill=False)}")
    if refused := sum(isinstance(each, ShardboardError) for its in results.values() for each in its):
        raise CommandError(f"the boards refused {counted(refused, 'event')}, and recorded any others")


def rank_on_boards(
    player: Player,
    views: Annotated[
        list[str],
        typer.Argument(
            metavar="VIEW", help="A board, with any `@WINDOW` and `/SEGMENT`, as in `kills@weekly/region=eu`."
        ),
    ],
    mode: RankMode = "auto",
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show where a player stands on several boards, windows and segments."""
    standings = run(address, lambda client: client.rank_on_boards(player, list(map(_view, views)), mode=mode))
    if as_json:
        return print_json({"standings": [standing and json_object(standing) for standing in standings]})
    tables.print_standings(views, standings, heading="Board")


def _view(text: str) -> BoardView:
    """Only a segment's value can hold `/` or `@`, and it comes last."""
    name, slash, segment = text.partition("/")
    board, at, window = name.partition("@")
    return BoardView(board, window if at else None, segment if slash else None)


def _as_utf8(data: bytes) -> bytes:
    """Windows programs save JSON with a byte order mark, or as UTF-16."""
    if len(data) > MAX_MESSAGE_BYTES:
        raise CommandError(
            f"the file is over {MAX_MESSAGE_BYTES >> 20} MiB, which is the most that a call holds"
        )
    try:
        return data.decode(json.detect_encoding(data)).encode()
    except UnicodeDecodeError:
        raise CommandError("the file is not Unicode text: save it as UTF-8") from None
