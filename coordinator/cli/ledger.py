"""Commands that work on the ledger itself, while no coordinator runs."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from coordinator.cli.common import OptionalYes, confirm_on_terminal, counted, group, progress, say
from coordinator.cli.servers import load_settings

app = group("Move or restore the ledger that `SHARDBOARD_LEDGER_URL` names.")


@app.command()
def move(
    source: Annotated[
        Path, typer.Argument(metavar="FILE", exists=True, dir_okay=False, help="A SQLite ledger.")
    ],
    yes: OptionalYes = False,
) -> None:
    """Move a SQLite ledger into the empty PostgreSQL one. Stop every coordinator first."""
    from coordinator.ledger.transfer import move_to_postgres

    if not yes:
        confirm_on_terminal(f"Move {source} to PostgreSQL? No coordinator will open the file after that.")
    with progress(f"Moving {source}") as report:
        rows = move_to_postgres(source, load_settings().ledger_url, report)
    boards, scores = counted(rows["boards"], "board"), counted(rows["scores"], "score")
    say(f"Moved {boards} and {scores}, with their event ids. Redis needs no rebuild.")


@app.command("after-restore")
def after_restore() -> None:
    """Give every board new shards, since Redis may be ahead of a ledger restored from a backup."""
    from coordinator.projection.restores import renew_all_shards

    boards = asyncio.run(renew_all_shards(load_settings().ledger_url))
    say(f"{counted(boards, 'board')} will be rebuilt when a coordinator starts.")
