"""A short fault run, and proof that a run can fail."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench.faults.history import History, Tally
from bench.faults.injections import FAULTS
from bench.faults.rig import Rig
from bench.faults.run import Injection, Plan, Report, run_faults
from shardboard import Entry, Standing, SubmitResult
from tests.coordinator.cli.stack import environment

# Each is run by the coordinators before they start.
UNSYNCED_COMMITS = """
from coordinator.ledger import postgres_pool
postgres_pool._SET_UP += "SET synchronous_commit = off;"
"""
FORGOTTEN_EVENT_IDS = """
from coordinator.ledger.postgres_session import PostgresSession
PostgresSession.remember_events = lambda *_: None
"""
UNCHECKED_CURSORS = """
from sharding import shards
encode = shards._encode
shards._encode = lambda fields: encode(fields | {"need": min(0, fields["need"])})
"""


@pytest.mark.timeout(480)
def test_every_fault_fires_and_nothing_is_lost_doubled_or_wrong(tmp_path):
    command = [Path(sys.executable).with_name("shardboard-bench"), "faults", "--seconds", "0", "--seed", "1"]
    command += ["--players", "5000", "--json", tmp_path / "run.json", "--logs", tmp_path]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "lost 0, doubled 0, wrong 0" in done.stdout
    results = json.loads((tmp_path / "run.json").read_text())["results"]
    assert {injection["fault"] for injection in results["faults"] if injection["fired"]} == set(FAULTS)
    assert all(results["outcome"]["counts"][outcome] for outcome in ("done", "failed", "unknown"))


@pytest.mark.parametrize(
    ("bug", "fault", "symptom"),
    [
        pytest.param(UNSYNCED_COMMITS, "ledger-crash", "lost", id="unsynced commits"),
        pytest.param(FORGOTTEN_EVENT_IDS, "flushed-scripts", "doubled", id="forgotten event ids"),
        pytest.param(UNCHECKED_CURSORS, "failover", "wrong", id="unchecked cursors"),
    ],
)
async def test_a_planted_bug_is_caught(tmp_path, bug, fault, symptom):
    program = (sys.executable, "-c", f"{bug}\nfrom coordinator.cli import main; main()")
    async with Rig(tmp_path, 5_000, program) as rig:
        report = await run_faults(
            rig, Plan(seconds=120, seed=2, players=5_000, faults=[fault]), lambda _: None
        )
    assert any(symptom in problem for problem in report.problems()), report


@pytest.mark.parametrize(
    ("counts", "fired", "recovery_s", "problems"),
    [
        ({"events": 1, "ranks at rest": 1}, True, 0.1, []),
        ({}, True, 0.1, ["no traffic flowed"]),
        ({"events": 1, "ranks at rest": 1}, False, 0.1, ["failover never fired"]),
        ({"events": 1, "ranks at rest": 1}, True, None, ["no recovery from failover"]),
    ],
)
def test_a_run_that_proved_nothing_has_failed(counts, fired, recovery_s, problems):
    plan = Plan(seconds=0, seed=0, players=5_000, faults=["failover"])
    injection = Injection(fault="failover", fired=fired, disrupted_s=0, recovery_s=recovery_s)
    assert (
        Report(plan=plan, seconds=1, counts=counts, examples=[], injections=[injection]).problems()
        == problems
    )


def standing(score, rank, low=None, high=None):
    bounds = {"exact": low is None, "rank_low": low or rank, "rank_high": high or rank}
    return Standing(player_id="1", score=score, rank=rank, total=3, **bounds)


@pytest.mark.parametrize(
    ("visible", "answer", "is_wrong"),
    [
        (True, standing(120, 1), False),
        (True, standing(120, 2), True),
        (True, standing(20, 2), True),
        (True, None, True),
        (True, standing(120, 2, low=1, high=2), False),
        (True, standing(120, 2, low=2, high=3), True),
        (False, standing(20, 2), False),
        (False, standing(121, 1), True),
    ],
)
def test_the_history_allows_what_the_guarantees_do_and_no_more(monkeypatch, visible, answer, is_wrong):
    monkeypatch.setattr("bench.faults.history.monotonic", lambda: 0)
    history = History("b", np.array([30, 20, 10]), np.random.default_rng(0), tally := Tally())
    history.directions[:] = 1
    history.acknowledge(
        history.new_batch(np.array([1]), np.array([100])), [SubmitResult("1", 120, False, visible)]
    )
    history.check_standings(history.now(), np.array([1]), [answer])
    assert bool(tally.counts["wrong"]) == is_wrong


@pytest.mark.parametrize(("ids", "is_wrong"), [("01", False), ("10", True), ("00", True), ("02", True)])
def test_a_page_must_list_a_tie_in_order_with_nobody_twice_or_left_out(ids, is_wrong):
    history = History("b", np.array([5, 5, 5]), np.random.default_rng(0), tally := Tally())
    history.check_rows(history.now(), [Entry(player, 5, 1) for player in ids], first_row=1)
    assert bool(tally.counts["wrong"]) == is_wrong
