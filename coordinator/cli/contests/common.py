"""What the commands of matches and contests share."""

import re
from collections.abc import Awaitable, Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from coordinator.cli import tables
from coordinator.cli.common import UsageError, counted, phase_bars, print_json, run, say
from coordinator.files.options import ImportOptions, InputFormat
from coordinator.model.numbers import parse_time
from shardboard.contests.types import ContestRank, Match, OwnerEntry, Placing, Prize, Settlement

if TYPE_CHECKING:
    from coordinator.files.contest_importer import FileImport

PATIENCE_S = 300
"""A coordinator's first call for a large match waits while it is loaded."""

MatchName: TypeAlias = Annotated[str, typer.Argument(metavar="MATCH", help="The match's name.")]
ContestId: TypeAlias = Annotated[int, typer.Argument(metavar="CONTEST", help="The contest's id.")]
TeamId: TypeAlias = Annotated[int, typer.Argument(metavar="TEAM", help="The team's id.")]
Cursor: TypeAlias = Annotated[str | None, typer.Option(help="Continue from an earlier page, on its version.")]
Prizes: TypeAlias = Annotated[
    list[str] | None,
    typer.Option(
        "--prize",
        metavar="RANKS=AMOUNT",
        help="Such as 1=5000 or 2-10=100 for each, in minor units. Repeat it.",
    ),
]
Capacity: TypeAlias = Annotated[int | None, typer.Option(help="The most entries that each contest takes.")]
PerOwner: TypeAlias = Annotated[
    int | None, typer.Option(help="In each contest. With it, a team needs an owner to enter.")
]
Revision: TypeAlias = Annotated[int | None, typer.Option(help="Of the settlement. Default: the current one.")]
Encoding: TypeAlias = Annotated[str, typer.Option(metavar="NAME", help="Such as cp1252 or utf-16.")]
Delimiter: TypeAlias = Annotated[
    str | None, typer.Option(metavar="CHAR", help="One character, or `tab`. Default: as in the header.")
]
TeamColumn: TypeAlias = Annotated[str | None, typer.Option(metavar="COL", help="Default: team_id or team.")]
ContestColumn: TypeAlias = Annotated[
    str | None, typer.Option(metavar="COL", help="Default: contest_id or contest.")
]


def parse_prizes(texts: list[str] | None) -> list[Prize]:
    prizes = []
    for text in texts or ():
        if not (found := re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,18}))?=([0-9]{1,18})", text)):
            raise UsageError(f"--prize {text!r} must look like 1=5000 or 2-10=100, in whole minor units")
        prizes.append(Prize(int(found[1]), int(found[2] or found[1]), int(found[3])))
    return prizes


def version_text(version: int, final: bool) -> str:
    return f"version {version}{', final' if final else ''}"


def read_options(file_format: InputFormat | None, encoding: str, delimiter: str | None) -> ImportOptions:
    return ImportOptions(
        format=file_format, encoding=encoding, delimiter="\t" if delimiter in ("tab", r"\t") else delimiter
    )


def run_import(
    address: str,
    match: str,
    file: Path,
    options: ImportOptions,
    work: Callable[["FileImport"], Awaitable[int]],
    *,
    as_json: bool,
) -> None:
    from coordinator.files.contest_importer import FileImport  # pyarrow is slow to load

    with phase_bars(file.name) as show:
        rows = run(
            address, lambda c: work(FileImport(c.contests, match, file, options, show)), timeout_s=PATIENCE_S
        )
    if as_json:
        return print_json({"rows": rows})
    say(f"Imported {counted(rows, 'row')} into {match}.")


def parse_deadline(text: str | None) -> datetime | None:
    return None if text is None else parse_time(text, "deadline")


def match_fields(match: Match) -> dict[str, str | None]:
    return {
        "Match": match.name,
        "State": match.state,
        "Deadline": tables.time_text(match.deadline),
        "Contests": f"{match.contests:,}",
        "Teams": tables.count_text(match.teams),
        "Entries": tables.count_text(match.entries),
        "Version": None if match.state in ("open", "cancelled") else str(match.version),
    }


def payout_fields(settlement: Settlement | None) -> dict[str, str | None]:
    if not settlement:
        return {}
    return {
        "Revision": str(settlement.revision),
        "Paid": f"{settlement.paid:,}",
        "Checksum": settlement.checksum,
    }


def print_match(match: Match, as_json: bool) -> None:
    if as_json:
        return print_json(match)
    rules = {
        "Posted version": str(match.posted_version) if match.posted_version > match.version else None,
        "Athletes": f"{match.athletes}, numbered 0 to {match.athletes - 1}",
        "Team size": str(match.team_size),
        "Captain": f"x{match.captain_multiplier}",
        "Vice-captain": f"x{match.vice_multiplier}",
    }
    tables.print_fields(match_fields(match) | rules | payout_fields(match.settlement))


def prize_cells(row: Placing | ContestRank | OwnerEntry) -> dict[str, str | None]:
    return {"Prize": tables.count_text(row.prize), "Projected prize": tables.count_text(row.projected_prize)}
