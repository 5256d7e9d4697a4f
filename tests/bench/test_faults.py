"""Short fault runs, and proof that a run can fail."""

import json
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bench.faults.board import Shape
from bench.faults.rig import Rig
from bench.faults.run import Report, Run
from bench.faults.schedule import FAULTS, Injection, Plan, faults_for, next_faults
from tests.bench import planted
from tests.coordinator.cli.stack import environment

PLAYERS = 1_000

# For each bug: the ledger, the fault that brings it out, and what the report must say.
CATCHES = {
    "false_visible": ("sqlite", "maxmemory", r"wrong.* through reader.*visible=True"),
    "doubled_delta": ("sqlite", "flushed-scripts", r"doubled.*should score"),
    "skipped_log_record": ("sqlite", "maxmemory", r"wrong.*should (score|rank|be)"),
    "partial_sum": ("sqlite", "maxmemory", r"wrong.*the total is"),
    "unchecked_cursors": ("sqlite", "maxmemory", r"wrong.*should (score|rank|be)"),
    "forgotten_event_ids": ("postgresql", "flushed-scripts", r"doubled.*counts an acknowledged event again"),
    # A forgotten commit shows as doubled if its event is sent again before the audit looks for it.
    "unsynced_commits": ("postgresql", "ledger-crash", r"lost|doubled.*counts an acknowledged event again"),
    "shifted_estimates": ("sqlite", "flushed-scripts", r"wrong.*estimates a true rank"),
    "lagging_table": ("sqlite", "flushed-scripts", r"wrong.*(should rank|the total is)"),
    "ignored_bans": (
        "sqlite",
        "flushed-scripts",
        r"wrong.*(be absent|the total is|about a ban)",
    ),
    "unpublished_versions": ("sqlite", "flushed-scripts", r"wrong.*the match"),
}


def run_command(*arguments):
    command = [Path(sys.executable).with_name("shardboard-bench"), "faults", *arguments]
    return subprocess.run(command, env=environment(), capture_output=True, text=True)


@pytest.mark.timeout(1_200)
@pytest.mark.parametrize(
    ("ledger", "faults"), [("postgresql", list(FAULTS)), ("sqlite", ["ledger-hang", "flushed-node"])]
)
def test_every_fault_fires_and_nothing_is_lost_doubled_or_wrong(tmp_path, ledger, faults):
    options = ["--ledger", ledger, "--faults", "4", "--seed", "1", "--players", "5000", "--logs", tmp_path]
    done = run_command(*options, "--json", tmp_path / "run.json", *(f"--fault={name}" for name in faults))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "lost 0, doubled 0, wrong 0" in done.stdout
    results = json.loads((tmp_path / "run.json").read_text())["results"]
    landed = [injection["fault"] for injection in results["faults"] if injection["fired"]]
    assert set(landed) == set(faults)
    counts = results["outcome"]["counts"]
    assert counts["faults"] == len(landed) >= 4
    assert all(counts[name] for name in ("pairs of faults", "bans", "corrections", "contest versions"))


def test_a_fault_that_the_ledger_cannot_have_is_refused():
    done = run_command("--ledger", "sqlite", "--fault", "ledger-crash")
    assert done.returncode == 2
    assert "there is no fault 'ledger-crash' on sqlite" in done.stderr


@pytest.mark.parametrize("bug", planted.BUGS)
def test_a_planted_bug_has_its_target(bug):
    *_, original = planted.find(bug)
    assert callable(original)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("bug", planted.BUGS)
async def test_a_planted_bug_is_caught(tmp_path, bug):
    """A run ends at its first violation, so the many faults are only for a bug that needs luck."""
    ledger, fault, symptom = CATCHES[bug]
    plan = Plan(seconds=0, count=30, seed=2, players=PLAYERS, faults=[fault], ledger=ledger)
    layout = "tiered" if bug == "lagging_table" else "hash"  # which has a table however small it is
    shapes = [Shape(f"plain-{n}", layout, PLAYERS, has_views=False) for n in range(3)]
    async with Rig(tmp_path, PLAYERS, (sys.executable, "-P", planted.__file__, bug), ledger) as rig:
        report = await Run(rig, plan, shapes).run(lambda *_: None)
    examples = report.examples
    assert any(re.match(symptom, example, re.DOTALL) for example in examples), "\n".join(examples) or report
    assert any(re.fullmatch(r"[\d,]+ (lost|doubled|wrong)", problem) for problem in report.problems())


CHECKED = dict.fromkeys(
    [
        "events",
        "visible writes read back",
        "ranks at rest",
        "ranks from tables of counts",
        "wide estimates at rest",
        "contest rows",
    ],
    1,
)


def injection(fault, fired=True, alongside=None):
    return Injection(fault=fault, fired=fired, disrupted_s=0, recovery_s=0, alongside=alongside)


@pytest.mark.parametrize(
    ("counts", "fired", "stalled_in", "problems"),
    [
        (CHECKED, True, None, []),
        *((CHECKED | {name: 0}, True, None, [f"it checked no {name}"]) for name in CHECKED),
        (CHECKED, False, None, ["failover never fired"]),
        (CHECKED, True, "failover", ["no recovery in failover"]),
        (CHECKED | {"lost": 2}, True, None, ["2 lost"]),
    ],
)
def test_a_run_that_proved_nothing_has_failed(counts, fired, stalled_in, problems):
    plan = Plan(seconds=0, seed=0, players=PLAYERS, faults=["failover"])
    injections = [injection("failover", fired)]
    report = Report(
        plan=plan, seconds=1, counts=counts, examples=[], injections=injections, stalled_in=stalled_in
    )
    assert report.problems() == problems


@pytest.mark.parametrize("ledger", ["sqlite", "postgresql"])
def test_a_count_is_of_faults_that_landed_and_one_that_never_does_is_given_up(ledger):
    plan = Plan(seconds=0, count=100, seed=0, players=PLAYERS, faults=faults_for(ledger), ledger=ledger)
    past, sizes, rng = [], set(), random.Random(0)
    while names := next_faults(plan, past, 1e9, rng):
        past += [injection(name, name != "failover", alongside="another") for name in names]
        sizes.add(len(names))
    assert sum(i.fired for i in past) in (100, 101)
    assert {i.fault for i in past} == set(plan.faults)
    assert sizes == {1, 2}
