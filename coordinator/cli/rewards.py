"""Commands that settle closed windows, and that read who won what."""

from collections.abc import Sequence
from typing import Annotated, TypeAlias

import typer

from coordinator.cli import tables
from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    BoardName,
    CommandError,
    Json,
    Player,
    Yes,
    confirm,
    counted,
    phase_bars,
    print_json,
    run,
    say,
)
from coordinator.cli.files import File, FormatOption
from coordinator.cli.moderation import Reason
from coordinator.cli.tiers import limit_text, parse_tier
from shardboard.reward_types import Reward, WindowSettlement

Window: TypeAlias = Annotated[
    str,
    typer.Argument(metavar="WINDOW", help="A closed window, such as `weekly:2026-W41` or `season:spring`."),
]
TierName: TypeAlias = Annotated[
    str | None, typer.Option("--tier", metavar="NAME", help="Default: every tier.")
]
Revision: TypeAlias = Annotated[int | None, typer.Option(metavar="NUMBER", help="Default: the latest.")]
Cursor: TypeAlias = Annotated[str | None, typer.Option(metavar="TEXT", help="Go on after an earlier page.")]
Limit: TypeAlias = Annotated[int, typer.Option(help="How many rows, up to 10,000.")]


def settle(
    board: BoardName,
    window: Window,
    tier: Annotated[
        list[str],
        typer.Option(metavar="NAME=LIMIT", help="Such as `gold=3` or `silver=10%`. Repeat it, best first."),
    ],
    supersedes: Annotated[
        int | None,
        typer.Option(metavar="REVISION", help="Replace this revision, from the standings as they are now."),
    ] = None,
    reason: Reason = "",
    yes: Yes = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Freeze a closed window's standings, and cut them into tiers. Safe to run twice."""
    tiers = list(map(parse_tier, tier))
    if not yes:
        confirm(f"Settling {window!r}", lambda: f"Settle {window} of {board}, and announce it for payout?")
    with phase_bars(window) as show:
        made = run(
            address,
            lambda c: c.settle(board, window, tiers, supersedes=supersedes, reason=reason, on_progress=show),
        )
    if as_json:
        return print_json(made)
    print_settlement(made)
    if made.revision > 1:
        say(f"{counted(made.changed, 'player')} changed tier: shardboard tier-changes {board} {made.window}")


def settlements(
    board: BoardName,
    window: Annotated[str | None, typer.Option(metavar="NAME", help="Only this window's revisions.")] = None,
    cursor: Cursor = None,
    limit: Limit = 100,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """List a board's settlements, newest first."""
    page = run(address, lambda c: c.list_settlements(board, window=window, cursor=cursor, limit=limit))
    if as_json:
        return print_json(page)
    _print_page(list(map(_settlement_row, page.settlements)), page.next_cursor, "No settlements.")


def reward(
    board: BoardName,
    window: Window,
    player: Player,
    revision: Revision = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show a player's rank, score and tier in a settlement."""
    if not (found := run(address, lambda c: c.reward(board, player, window, revision=revision))):
        raise CommandError(f"player {player!r} is not in the settlement of {window}")
    if as_json:
        return print_json(found)
    tables.print_fields(_reward_row(found))


def rewards(
    board: BoardName,
    window: Window,
    tier: TierName = None,
    revision: Revision = None,
    cursor: Cursor = None,
    limit: Limit = 100,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """List the players in a tier of a settlement, best first."""
    page = run(
        address,
        lambda c: c.list_rewards(board, window, tier=tier, revision=revision, cursor=cursor, limit=limit),
    )
    if as_json:
        return print_json(page)
    _print_page(list(map(_reward_row, page.rewards)), page.next_cursor, "No players.")


def export_rewards(
    board: BoardName,
    window: Window,
    file: File,
    tier: TierName = None,
    revision: Revision = None,
    file_format: FormatOption = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Write the players in a tier of a settlement to a file. If it is interrupted, run it again to resume."""
    from coordinator.files import reward_exporter  # pyarrow is slow to load

    with phase_bars(file.name) as show:
        done = run(
            address,
            lambda c: reward_exporter.export_rewards(
                c, board, window, file, format=file_format, tier=tier, revision=revision, on_progress=show
            ),
        )
    if as_json:
        return print_json(done)
    say(f"Exported {counted(done.players, 'player')} of {done.window}, revision {done.revision}, to {file}.")


def tier_changes(
    board: BoardName,
    window: Window,
    revision: Revision = None,
    cursor: Cursor = None,
    limit: Limit = 100,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """List the players whose tier differs between a revision of a settlement and the one before."""
    page = run(
        address, lambda c: c.list_tier_changes(board, window, revision=revision, cursor=cursor, limit=limit)
    )
    if as_json:
        return print_json(page)
    old, new = f"Revision {page.revision - 1}", f"Revision {page.revision}"
    rows = [{"Player": c.player_id, old: c.old_tier or "-", new: c.new_tier or "-"} for c in page.changes]
    _print_page(rows, page.next_cursor, "Nobody changed tier.", left=[old, new])


def print_settlement(made: WindowSettlement) -> None:
    say(f"{made.window} is settled in revision {made.revision}, with {counted(made.total, 'player')}.")
    rows = [{"Tier": t.name, "Up to": limit_text(t), "Players": f"{t.players:,}"} for t in made.tiers]
    tables.print_table(rows, left=["Tier"])


def _print_page(
    rows: Sequence[tables.Row], cursor: str | None, if_empty: str, left: Sequence[str] = ()
) -> None:
    if not rows:
        return say(if_empty)
    tables.print_table(rows, left=["Player", "Tier", "Window", "Settled", "Tiers", *left])
    if cursor:
        tables.print_styled(f"Next page: --cursor {cursor}", "dim")


def _settlement_row(made: WindowSettlement) -> tables.Row:
    return {
        "Window": made.window,
        "Revision": str(made.revision),
        "Settled": tables.time_text(made.settled_at),
        "Players": f"{made.total:,}",
        "Changed": f"{made.changed:,}" if made.revision > 1 else None,
        "Tiers": ", ".join(f"{tier.name} {tier.players:,}" for tier in made.tiers),
    }


def _reward_row(found: Reward) -> tables.Row:
    return {
        "Rank": f"{found.rank:,}",
        "Player": found.player_id,
        "Score": tables.score_text(found.score),
        "Tier": found.tier or "-",
        "Revision": str(found.revision),
    }
