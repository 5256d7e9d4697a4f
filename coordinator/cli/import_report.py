"""Tells what an import did."""

from typing import TYPE_CHECKING

from coordinator.cli.common import CommandError, counted, print_json, say, warn
from coordinator.files.options import ImportOptions, has_windows
from shardboard.types import Board

if TYPE_CHECKING:
    from coordinator.files.summary import ImportSummary, Reason


def report_import(summary: "ImportSummary", board: Board, options: ImportOptions, *, as_json: bool) -> None:
    """Raises if any row was refused."""
    noun = "member" if summary.keys else "row"
    if as_json:
        print_json(summary)
    else:
        _print_counts(summary, board.name, noun)
        _print_remarks(summary, board, options, noun)
        _print_reasons(summary, "skipped", noun, summary.skipped_reasons)
        _print_reasons(summary, "refused", noun, summary.refused_reasons if summary.refused > 1 else [])
    if summary.refused:
        raise CommandError(
            f"the board refused {counted(summary.refused, noun)} and took the others; "
            f"{summary.describe(summary.refused_rows[0])}"
        )


def _print_counts(summary: "ImportSummary", board: str, noun: str) -> None:
    notes = [f"Imported {counted(summary.applied, noun)} into {board}"]
    if summary.repeats:
        notes.append(f"left out {counted(summary.repeats, 'repeat')} of events already counted")
    if summary.present:
        notes.append(f"left alone {counted(summary.present, 'player')} who had a score")
    if summary.omitted:
        notes.append(f"left out {counted(summary.omitted, noun)} by --map")
    if summary.profiles:
        notes.append(f"changed {counted(summary.profiles, 'profile')}")
    if summary.skipped:
        notes.append(f"skipped {counted(summary.skipped, f'bad {noun}')}")
    say("; ".join(notes) + ".")


def _print_remarks(summary: "ImportSummary", board: Board, options: ImportOptions, noun: str) -> None:
    if count := summary.repeated_players:
        first = [
            f"{p.player_id!r} ({', '.join(map(summary.place, p.lines))})" for p in summary.first_repeated
        ]
        say(
            f"{counted(count, 'player')} appeared more than once, and got the "
            f"{'best' if board.keep == 'best' else 'last'} of their scores: "
            f"{', '.join(first)}{', ...' if count > len(first) else '.'}"
        )
    if summary.missed:
        say(f"{counted(summary.missed, noun)} missed windows that had closed, but counted for all-time.")
    elif summary.repeats and options.backfill is not False and has_windows(board):
        say("The repeats now count in any window that they had missed.")
    if summary.untimed and summary.keys:
        say("A sorted set has no times, so its scores counted in the current windows.")
    elif summary.untimed:
        say("The rows had no times (--time names a column), so they counted in the current windows.")
    if summary.banned:
        say(f"Bans hide {counted(summary.banned, noun)}.")
    if summary.held:
        say(f"Holds for review hide {counted(summary.held, noun)}.")
    if summary.unescaped_ids:
        say(
            f"Removed export's leading apostrophe from {counted(summary.unescaped_ids, 'id')} "
            "(--verbatim-ids keeps it)."
        )


def _print_reasons(summary: "ImportSummary", verb: str, noun: str, reasons: list["Reason"]) -> None:
    for reason in reasons:
        first, *others = map(summary.describe, reason.examples)
        warn(
            f"{verb} {counted(reason.count, noun)}, such as {first}"
            if reason.count > 1
            else f"{verb} {first}"
        )
        for example in others:
            warn(f"  and {example}")
