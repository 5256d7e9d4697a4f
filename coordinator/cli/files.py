"""The export command, and the arguments that name a file. pyarrow is slow to load, so it loads late."""

from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    BoardName,
    Json,
    counted,
    phase_bars,
    say,
)
from coordinator.cli.views import (
    MetadataOption,
    ProfilesOption,
    SegmentOption,
    WindowOption,
    chosen_view,
    in_view,
    print_view_json,
    read_view,
)
from coordinator.files.options import Format, InputFormat
from shardboard.columns import View
from shardboard.operations import Operations

File: TypeAlias = Annotated[
    Path, typer.Argument(metavar="FILE", help="A .csv, .tsv, .jsonl, .ndjson or .parquet file.")
]
INPUT_HELP = (
    "A .csv, .tsv, .json, .jsonl, .parquet, .xlsx or .ods file, maybe gzipped. `-` is standard input."
)
InputPath: TypeAlias = Annotated[Path, typer.Argument(metavar="FILE", help=INPUT_HELP)]
_FORMAT_HELP = "The format, if the file's extension does not tell it."
FormatOption: TypeAlias = Annotated[Format | None, typer.Option("--format", help=_FORMAT_HELP)]
InputFormatOption: TypeAlias = Annotated[InputFormat | None, typer.Option("--format", help=_FORMAT_HELP)]


def export_command(
    board: BoardName,
    file: File,
    file_format: FormatOption = None,
    window: WindowOption = None,
    segment: SegmentOption = None,
    profiles: ProfilesOption = False,
    metadata: MetadataOption = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Write a board's standings to a file that `import` reads back unchanged."""
    from coordinator.files.exporter import export_file

    async def work(client: Operations, view: View) -> int:
        return await export_file(
            client,
            board,
            file,
            format=file_format,
            profiles=profiles,
            metadata=metadata,
            on_progress=show,
            **view._asdict(),
        )

    with phase_bars(file.name) as show:
        players, view = read_view(address, board, chosen_view(window, segment), work)
    if as_json:
        return print_view_json({"players": players}, view)
    say(f"Exported {counted(players, 'player')}{in_view(view)} to {file}.")
