"""The list of commands, and the one place where a failure becomes a line and an exit status."""

import io
import re
import sys
from collections.abc import Callable
from typing import Annotated, cast

import typer

from coordinator.cli import (
    boards,
    consume,
    demo,
    diff,
    files,
    importing,
    jobs,
    keys,
    leagues,
    ledger,
    moderation,
    overviews,
    profiles,
    review,
    rewards,
    scores,
    seasons,
    servers,
    several_boards,
    standings,
    watch,
)
from coordinator.cli.common import CommandError, say, warn
from coordinator.cli.contests import contests, matches
from shardboard.errors import ShardboardError

PANELS: dict[str, dict[str, Callable[..., None]]] = {
    "Run": {"demo": demo.demo, "dev": servers.dev, "serve": servers.serve},
    "Write": {
        "submit": scores.submit,
        "submit-to-boards": several_boards.submit_to_boards,
        "remove": scores.remove,
        "import": importing.import_command,
        "consume": consume.consume,
    },
    "Read": {
        "top": standings.top,
        "watch": watch.watch,
        "rank": standings.rank,
        "rank-on-boards": several_boards.rank_on_boards,
        "around": standings.around,
        "friends": standings.friends,
        "league": leagues.league,
        "cutoff": standings.cutoff,
        "distribution": overviews.distribution,
        "windows": overviews.windows,
        "segments": overviews.segments,
        "export": files.export_command,
    },
    "Moderate": {
        "ban": moderation.ban,
        "unban": moderation.unban,
        "correct": moderation.correct,
        "erase": moderation.erase,
        "flags": review.flags,
        "clear-flags": review.clear_flags,
        "history": moderation.history,
        "actions": moderation.actions,
    },
    "Reward": {
        "settle": rewards.settle,
        "settlements": rewards.settlements,
        "reward": rewards.reward,
        "rewards": rewards.rewards,
        "export-rewards": rewards.export_rewards,
        "tier-changes": rewards.tier_changes,
    },
    "Operate": {
        "status": jobs.status,
        "doctor": jobs.doctor,
        "verify": jobs.verify,
        "diff": diff.diff_command,
        "end-window": seasons.end_window,
        "rebuild": jobs.rebuild,
        "rebalance": jobs.rebalance,
        "reshard": jobs.reshard,
    },
}

app = typer.Typer(add_completion=False, rich_markup_mode="markdown")
for panel, commands in PANELS.items():
    for name, command in commands.items():
        app.command(name, rich_help_panel=panel)(command)
app.add_typer(boards.app, name="board", rich_help_panel="Operate")
app.add_typer(seasons.app, name="season", rich_help_panel="Operate")
app.add_typer(profiles.app, name="profile", rich_help_panel="Write")
app.add_typer(keys.app, name="key", rich_help_panel="Operate")
app.add_typer(ledger.app, name="ledger", rich_help_panel="Operate")
app.add_typer(matches.app, name="match", rich_help_panel="Fantasy contests")
app.add_typer(contests.app, name="contest", rich_help_panel="Fantasy contests")


@app.callback(invoke_without_command=True)
def shardboard(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version and exit.")] = False,
) -> None:
    """One leaderboard over Redis Cluster: sharded, exact and durable."""
    if show_version:
        from importlib.metadata import version

        say(f"shardboard {version('shardboard')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def run_command(commands: typer.Typer = app, name: str = "shardboard") -> int:
    """Runs the command in `sys.argv`, and returns its exit status."""
    # An id that the terminal's encoding lacks is spelled out, not fatal.
    cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    try:
        # Typer itself ends quietly on Ctrl-C and on a closed pipe.
        exit_status = typer.main.get_command(commands).main(prog_name=name, standalone_mode=False)
    except typer.TyperException as error:
        warn(_usage_problem(error))
        exit_status = error.exit_code
    except typer.Abort:
        exit_status = 130
    except Exception as error:
        warn(failure_text(error))
        exit_status = 1
    return exit_status or 0


def _usage_problem(error: typer.TyperException) -> str:
    problem = " ".join(error.format_message().split())
    problem = re.sub(r"(?<=://)\S+", "...", problem)  # A stray URL may hold a password.
    if not problem.endswith((".", "?")):
        problem += "."
    if problem.startswith("No such option") and "--" not in problem:
        return f"{problem} Put -- before an argument that starts with a dash."
    context = getattr(error, "ctx", None)
    return f"{problem} See '{context.command_path if context else 'shardboard'} --help'."


def failure_text(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return failure_text(error.exceptions[0])
    if isinstance(error, CommandError | ShardboardError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error}"
