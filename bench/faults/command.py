"""The command, and what it prints."""

from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from bench.faults.injections import FAULTS
from bench.faults.rig import Rig
from bench.faults.run import Injection, Plan, Report, run_faults
from bench.journal import Journal
from bench.machine import describe_machine, redis_name
from bench.measure import run_benchmark
from bench.options import JsonFile
from coordinator.cli import tables
from coordinator.cli.common import CommandError, UsageError, say


def faults_command(
    seconds: Annotated[
        float, typer.Option(min=0, help="How long to inject for. Each fault gets a turn, even past this.")
    ] = 300,
    seed: Annotated[
        int, typer.Option(min=0, help="Fixes the scores, and the order and length of faults.")
    ] = 0,
    fault: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"Only these. Repeatable: {', '.join(FAULTS)}.")
    ] = None,
    players: Annotated[int, typer.Option(min=5_000, max=100_000, help="On each of three boards.")] = 20_000,
    logs: Annotated[
        Path | None, typer.Option(file_okay=False, help="Keep the coordinators' and Redis's logs here.")
    ] = None,
    json_file: JsonFile = None,
) -> None:
    """Break a local deployment under traffic, and check that no score is lost, doubled or wrong."""
    if unknown := set(fault or ()) - set(FAULTS):
        raise UsageError(f"there is no fault {min(unknown)!r}; choose from {', '.join(FAULTS)}")
    plan = Plan(seconds=seconds, seed=seed, players=players, faults=list(dict.fromkeys(fault or FAULTS)))
    journal = Journal(json_file, "faults", plan)
    with ExitStack() as cleanup:
        folder = logs or Path(cleanup.enter_context(TemporaryDirectory(prefix="shardboard-faults-")))
        report = run_benchmark(_run(folder.absolute(), plan, journal))
    _print(report, journal)
    if problems := report.problems():
        raise CommandError(f"the run failed: {', '.join(problems)}")
    journal.finish()


async def _run(folder: Path, plan: Plan, journal: Journal) -> Report:
    injections: list[Injection] = []

    def note(injection: Injection) -> None:
        injections.append(injection)
        ending = (
            "no recovery" if injection.recovery_s is None else f"recovered in {injection.recovery_s:.1f} s"
        )
        missed = "" if injection.fired else " (did not land)"
        journal.add("faults", injections, f"{injection.fault}{missed}: {ending}")

    async with Rig(folder, plan.players) as rig:
        journal.describe(
            describe_machine(redis_name(rig.cluster.nodes[0].command("INFO", "server")), 3, folder)
        )
        return await run_faults(rig, plan, note)


def _print(report: Report, journal: Journal) -> None:
    say()
    if rows := [row for fault in report.plan.faults if (row := _row(fault, report.injections))]:
        tables.print_table(rows, left=["Fault"])
    say()
    count = report.count
    journal.add(
        "outcome",
        {"seconds": report.seconds, "counts": report.counts, "examples": report.examples},
        f"{report.seconds:,.0f} s, {count('events'):,} events",
        f"calls: {count('done'):,} done, {count('failed'):,} failed, {count('unknown'):,} unknown",
        f"checked: {count('ranks at rest'):,} exact ranks at rest, {count('ranks under writes'):,} under "
        f"writes, {count('estimates'):,} estimates",
        f"lost {count('lost'):,}, doubled {count('doubled'):,}, wrong {count('wrong'):,}",
        *report.examples,
    )


def _row(fault: str, injections: list[Injection]) -> tables.Row | None:
    fired = [injection for injection in injections if injection.fault == fault and injection.fired]
    if not (recoveries := [i.recovery_s for i in fired if i.recovery_s is not None]):
        return None
    return {
        "Fault": fault,
        "Fired": str(len(fired)),
        "Disrupted, worst": f"{max(injection.disrupted_s for injection in fired):.1f} s",
        "Recovery, median": f"{median(recoveries):.1f} s",
        "Recovery, worst": f"{max(recoveries):.1f} s",
    }
