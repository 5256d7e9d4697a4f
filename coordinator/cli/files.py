"""The import and export commands. They load pyarrow only when they run, since that takes a while."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    BoardName,
    CommandError,
    Json,
    UsageError,
    counted,
    pairs,
    phase_bars,
    print_json,
    run,
    say,
    warn,
)
from coordinator.cli.views import (
    ProfilesOption,
    SegmentOption,
    WindowOption,
    chosen_view,
    in_view,
    print_view_json,
    read_view,
)
from coordinator.files.options import Format, ImportOptions, has_windows
from shardboard.columns import View
from shardboard.operations import Operations

if TYPE_CHECKING:
    from coordinator.files.importer import ImportSummary

_COLUMNS = "Columns"
_READING = "Reading the file"
_SHOWN_PROBLEMS = 20
# A full batch may queue behind others and wait for a slow disk.
_BATCH_TIMEOUT_S = 120

File: TypeAlias = Annotated[
    Path, typer.Argument(metavar="FILE", help="A .csv, .tsv, .jsonl, .ndjson or .parquet file.")
]
FormatOption: TypeAlias = Annotated[
    Format | None, typer.Option("--format", help="The format, if the file's extension does not tell it.")
]


def _column(flag: str, text: str, metavar: str = "COL") -> object:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=_COLUMNS)


def _reading(flag: str, text: str, metavar: str | None = None) -> object:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=_READING)


def import_command(
    board: BoardName,
    file: File,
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
    name: Annotated[str | None, _column("--name", "Names, for profiles.")] = None,
    avatar: Annotated[str | None, _column("--avatar", "Avatars, for profiles.")] = None,
    country: Annotated[str | None, _column("--country", "Countries, for profiles.")] = None,
    add: Annotated[bool, typer.Option("--add", help="Add each score to the player's total.")] = False,
    backfill: Annotated[
        bool | None,
        typer.Option(
            "--backfill/--no-backfill",
            help="Count rows in closed windows too, and not against the limit on events a minute. "
            "Needs an admin key. Default: on, if the board has windows or that limit.",
        ),
    ] = None,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Report bad rows and import the others.")
    ] = False,
    file_format: FormatOption = None,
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
    """Load scores from a file. Every row is checked first, and running it again is safe."""
    from coordinator.files.importer import import_file, line_unit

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
    )
    unit = line_unit(file, options)

    async def work(client: Operations) -> tuple["ImportSummary", bool]:
        backfills_repeats = backfill is not False and has_windows(await client.get_board(board))
        return await import_file(client, board, file, options, on_progress=show), backfills_repeats

    with phase_bars(file.name) as show:
        summary, backfills_repeats = run(address, work, timeout_s=_BATCH_TIMEOUT_S)
    if as_json:
        print_json(summary)
    else:
        _print_summary(summary, board, unit, backfills_repeats)
    if summary.refused:
        first = summary.refused_rows[0]
        raise CommandError(
            f"the board refused {counted(summary.refused, 'row')} and took the others; "
            f"{unit} {first.line}: {first.reason}"
        )


def export_command(
    board: BoardName,
    file: File,
    file_format: FormatOption = None,
    window: WindowOption = None,
    segment: SegmentOption = None,
    profiles: ProfilesOption = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Write a board's standings to a file that `import` reads back unchanged."""
    from coordinator.files.exporter import export_file

    async def work(client: Operations, view: View) -> int:
        return await export_file(
            client, board, file, format=file_format, profiles=profiles, on_progress=show, **view._asdict()
        )

    with phase_bars(file.name) as show:
        players, view = read_view(address, board, chosen_view(window, segment), work)
    if as_json:
        return print_view_json({"players": players}, view)
    say(f"Exported {counted(players, 'player')}{in_view(view)} to {file}.")


def _print_summary(summary: "ImportSummary", board: str, unit: str, backfills_repeats: bool) -> None:
    notes = [f"Imported {counted(summary.applied, 'row')} into {board}"]
    if summary.repeats:
        notes.append(f"left out {counted(summary.repeats, 'repeat')} of events already counted")
    if summary.profiles:
        notes.append(f"changed {counted(summary.profiles, 'profile')}")
    if summary.skipped:
        notes.append(f"skipped {counted(summary.skipped, 'bad row')}")
    say("; ".join(notes) + ".")
    if summary.missed:
        say(f"{counted(summary.missed, 'row')} missed windows that had closed, but counted for all-time.")
    elif summary.repeats and backfills_repeats:
        say("The repeats now count in any window that they had missed.")
    if summary.untimed:
        say("The rows had no times (--time names a column), so they counted in the current windows.")
    if summary.banned:
        say(f"Bans hide {counted(summary.banned, 'row')}.")
    if summary.unescaped_ids:
        say(
            f"Removed export's leading apostrophe from {counted(summary.unescaped_ids, 'id')} "
            "(--verbatim-ids keeps it)."
        )
    for verb, count, problems in (
        ("skipped", summary.skipped, summary.skipped_rows),
        ("refused", summary.refused, summary.refused_rows if summary.refused > 1 else []),
    ):
        for problem in problems[:_SHOWN_PROBLEMS]:
            warn(f"{verb} {unit} {problem.line}: {problem.reason}")
        if count > _SHOWN_PROBLEMS:
            warn(f"{verb} {count - _SHOWN_PROBLEMS:,} more; --json lists the first {len(problems):,}")
