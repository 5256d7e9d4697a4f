"""The commands of `shardboard match` that settle a match, and list what is to be paid or paid back."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from coordinator.cli import tables
from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    Json,
    OptionalYes,
    confirm_on_terminal,
    counted,
    phase_bars,
    print_json,
    run,
    say,
)
from coordinator.cli.contests.common import PATIENCE_S, MatchName, Revision, payout_fields
from coordinator.cli.files import FormatOption
from shardboard.contests.types import PrizeChange, Refund, Settlement

Target: TypeAlias = Annotated[
    Path | None,
    typer.Argument(metavar="[FILE]", help="A .csv, .tsv, .jsonl or .parquet file to write them all to."),
]
Limit: TypeAlias = Annotated[int, typer.Option(help="How many to show, without FILE.")]
Offset: TypeAlias = Annotated[int, typer.Option(help="How many to skip.")]


def settle(
    match: MatchName,
    version: Annotated[int | None, typer.Option(help="Refuse unless this is the newest version.")] = None,
    yes: OptionalYes = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Write the final ranks and prizes. Running it again gives the same answer, until you reopen it."""
    if not yes:
        points = "its newest points" if version is None else f"version {version}"
        confirm_on_terminal(f"Settle {match} on {points}, and make its prizes final?")
    with phase_bars(match) as on_progress:
        settled = run(address, lambda c: c.contests.settle(match, version=version, on_progress=on_progress))
    if as_json:
        return print_json(settled)
    tables.print_fields(_settlement_row(settled))
    if settled.revision > 1:
        say(f"Whose prize changed: shardboard match prize-changes {match}")


def settlements(match: MatchName, address: Address = DEFAULT_ADDRESS, as_json: Json = False) -> None:
    """List every revision of a match's settlement."""
    found = run(address, lambda client: client.contests.list_settlements(match))
    if as_json:
        return print_json({"settlements": found})
    if not found:
        return say(f"{match} has never been settled.")
    tables.print_table(list(map(_settlement_row, found)), left=["Checksum"])


def refunds(
    match: MatchName,
    file: Target = None,
    contest: Annotated[int | None, typer.Option(metavar="ID", help="Only this contest's.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
    file_format: FormatOption = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show or export the entries of a cancelled match, or of its cancelled contests."""
    if file:
        from coordinator.files.contest_exporter import export_refunds  # pyarrow is slow to load

        with phase_bars(file.name) as show:
            rows = run(
                address,
                lambda c: export_refunds(c.contests, match, contest, offset, file, file_format, show),
                timeout_s=PATIENCE_S,
            )
        return (
            print_json({"rows": rows}) if as_json else say(f"Exported {counted(rows, 'refund')} to {file}.")
        )
    page = run(
        address,
        lambda client: client.contests.refunds(match, limit, offset=offset, contest_id=contest),
        timeout_s=PATIENCE_S,
    )
    if as_json:
        return print_json(page)
    _print_page(list(map(_entry_cells, page.entries)), offset, page.total, counted(page.total, "refund"))


def prize_changes(
    match: MatchName,
    file: Target = None,
    revision: Revision = None,
    limit: Limit = 100,
    offset: Offset = 0,
    file_format: FormatOption = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show or export the entries whose prize differs from that in the revision before."""
    if file:
        from coordinator.files.contest_exporter import export_prize_changes  # pyarrow is slow to load

        with phase_bars(file.name) as show:
            rows = run(
                address,
                lambda c: export_prize_changes(c.contests, match, revision, offset, file, file_format, show),
            )
        return (
            print_json({"rows": rows}) if as_json else say(f"Exported {counted(rows, 'change')} to {file}.")
        )
    page = run(address, lambda c: c.contests.prize_changes(match, limit, offset=offset, revision=revision))
    if as_json:
        return print_json(page)
    cells = [
        _entry_cells(change)
        | {
            "Was": f"{change.previous_prize:,}",
            "Now": f"{change.prize:,}",
            "Difference": f"{change.prize - change.previous_prize:+,}",
        }
        for change in page.entries
    ]
    _print_page(cells, offset, page.total, f"Revision {page.revision} changed {counted(page.total, 'prize')}")


def _settlement_row(settlement: Settlement) -> tables.Row:
    return {"Version": str(settlement.version), "Entries": f"{settlement.entries:,}"} | payout_fields(
        settlement
    )


def _entry_cells(entry: Refund | PrizeChange) -> dict[str, str | None]:
    owner = None if entry.owner_id is None else str(entry.owner_id)
    return {"Contest": str(entry.contest_id), "Team": str(entry.team_id), "Owner": owner}


def _print_page(rows: Sequence[tables.Row], offset: int, total: int, summary: str) -> None:
    if rows:
        tables.print_table(rows)
    say(f"{summary}.{f' More: --offset {offset + len(rows)}' if offset + len(rows) < total else ''}")
