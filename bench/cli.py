"""The `shardboard-bench` command."""

import sys

import typer

from bench.calls.command import calls_command
from bench.calls.flood import flood_command
from bench.compare import compare_command
from bench.contest.command import contest_command
from bench.faults.command import faults_command
from bench.intake.command import intake_command
from bench.leagues import leagues_command
from bench.mixed import mixed_command
from bench.overload import overload_command
from bench.planner.command import plan_command
from bench.review import review_command
from bench.rewards import rewards_command
from bench.scale import scale_command
from bench.sustained.command import sustained_command
from bench.sweep.command import sweep_command
from bench.update import update_command
from bench.views.command import views_command
from bench.writes import writes_command
from coordinator.cli.app import run_command as run_app

app = typer.Typer(
    help="Measure Shardboard, and plan a deployment from what was measured.",
    add_completion=False,
    rich_markup_mode="markdown",
)
app.command("compare")(compare_command)
app.command("scale")(scale_command)
app.command("calls")(calls_command)
app.command("flood")(flood_command)
app.command("mixed")(mixed_command)
app.command("run")(sweep_command)
app.command("plan")(plan_command)
app.command("writes")(writes_command)
app.command("sustained")(sustained_command)
app.command("views")(views_command)
app.command("update")(update_command)
app.command("rewards")(rewards_command)
app.command("leagues")(leagues_command)
app.command("review")(review_command)
app.command("intake")(intake_command)
app.command("overload")(overload_command)
app.command("faults")(faults_command)
app.command("contest")(contest_command)


def main() -> None:
    try:
        sys.exit(run_app(app, "shardboard-bench"))
    except KeyboardInterrupt:
        sys.exit(130)
