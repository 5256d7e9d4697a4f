"""The commands of `shardboard match` that read and write files."""

from typing import Annotated

import typer

from coordinator.cli.common import DEFAULT_ADDRESS, Address, Json, counted, phase_bars, print_json, run, say
from coordinator.cli.contests.common import (
    PATIENCE_S,
    Capacity,
    ContestColumn,
    Delimiter,
    Encoding,
    MatchName,
    PerOwner,
    Prizes,
    Revision,
    TeamColumn,
    parse_prizes,
    read_options,
    run_import,
)
from coordinator.cli.files import File, FormatOption, InputFormatOption, InputPath


def import_teams(
    match: MatchName,
    file: InputPath,
    team: TeamColumn = None,
    captain: Annotated[str, typer.Option(metavar="COL", help="Captains.")] = "captain",
    vice_captain: Annotated[
        str | None, typer.Option(metavar="COL", help="Default: vice_captain or vice.")
    ] = None,
    athletes: Annotated[
        str, typer.Option(metavar="PREFIX", help="The athletes' columns are named this, and 1, 2, 3...")
    ] = "athlete_",
    owner: Annotated[str | None, typer.Option(metavar="COL", help="Owners' ids. Default: none.")] = None,
    file_format: InputFormatOption = None,
    encoding: Encoding = "utf-8",
    delimiter: Delimiter = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Load teams from a file. Every row is checked first, and running it again is safe."""
    run_import(
        address,
        match,
        file,
        read_options(file_format, encoding, delimiter),
        lambda job: job.teams(
            team=team, captain=captain, vice_captain=vice_captain, athletes=athletes, owner=owner
        ),
        as_json=as_json,
    )


def import_contests(
    match: MatchName,
    file: InputPath,
    prize: Prizes = None,
    capacity: Capacity = None,
    max_entries_per_owner: PerOwner = None,
    contest: ContestColumn = None,
    file_format: InputFormatOption = None,
    encoding: Encoding = "utf-8",
    delimiter: Delimiter = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Create every contest that a file names, with the same prizes and limits. An id may be repeated."""
    prizes, options = parse_prizes(prize), read_options(file_format, encoding, delimiter)
    run_import(
        address,
        match,
        file,
        options,
        lambda job: job.contests(
            contest=contest, prizes=prizes, capacity=capacity, per_owner=max_entries_per_owner
        ),
        as_json=as_json,
    )


def import_entries(
    match: MatchName,
    file: InputPath,
    contest: ContestColumn = None,
    team: TeamColumn = None,
    file_format: InputFormatOption = None,
    encoding: Encoding = "utf-8",
    delimiter: Delimiter = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Enter teams in contests from a file. Both must exist, and running it again is safe."""
    options = read_options(file_format, encoding, delimiter)
    run_import(
        address, match, file, options, lambda job: job.entries(contest=contest, team=team), as_json=as_json
    )


def export(
    match: MatchName,
    file: File,
    revision: Revision = None,
    file_format: FormatOption = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Write a settled match's ranks and prizes to a file, and check them against its checksum."""
    from coordinator.files.contest_exporter import export_results  # pyarrow is slow to load

    with phase_bars(file.name) as show:
        settlement = run(
            address,
            lambda c: export_results(c.contests, match, revision, file, file_format, show),
            timeout_s=PATIENCE_S,
        )
    if as_json:
        return print_json(settlement)
    say(
        f"Exported {counted(settlement.entries, 'row')} to {file}. They match checksum {settlement.checksum}."
    )
