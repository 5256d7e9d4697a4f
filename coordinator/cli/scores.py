"""Commands that write and read scores. Only `--json` loads the HTTP API's shapes, and so Starlette."""

import shlex
from typing import Annotated, TypeAlias

import typer
from msgspec.structs import asdict

from coordinator.cli import tables
from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    BoardName,
    CommandError,
    Json,
    UsageError,
    counted,
    print_json,
    run,
    say,
)
from coordinator.numbers import parse_time
from shardboard.types import Mode, ScoreStanding, Standing

Player: TypeAlias = Annotated[str, typer.Argument(metavar="PLAYER", help="The player's id.")]
RankMode: TypeAlias = Annotated[
    Mode, typer.Option(help="`auto` is exact within the board's exact top, and an estimate below it.")
]


def submit(
    board: BoardName,
    player: Player,
    delta: Annotated[str | None, typer.Option(metavar="NUMBER", help="Add this to the score.")] = None,
    value: Annotated[
        str | None, typer.Option(metavar="NUMBER", help="Set the score; on a `best` board, only if better.")
    ] = None,
    event_id: Annotated[
        str | None, typer.Option(metavar="ID", help="Makes the command safe to repeat: an id counts once.")
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="RFC3339", help="When it happened, as in 2026-10-10T18:30:00Z.")
    ] = None,
    subscore: Annotated[int | None, typer.Option(help="The tie-breaker, on a `subscore` board.")] = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Record one event for a player."""
    _one_of({"--delta": delta, "--value": value})
    happened = None if time is None else parse_time(time, "--time")
    result = run(
        address,
        lambda client: client.submit(
            board, player, delta=delta, value=value, event_id=event_id, time=happened, subscore=subscore
        ),
    )
    if as_json:
        return print_json(result)
    state = "is not on the board" if result.score is None else f"has {tables.score_text(result.score)}"
    repeat = " This event had been counted already." if result.duplicate else ""
    pending = "" if result.visible else " It is saved, and will show once Redis has caught up."
    say(f"{player} {state}.{repeat}{pending}")


def remove(
    board: BoardName, player: Player, address: Address = DEFAULT_ADDRESS, as_json: Json = False
) -> None:
    """Take a player off a board."""
    removed = run(address, lambda client: client.remove(board, player))
    if as_json:
        return print_json({"removed": removed})
    say(f"Removed {player} from {board}." if removed else f"{player} was not on {board}.")


def top(
    board: BoardName,
    limit: Annotated[int, typer.Option(help="How many rows.")] = 10,
    cursor: Annotated[str | None, typer.Option(help="Go on from an earlier page.")] = None,
    from_rank: Annotated[int | None, typer.Option(help="Start at this row of the standings.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Skip the cache, up to a second old.")] = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show a page of the standings."""
    page = run(
        address, lambda client: client.top(board, limit, cursor=cursor, from_rank=from_rank, fresh=fresh)
    )
    if as_json:
        from coordinator.api.http_output import entry_object

        return print_json(asdict(page) | {"entries": list(map(entry_object, page.entries))})
    if page.entries:
        tables.print_entries(page.entries)
    footer = f"{len(page.entries):,} of {counted(page.total, 'player')}."
    if not page.exact:
        footer += " The page is cut short while the board refills."
    if page.next_cursor:
        footer += f" Next page: --cursor {shlex.quote(page.next_cursor)}"
    tables.print_styled(footer, "dim")


def rank(
    board: BoardName,
    players: Annotated[list[str] | None, typer.Argument(metavar="PLAYER", help="Players' ids.")] = None,
    score: Annotated[
        str | None, typer.Option(metavar="NUMBER", help="Show the rank that this score would have.")
    ] = None,
    mode: RankMode = "auto",
    as_list: Annotated[
        bool, typer.Option("--list", help="Answer with a list even for one player, who may be absent.")
    ] = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show where players stand, or where a score would."""
    _one_of({"PLAYER": players or None, "--score": score})
    if score is not None:
        return _show_score(run(address, lambda c: c.rank_for_score(board, score, mode=mode)), as_json)
    ids = players or []
    standings = run(address, lambda client: client.ranks(board, ids, mode=mode))
    alone = len(ids) == 1 and not as_list
    if alone:
        _present(standings[0], board, ids[0])
    if as_json:
        from coordinator.api.http_output import standing_object

        objects = [standing and standing_object(standing) for standing in standings]
        return print_json(objects[0] if alone else {"standings": objects})
    tables.print_standings(ids, standings)


def around(
    board: BoardName,
    player: Player,
    each_side: Annotated[int, typer.Option(help="How many neighbours above, and how many below.")] = 3,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show a player among their neighbours."""
    found = run(address, lambda client: client.rank(board, player, mode="exact", around=each_side))
    standing = _present(found, board, player)
    if as_json:
        from coordinator.api.http_output import standing_object

        return print_json(standing_object(standing))
    tables.print_entries(standing.neighbours or (), marked_player=player)


def cutoff(
    board: BoardName,
    rank: Annotated[int | None, typer.Option(help="The rank to reach.")] = None,
    top_percent: Annotated[
        str | None, typer.Option(metavar="NUMBER", help="The top percentage to reach, such as 1 or 0.5.")
    ] = None,
    mode: RankMode = "auto",
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show the score needed for a rank or a top percentage."""
    _one_of({"--rank": rank, "--top-percent": top_percent})
    standing = run(address, lambda c: c.score_for_rank(board, rank, top_percent=top_percent, mode=mode))
    if standing is None:
        goal = f"the top {top_percent}%" if rank is None else f"rank {rank}"
        raise CommandError(f"board {board!r} has too few players to have a cut-off for {goal}")
    _show_score(standing, as_json)


def _show_score(standing: ScoreStanding, as_json: bool) -> None:
    if as_json:
        from coordinator.api.http_output import ranked_object

        return print_json(ranked_object(standing))
    tables.print_score_standing(standing)


def _present(standing: Standing | None, board: str, player: str) -> Standing:
    if standing is None:
        raise CommandError(f"player {player!r} is not on board {board!r}")
    return standing


def _one_of(choices: dict[str, object]) -> None:
    given = sum(choice is not None for choice in choices.values())
    if given != 1:
        raise UsageError(f"Give {' or '.join(choices)}{', not both' if given else ''}.")
