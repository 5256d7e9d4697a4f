"""The import command. It loads pyarrow only when it runs, since that takes a while."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    BoardName,
    Json,
    UsageError,
    one_of,
    pairs,
    phase_bars,
    run,
)
from coordinator.cli.diff import FROM_REDIS, KEY, Round
from coordinator.cli.files import INPUT_HELP, InputFormatOption
from coordinator.cli.import_report import report_import
from coordinator.files.options import DurationForm, ImportOptions
from shardboard.operations import Operations
from shardboard.types import Board

if TYPE_CHECKING:
    from coordinator.files.summary import ImportSummary

_COLUMNS = "Columns"
_READING = "Reading the file"
# A full batch may queue behind others and wait for a slow disk.
_BATCH_TIMEOUT_S = 120


def _column(flag: str, text: str, metavar: str = "COL") -> object:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=_COLUMNS)


def _reading(flag: str, text: str, metavar: str | None = None) -> object:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=_READING)


def import_command(
    board: BoardName,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help=INPUT_HELP)] = None,
    from_redis: Annotated[str | None, FROM_REDIS] = None,
    key: Annotated[list[str] | None, KEY] = None,
    player: Annotated[str | None, _column("--player", "Player ids. Default: player_id or player.")] = None,
    score: Annotated[str | None, _column("--score", "Scores. Default: score.")] = None,
    time: Annotated[
        str | None,
        _column("--time", "Times. Default: time, on a board with windows or whose ties go by time."),
    ] = None,
    event: Annotated[str | None, _column("--event", "Event ids. A player's event counts once.")] = None,
    subscore: Annotated[
        str | None, _column("--subscore", "Subscores. Default: subscore, if ties go by subscore.")
    ] = None,
    segment: Annotated[
        list[str] | None,
        _column("--segment", "A segment's values, as in `region=COL`. Repeatable.", "KEY=COL"),
    ] = None,
    metadata: Annotated[str | None, _column("--metadata", "Metadata: a JSON object for each row.")] = None,
    name: Annotated[str | None, _column("--name", "Names, for profiles.")] = None,
    avatar: Annotated[str | None, _column("--avatar", "Avatars, for profiles.")] = None,
    country: Annotated[str | None, _column("--country", "Countries, for profiles.")] = None,
    add: Annotated[bool, typer.Option("--add", help="Add each score to the player's total.")] = False,
    if_absent: Annotated[
        bool, typer.Option("--if-absent", help="Leave alone each player who already has a score.")
    ] = False,
    round_scores: Round = False,
    backfill: Annotated[
        bool | None,
        typer.Option(
            "--backfill/--no-backfill",
            help="Count rows in closed windows too, with no review and no limit on events a minute. "
            "Needs an admin key. Default: on, if the board has windows, review or that limit.",
        ),
    ] = None,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Report bad rows and import the others.")
    ] = False,
    file_format: InputFormatOption = None,
    sheet: Annotated[
        str | None, _reading("--sheet", "Which sheet of a workbook, or which array of a JSON object.", "NAME")
    ] = None,
    no_header: Annotated[bool, _reading("--no-header", "The columns are named 1, 2, 3...")] = False,
    mapping: Annotated[
        list[str] | None,
        _reading("--map", "What a word stands for, as in `E=0` or `DNF=skip`. Repeatable.", "TEXT=SCORE"),
    ] = None,
    duration: Annotated[
        DurationForm | None, _reading("--duration", "What a score such as 3:45 means.")
    ] = None,
    encoding: Annotated[str, _reading("--encoding", "Such as cp1252 or utf-16.", "NAME")] = "utf-8",
    delimiter: Annotated[
        str | None, _reading("--delimiter", "One character, or `tab`. Default: as in the header.", "CHAR")
    ] = None,
    decimal_comma: Annotated[
        bool | None, _reading("--decimal-comma/--decimal-point", "Numbers look like 1.234,5 or 1,234.5.")
    ] = None,
    timezone: Annotated[
        str | None, _reading("--timezone", "The zone of times that name none, such as UTC.", "ZONE")
    ] = None,
    time_format: Annotated[
        str | None, _reading("--time-format", "`unix`, `unix-ms`, or a strptime pattern.", "FORMAT")
    ] = None,
    trim_ids: Annotated[bool, _reading("--trim-ids", "Remove spaces around ids.")] = False,
    verbatim_ids: Annotated[
        bool, _reading("--verbatim-ids", "Take ids and segments as written, even those like 1.2E+11.")
    ] = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Load scores from a file or a live Redis. Every row is checked first, and running it again is safe."""
    from coordinator.files.importer import import_file
    from coordinator.files.zset_importer import import_sorted_sets

    one_of({"FILE": file, "--from-redis": from_redis})
    if file and re.match(r"rediss?(\+sentinel)?:/", str(file)):  # An error about the file would quote it.
        raise UsageError("Put --from-redis before a Redis URL.")
    if (from_redis is None) != (key is None):
        raise UsageError("--from-redis and --key go together.")
    if add and if_absent:
        raise UsageError("--add and --if-absent do not go together")
    if trim_ids and verbatim_ids:
        raise UsageError("--trim-ids and --verbatim-ids do not go together")
    profile = {"name": name, "avatar": avatar, "country": country}
    options = ImportOptions(
        player=player,
        score=score,
        time=time,
        event=event,
        subscore=subscore,
        segments=pairs("--segment", segment or [], "region=COL"),
        profile={field: column for field, column in profile.items() if column is not None},
        add=add,
        backfill=backfill,
        skip_bad=skip_bad,
        format=file_format,
        encoding=encoding,
        delimiter="\t" if delimiter in ("tab", r"\t") else delimiter,
        decimal_mark=None if decimal_comma is None else "," if decimal_comma else ".",
        timezone=timezone,
        time_format=time_format,
        trim_ids=trim_ids,
        verbatim_ids=verbatim_ids,
        round=round_scores,
        mapping=_meanings(mapping or []),
        duration=duration,
        no_header=no_header,
        sheet=sheet,
        if_absent=if_absent,
        metadata=metadata,
    )
    for_redis = ImportOptions(round=round_scores, if_absent=if_absent, skip_bad=skip_bad, backfill=backfill)
    if not file and options != for_redis:
        raise UsageError(
            "--from-redis goes only with --key, --if-absent, --round, --skip-bad and --backfill."
        )

    async def work(client: Operations) -> tuple[Board, "ImportSummary"]:
        settings = await client.get_board(board)
        if file:
            return settings, await import_file(client, board, file, options, on_progress=show)
        url, keys = from_redis or "", key or []
        return settings, await import_sorted_sets(client, board, url, keys, options, on_progress=show)

    with phase_bars(file.name if file else "Redis") as show:
        settings, summary = run(address, work, timeout_s=_BATCH_TIMEOUT_S)
    report_import(summary, settings, options, as_json=as_json)


def _meanings(given: list[str]) -> dict[str, str | None]:
    """The text may hold = itself, as a tied place such as `=3` does."""
    meanings: dict[str, str | None] = {}
    for text, equals, score in (pair.rpartition("=") for pair in given):
        if not equals:
            raise UsageError(f"--map takes a pair such as E=0 or DNF=skip, not {score!r}.")
        if text in meanings:
            raise UsageError(f"--map names {text!r} twice.")
        meanings[text] = None if score == "skip" else score
    return meanings
