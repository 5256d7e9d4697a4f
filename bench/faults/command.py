"""The command, and what it prints."""

import shutil
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from typing import Annotated

import typer

from bench.faults.rig import LedgerKind, Rig
from bench.faults.run import Report, Run, shapes_for
from bench.faults.schedule import FAULTS, Injection, Plan, faults_for
from bench.faults.tally import time_of_day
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
    faults: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Inject until so many have landed, not for --seconds."),
    ] = None,
    ledger: Annotated[LedgerKind, typer.Option(help="A local one is started.")] = "postgresql",
) -> None:
    """Break a local deployment under traffic, and check that no score is lost, doubled or wrong."""
    known = faults_for(ledger)
    if unknown := set(fault or ()) - set(known):
        raise UsageError(f"there is no fault {min(unknown)!r} on {ledger}; choose from {', '.join(known)}")
    names = list(dict.fromkeys(fault or known))
    plan = Plan(seconds=seconds, seed=seed, players=players, faults=names, ledger=ledger, count=faults)
    journal = Journal(json_file, "faults", plan)
    folder, report = logs or Path(mkdtemp(prefix="shardboard-faults-")), None
    try:
        report = run_benchmark(_run(folder.absolute(), plan, journal))
    finally:
        if not (logs or (report and report.problems())):
            shutil.rmtree(folder)
    _print(report, journal)
    if problems := report.problems():
        raise CommandError(f"the run failed: {', '.join(problems)}. The logs are in {folder}")
    journal.finish()


async def _run(folder: Path, plan: Plan, journal: Journal) -> Report:
    def note(report: Report, injections: list[Injection]) -> None:
        names = " with ".join(i.fault + ("" if i.fired else " (did not land)") for i in injections)
        recovery_s = injections[0].recovery_s
        ending = "no recovery" if recovery_s is None else f"recovered in {recovery_s:.1f} s"
        journal.add("outcome", _outcome(report))
        journal.add("faults", report.injections, f"{time_of_day()} {names}: {ending}")

    async with Rig(folder, plan.players, ledger=plan.ledger) as rig:
        journal.describe(
            describe_machine(redis_name(rig.cluster.nodes[0].command("INFO", "server")), 3, folder)
        )
        return await Run(rig, plan, shapes_for(plan)).run(note)


def _outcome(report: Report) -> dict[str, object]:
    return {"seconds": report.seconds, "counts": report.counts, "examples": report.examples}


def _print(report: Report, journal: Journal) -> None:
    say()
    if rows := [row for fault in report.plan.faults if (row := _row(fault, report.injections))]:
        tables.print_table(rows, left=["Fault"])
    say()

    def listed(*names: str) -> str:
        return ", ".join(f"{report.count(name):,} {name}" for name in names)

    journal.add(
        "outcome",
        _outcome(report),
        f"{report.seconds:,.0f} s, {listed('faults', 'pairs of faults', 'quiet moments')}",
        f"sent: {listed('events', 'bans', 'unbans', 'corrections', 'seasons', 'contest versions')}",
        f"calls: {listed('done', 'failed', 'unknown')}",
        f"checked: {listed('ranks at rest', 'ranks under writes', 'visible writes read back')}",
        f"checked: {listed('estimates', 'wide estimates at rest', 'contest rows')}",
        ", ".join(f"{kind} {report.count(kind):,}" for kind in ("lost", "doubled", "wrong")),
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
